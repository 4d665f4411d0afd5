/* An exported function may not work, and many vendors publish no header, so each device proves at
 * its first use what we are about to rely on. Only a stream of the test's own is used. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

enum {
    /* More than drivers copy into their command buffers. */
    BYTES = 128 << 10,
    PAGE_BYTES = 4096,
    /* Copies that keep a stream busy for longer than one more call takes. */
    BUSY_COPIES = 16,
    QUERY_ATTEMPTS = 8,
};

typedef struct {
    adapter_device *device;
    infinirtDeviceProperties_t *properties;
    void *stream;
    unsigned char *host;
    void *first, *second; /* device memory */
    void *workspaces[3];  /* one for each kernel that patches_work launches */
    size_t kernel_count;
    infiniStatus_t status;
    failure_text failure;
} trial;

static bool passes(trial *t, const char *call, int code) {
    if (code != 0) {
        t->status = describe_failure(call, code, &t->failure);
    }
    return code == 0;
}

#define STEP(t, name, ...) passes(t, #name, api.name(__VA_ARGS__))

static bool copy(trial *t, void *dst, const void *src, infinirtMemcpyKind_t kind) {
    return api.MemcpyAsync
               ? STEP(t, MemcpyAsync, dst, src, BYTES, facts.copy_kinds[kind], t->stream)
               : STEP(t, Memcpy, dst, src, BYTES, facts.copy_kinds[kind]);
}

static bool finish(trial *t) { return STEP(t, StreamSynchronize, t->stream); }

static bool upload(trial *t, unsigned char value) {
    memset(t->host, value, BYTES);
    return copy(t, t->first, t->host, INFINIRT_MEMCPY_H2D);
}

static bool holds(trial *t, const void *memory, unsigned char value, const char *otherwise) {
    memset(t->host, ~value, BYTES);
    if (!copy(t, t->host, memory, INFINIRT_MEMCPY_D2H) || !finish(t)) {
        return false;
    }
    if (t->host[0] == value && memcmp(t->host, t->host + 1, BYTES - 1) == 0) {
        return true;
    }
    t->status = INFINI_STATUS_INTERNAL_ERROR;
    snprintf(t->failure.text, sizeof t->failure.text, "%s", otherwise);
    return false;
}

static bool keep_busy(trial *t) {
    bool ok = true;
    for (int i = 0; i < BUSY_COPIES && ok; ++i) {
        ok = copy(t, t->second, t->first, INFINIRT_MEMCPY_D2D);
    }
    return ok;
}

static void withdraw(trial *t, uint64_t capabilities) {
    t->properties->capabilities &= ~capabilities;
}

static bool open_stream(trial *t) {
    if (api.StreamCreateWithFlags) {
        if (succeeds(create_stream(t->device, INFINIRT_STREAM_NON_BLOCKING, 0, &t->stream))) {
            return true;
        }
        t->device->ignores_stream_flags = true;
        withdraw(t, INFINIRT_CAP_NON_BLOCKING);
    }
    t->stream = NULL;
    return STEP(t, StreamCreate, &t->stream);
}

static bool copies_work(trial *t) {
    return upload(t, 1) && finish(t) && copy(t, t->second, t->first, INFINIRT_MEMCPY_D2D) &&
           holds(t, t->second, 1, "data copied to the device and back came back changed");
}

static bool fills_work(trial *t) {
    return !api.MemsetAsync || (STEP(t, MemsetAsync, t->first, 2, BYTES, t->stream) &&
                                holds(t, t->first, 2, "a fill wrote the wrong data"));
}

static bool stages_pageable(trial *t) {
    if (!keep_busy(t) || !upload(t, 3)) {
        return false;
    }
    memset(t->host, 4, BYTES);
    return finish(t) && holds(t, t->first, 3, "");
}

static bool event_works(trial *t, uint32_t flags, bool timed) {
    void *event;
    float ms;
    if (!passes(t, "EventCreate", create_event(t->device, flags, &event))) {
        return false;
    }
    bool ok = STEP(t, EventRecord, event, t->stream) &&
              (!api.StreamWaitEvent || STEP(t, StreamWaitEvent, t->stream, event, 0)) &&
              STEP(t, EventSynchronize, event) &&
              (!timed || !api.EventElapsedTime || STEP(t, EventElapsedTime, &ms, event, event));
    succeeds(api.EventDestroy(event));
    return ok;
}

static bool events_work(trial *t) {
    /* Flags that only tune an event are left out if the library numbers them otherwise. */
    t->device->ignores_event_flags =
        !facts.event_always && !(event_works(t, INFINIRT_EVENT_DISABLE_TIMING, false) &&
                                 event_works(t, INFINIRT_EVENT_BLOCKING_SYNC, true));
    return event_works(t, INFINIRT_EVENT_DEFAULT, false);
}

/* What a query twice says of work that then ends well means "not ready". */
static bool queries_work(trial *t, void *event) {
    int suspect = facts.not_ready;
    for (int attempt = 0; attempt < QUERY_ATTEMPTS; ++attempt) {
        if (!keep_busy(t) || !STEP(t, EventRecord, event, t->stream)) {
            return false;
        }
        int pending = api.EventQuery(event);
        succeeds(pending);
        if (!STEP(t, EventSynchronize, event) || !STEP(t, EventQuery, event) || !finish(t) ||
            (api.StreamQuery && !STEP(t, StreamQuery, t->stream))) {
            return false;
        }
        if (suspect != 0 && (pending == suspect || (pending == 0 && suspect == facts.not_ready))) {
            facts.not_ready = suspect;
            return true;
        }
        suspect = pending ? pending : suspect;
    }
    return false;
}

static bool timing_works(trial *t, void *start, void *end) {
    float ms = -1;
    return STEP(t, EventRecord, start, t->stream) && STEP(t, EventRecord, end, t->stream) &&
           finish(t) && STEP(t, EventElapsedTime, &ms, start, end) && ms >= 0;
}

static void try_queries_and_timing(trial *t) {
    void *events[2];
    size_t made = 0;
    while (made < 2 && succeeds(create_event(t->device, INFINIRT_EVENT_DEFAULT, &events[made]))) {
        ++made;
    }
    if (made < 2 || !api.EventQuery || !queries_work(t, events[0])) {
        withdraw(t, INFINIRT_CAP_QUERY);
    }
    if (made < 2 || !api.EventElapsedTime || !timing_works(t, events[0], events[1])) {
        withdraw(t, INFINIRT_CAP_EVENT_TIMING);
    }
    while (made > 0) {
        succeeds(api.EventDestroy(events[--made]));
    }
}

static void count_call(void *calls) { ++*(atomic_uint *)calls; }

static bool host_funcs_work(trial *t) {
    /* In the device, which outlives a function that is called late. */
    atomic_uint *calls = &t->device->trial_calls;
    return STEP(t, LaunchHostFunc, t->stream, count_call, calls) && finish(t) && *calls == 1;
}

static bool registering_works(trial *t) {
    return STEP(t, HostRegister, t->host, PAGE_BYTES, 0) && STEP(t, HostUnregister, t->host);
}

/* Only another process could open the key. */
static bool exports_work(trial *t) {
    enum { BLOCK_BYTES = 2 << 20 };
    _Alignas(8) char key[INFINIRT_SHARED_KEY_BYTES] = {0}, identity[64] = "";
    void *block;
    if (!STEP(t, DeviceIdentity, identity, sizeof identity, t->device->index) || !identity[0] ||
        !STEP(t, Malloc, &block, BLOCK_BYTES, 0)) {
        return false;
    }
    bool ok = STEP(t, SharedExport, key, block, BLOCK_BYTES) &&
              (!api.SharedEnd || STEP(t, SharedEnd, key));
    succeeds(api.Free(block));
    return ok;
}

static bool priorities_work(trial *t) {
    int least, greatest;
    void *stream;
    if (!STEP(t, DeviceGetStreamPriorityRange, &least, &greatest) || greatest >= least ||
        !succeeds(create_stream(t->device, INFINIRT_STREAM_NON_BLOCKING,
                                greatest ? greatest : least, &stream))) {
        return false;
    }
    succeeds(api.StreamDestroy(stream));
    /* An ordinary stream has priority 0, so a range that starts there has no room for urgent ones.
     */
    int shift = greatest < 0 ? 0 : greatest + (least - greatest > 1 ? (least - greatest) / 2 : 1);
    t->device->priority_shift = shift;
    t->properties->least_priority = least - shift;
    t->properties->greatest_priority = greatest - shift;
    return true;
}

static bool lies_in(trial *t, const void *ptr, infinirtMemorySpace_t space) {
    infinirtPointerAttributes_t found = {0};
    return STEP(t, PointerAttributes, ptr, &found) && found.space == space;
}

static bool pointers_are_placed(trial *t) {
    void *pinned;
    if (!api.MallocHost || !api.FreeHost || !STEP(t, MallocHost, &pinned, PAGE_BYTES, 0)) {
        return false;
    }
    bool ok = lies_in(t, (char *)t->first + 1, INFINIRT_MEMORY_DEVICE) &&
              lies_in(t, (char *)pinned + 1, INFINIRT_MEMORY_PINNED) &&
              lies_in(t, t->host, INFINIRT_MEMORY_UNKNOWN);
    succeeds(api.FreeHost(pinned));
    return ok;
}

static bool start_capture(trial *t) {
    if (succeeds(begin_capture(t->device, t->stream, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL))) {
        return true;
    }
    t->device->lacks_thread_local_capture = true; /* CNRT 6.0 */
    return STEP(t, StreamBeginCapture, t->stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED);
}

/* NULL if it fails, or if its work was not `captured`. */
static void *finish_capture(trial *t, bool captured) {
    void *graph;
    if (!STEP(t, StreamEndCapture, t->stream, &graph)) {
        return NULL;
    }
    if (!captured) {
        succeeds(api.GraphDestroy(graph));
    }
    return captured ? graph : NULL;
}

static void *capture_fill(trial *t, unsigned char value) {
    return start_capture(t)
               ? finish_capture(t, STEP(t, MemsetAsync, t->first, value, BYTES, t->stream))
               : NULL;
}

/* Consumes the graph. NULL if that is NULL, or if it fails. */
static void *instantiate(trial *t, void *graph) {
    void *exec;
    if (!graph) {
        return NULL;
    }
    bool made = STEP(t, GraphInstantiate, &exec, graph, NULL, NULL, 0);
    succeeds(api.GraphDestroy(graph));
    return made ? exec : NULL;
}

/* Passes `ok` on. */
static bool discard(trial *t, void *exec, bool ok) {
    if (exec) {
        finish(t);
        succeeds(api.GraphExecDestroy(exec));
    }
    return ok;
}

static bool launch_fills(trial *t, void *exec, unsigned char value) {
    return STEP(t, GraphLaunch, exec, t->stream) && holds(t, t->first, value, "");
}

static bool updates_work(trial *t, void *exec) {
    void *graph = capture_fill(t, 7);
    if (!graph) {
        return false;
    }
    update_answer answer;
    bool ok = STEP(t, GraphExecUpdate, exec, graph, answer.details, &answer.result) &&
              launch_fills(t, exec, 7);
    succeeds(api.GraphDestroy(graph));
    return ok;
}

static bool graphs_work(trial *t) {
    void *exec = instantiate(t, upload(t, 5) && finish(t) ? capture_fill(t, 6) : NULL);
    bool ok = exec && holds(t, t->first, 5, "") && launch_fills(t, exec, 6);
    if (ok && api.GraphExecUpdate && !updates_work(t, exec)) {
        withdraw(t, INFINIRT_CAP_GRAPH_UPDATE);
    }
    return discard(t, exec, ok);
}

/* ROCm 7.0.0 refuses them there, and breaks the capture. */
static bool host_funcs_are_captured(trial *t) {
    atomic_uint *calls = &t->device->trial_calls;
    *calls = 0;
    if (!start_capture(t)) {
        return false;
    }
    void *exec =
        instantiate(t, finish_capture(t, STEP(t, LaunchHostFunc, t->stream, count_call, calls)));
    return discard(t, exec,
                   exec && finish(t) && *calls == 0 && STEP(t, GraphLaunch, exec, t->stream) &&
                       finish(t) && *calls == 1);
}

static void try_capabilities(trial *t) {
    if (has_events()) {
        try_queries_and_timing(t);
    }
    if (api.LaunchHostFunc && !host_funcs_work(t)) {
        withdraw(t, INFINIRT_CAP_HOST_FUNC);
    }
    if (api.HostRegister && api.HostUnregister && !registering_works(t)) {
        withdraw(t, INFINIRT_CAP_HOST_REGISTER);
    }
    if (t->properties->capabilities & INFINIRT_CAP_STREAM_PRIORITY && !priorities_work(t)) {
        withdraw(t, INFINIRT_CAP_STREAM_PRIORITY);
    }
    if (can_share() && !exports_work(t)) {
        withdraw(t, INFINIRT_CAP_SHARED_MEMORY);
    }
    t->device->reads_pageable_late = api.MemcpyAsync && !stages_pageable(t);
    if (has_graphs() && !graphs_work(t)) {
        withdraw(t, INFINIRT_CAP_CAPTURE | INFINIRT_CAP_GRAPH_UPDATE | INFINIRT_CAP_GRAPH_PATCH);
    } else if (has_graphs() && api.LaunchHostFunc) {
        t->device->cannot_capture_host_funcs = !host_funcs_are_captured(t);
    }
    t->device->misplaces_pointers = api.PointerAttributes && !pointers_are_placed(t);
}

static bool set_up(trial *t) {
    t->host = aligned_alloc(PAGE_BYTES, BYTES);
    if (!t->host) {
        t->status = INFINI_STATUS_OUT_OF_MEMORY;
        t->failure = (failure_text){"out of host memory"};
        return false;
    }
    return open_stream(t) && STEP(t, Malloc, &t->first, BYTES, 0) &&
           STEP(t, Malloc, &t->second, BYTES, 0);
}

static void tear_down(trial *t) {
    if (t->stream) {
        succeeds(api.StreamSynchronize(t->stream));
        succeeds(api.StreamDestroy(t->stream));
    }
    void *const blocks[] = {t->first, t->second, t->workspaces[0], t->workspaces[1],
                            t->workspaces[2]};
    for (size_t i = 0; i < COUNT_OF(blocks); ++i) {
        if (blocks[i]) {
            succeeds(api.Free(blocks[i]));
        }
    }
    free(t->host);
}

static bool fill_by_kernel(trial *t, kernel_fill fill, void *ptr, unsigned char value) {
    return succeeds(fill(ptr, value, BYTES, t->stream, &t->workspaces[t->kernel_count++]));
}

static void *capture_group(trial *t, kernel_fill fill, void **group) {
    if (!start_capture(t)) {
        return NULL;
    }
    bool begun = STEP(t, TaskGroupBegin, t->stream);
    bool filled = begun && fill_by_kernel(t, fill, t->first, 2);
    return finish_capture(t, begun && STEP(t, TaskGroupEnd, t->stream, group) && filled);
}

static bool update_group(trial *t, kernel_fill fill, void *group) {
    bool begun = STEP(t, TaskUpdateBegin, t->stream, group);
    bool filled = begun && fill_by_kernel(t, fill, t->second, 3);
    return begun && STEP(t, TaskUpdateEnd, t->stream) && filled;
}

/* The first launch is still queued at the update, and must fill the first block all the same. */
static bool patches_work(trial *t, kernel_fill fill) {
    void *group = NULL;
    bool loaded = fill_by_kernel(t, fill, t->first, 1) && holds(t, t->first, 1, "");
    void *exec = instantiate(t, loaded ? capture_group(t, fill, &group) : NULL);
    return discard(t, exec,
                   exec && keep_busy(t) && STEP(t, GraphLaunch, exec, t->stream) &&
                       update_group(t, fill, group) && holds(t, t->first, 2, "") &&
                       holds(t, t->second, 1, "") && STEP(t, GraphLaunch, exec, t->stream) &&
                       holds(t, t->second, 3, ""));
}

bool self_test_patches(adapter_device *device, kernel_fill fill) {
    infinirtDeviceProperties_t unused = {0};
    trial t = {.device = device, .properties = &unused};
    bool ok = set_up(&t) && patches_work(&t, fill);
    tear_down(&t);
    return ok;
}

static bool run(trial *t) {
    if (!set_up(t) || !copies_work(t) || !fills_work(t) || (has_events() && !events_work(t))) {
        return false;
    }
    try_capabilities(t);
    return finish(t); /* what failed above must not have broken the device */
}

infiniStatus_t self_test(adapter_device *device, infinirtDeviceProperties_t *properties,
                         failure_text *failure) {
    trial t = {.device = device, .properties = properties};
    bool ok = run(&t);
    tear_down(&t);
    if (ok) {
        return PLUGIN_OK;
    }
    snprintf(failure->text, sizeof failure->text, "the self-test failed: %.700s", t.failure.text);
    return t.status == INFINI_STATUS_OUT_OF_MEMORY ? t.status
                                                   : INFINI_STATUS_DEVICE_NOT_INITIALIZED;
}
