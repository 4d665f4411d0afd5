/* The CPU's plugin table, with the slots for the device and its streams. */
#include <stdio.h>
#include <string.h>

#include "base/unwind.h"
#include "devices/cpu/queue.h"
#include "threads/parallel_for.h"

/* Capture is served by the bridge. */
enum {
    CAPABILITIES = INFINIRT_CAP_CAPTURE | INFINIRT_CAP_HOST_FUNC | INFINIRT_CAP_EVENT_TIMING |
                   INFINIRT_CAP_QUERY | INFINIRT_CAP_VIRTUAL_MEMORY | INFINIRT_CAP_HOST_ACCESS |
                   INFINIRT_CAP_NON_BLOCKING | INFINIRT_CAP_SHARED_MEMORY
};

static infiniStatus_t device_count(int *count) {
    *count = 1;
    return RT_OK;
}

static char model_name[sizeof((infinirtDeviceProperties_t *)0)->name] = "CPU";

static void read_model_name(void) {
    FILE *stream = fopen("/proc/cpuinfo", "re");
    if (!stream) {
        return;
    }
    /* The first processor's entry ends at an empty line. */
    for (char line[256]; fgets(line, sizeof line, stream) && line[0] != '\n';) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", strlen("model name")) == 0) {
            snprintf(model_name, sizeof model_name, "%.*s", (int)strcspn(value + 2, "\n"),
                     value + 2);
            break;
        }
    }
    fclose(stream);
}

/* Fills in only what the core itself reads: the rest takes longer to find than all of start-up. */
static infiniStatus_t open_device(int index, infinirtDeviceProperties_t *properties,
                                  void **device) {
    (void)index;
    properties->capabilities = CAPABILITIES;
    properties->map_granularity = RT_CPU_HUGE_PAGE;
    properties->total_bytes =
        properties->total_bytes ? properties->total_bytes : rt_cpu_host_memory();
    *device = NULL;
    return RT_OK;
}

static infiniStatus_t describe(int index, infinirtDeviceProperties_t *properties) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_model_name);
    memcpy(properties->name, model_name, sizeof model_name);
    properties->processor_count = rt_thread_count();
    properties->total_bytes = rt_cpu_memory_limit();
    void *device;
    return open_device(index, properties, &device);
}

static infiniStatus_t drain(void *device) {
    (void)device;
    for (rt_queue *queue = rt_queues_made(); queue; queue = queue->next_made) {
        rt_milestone_wait(rt_queue_end(queue));
    }
    rt_queues_forget_ended();
    return RT_OK;
}

static infiniStatus_t synchronize(void *device) {
    drain(device);
    return rt_queues_report();
}

static infiniStatus_t stream_create(void *device, uint32_t flags, int priority, void **stream) {
    (void)device, (void)flags, (void)priority;
    rt_queue *queue;
    RT_TRY(rt_queue_create(&queue));
    *stream = queue;
    return RT_OK;
}

static infiniStatus_t stream_synchronize(void *device, void *stream) {
    (void)device;
    if (!stream) {
        return RT_OK;
    }
    RT_TRY(rt_milestone_require(rt_queue_end(stream)));
    return rt_queue_report(stream);
}

static infiniStatus_t stream_query(void *device, void *stream, bool *done) {
    (void)device;
    *done = !stream || rt_queue_is_idle(stream);
    return stream && *done ? rt_queue_report(stream) : RT_OK;
}

typedef struct {
    void (*fn)(void *user);
    void *user;
} host_call;

static infiniStatus_t run_host_call(void *payload, bool skipped) {
    const host_call *call = payload;
    return skipped ? RT_OK : rt_call_host_func(call->fn, call->user);
}

static infiniStatus_t launch_host_func(void *device, void *stream, void (*fn)(void *), void *user) {
    (void)device;
    if (!stream) {
        return rt_call_host_func(fn, user);
    }
    rt_task *task;
    RT_TRY(rt_queue_reserve(stream, run_host_call, sizeof(host_call), &task));
    task->fp_mode = rt_fp_mode_get();
    *(host_call *)(task + 1) = (host_call){fn, user};
    rt_queue_commit(stream);
    return RT_OK;
}

const infinirtPlugin_t rt_cpu_plugin = {
    .struct_size = sizeof(infinirtPlugin_t),
    .abi = INFINIRT_PLUGIN_ABI,
    .device_count = device_count,
    .describe = describe,
    .open = open_device,
    .synchronize = synchronize,
    .drain = drain,
    .memory_info = rt_cpu_memory_info,
    .stream_create = stream_create,
    .stream_synchronize = stream_synchronize,
    .stream_query = stream_query,
    .stream_wait_event = rt_cpu_stream_wait_event,
    .launch_host_func = launch_host_func,
    .event_create = rt_cpu_event_create,
    .event_destroy = rt_cpu_event_destroy,
    .event_record = rt_cpu_event_record,
    .event_synchronize = rt_cpu_event_synchronize,
    .event_query = rt_cpu_event_query,
    .event_elapsed = rt_cpu_event_elapsed,
    .allocate = rt_cpu_allocate,
    .free = rt_cpu_free,
    .host_allocate = rt_cpu_allocate,
    .host_free = rt_cpu_free,
    .address_reserve = rt_cpu_address_reserve,
    .address_free = rt_cpu_address_free,
    .map = rt_cpu_map,
    .map_pieces = rt_cpu_map_pieces,
    .unmap = rt_cpu_unmap,
    .copy = rt_cpu_copy,
    .copy_async = rt_cpu_copy_async,
    .copy_2d_async = rt_cpu_copy_2d_async,
    .fill_async = rt_cpu_fill_async,
    .launch_kernel = rt_cpu_launch_kernel,
};

static void positions(void *queue, const _Atomic uint64_t **submitted,
                      const _Atomic uint64_t **completed) {
    *submitted = &((rt_queue *)queue)->submitted;
    *completed = &((rt_queue *)queue)->completed;
}

static bool wait_for(void *queue, uint64_t position) {
    return rt_milestone_wait((rt_milestone){queue, position});
}

static infiniStatus_t do_nothing(void *payload, bool skipped) {
    (void)payload, (void)skipped;
    return RT_OK;
}

static infiniStatus_t follow(void *queue, void *other, uint64_t position) {
    rt_task *task;
    RT_TRY(rt_queue_reserve(queue, do_nothing, sizeof(rt_milestone), &task));
    task->waits = true;
    *(rt_milestone *)(task + 1) = (rt_milestone){other, position};
    rt_queue_commit(queue);
    return RT_OK;
}

static bool has_failed(void *queue) { return ((rt_queue *)queue)->failed; }

const rt_host_table rt_host = {.plugin = &rt_cpu_plugin,
                               .reserve = rt_cpu_task_reserve,
                               .commit = rt_cpu_task_commit,
                               .positions = positions,
                               .wait = wait_for,
                               .follow = follow,
                               .has_failed = has_failed,
                               .retire = rt_cpu_queue_retire,
                               .revive = rt_cpu_queue_revive,
                               .memory_limit = rt_cpu_memory_limit,
                               .find_kernel = rt_cpu_kernel_find,
                               .launch = rt_cpu_launch};
