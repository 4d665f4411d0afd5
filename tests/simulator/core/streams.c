/* Streams, events and host functions. */
#include "state.h"

static const work_t marker = {.kind = SIM_MARKER};

static stream_t *stream_new(sim_stream_info_t info) {
    stream_t *stream = sim_new(sizeof *stream);
    stream->info = info;
    if (!info.non_blocking) {
        list_push(&sim.devices[info.device].blocking_streams, stream);
    }
    return stream;
}

sim_status_t stream_find(void *handle, stream_t **stream) {
    static _Thread_local stream_t *per_thread[SIM_DEVICE_COUNT];
    int device = sim_current();
    if ((uintptr_t)handle > 2) {
        *stream = handle_object(STREAM, handle);
        return *stream ? SIM_OK : SIM_INVALID_HANDLE;
    }
    if (device == NO_DEVICE) {
        return SIM_INVALID_CONTEXT;
    }
    if ((uintptr_t)handle == 2 && !per_thread[device]) {
        per_thread[device] = stream_new((sim_stream_info_t){.device = device});
    }
    *stream = (uintptr_t)handle == 2 ? per_thread[device]
              : sim_in_partition()   ? &sim.devices[device].partition_default
                                     : &sim.devices[device].legacy;
    return SIM_OK;
}

static sim_status_t check_owner(const stream_t *stream) {
    bool foreign = sim_traits.own_device_only && stream->info.device != sim_current();
    return foreign ? SIM_INVALID_CONTEXT : SIM_OK;
}

sim_status_t stream_use(void *handle, stream_t **stream) {
    SIM_TRY(stream_find(handle, stream));
    SIM_TRY(check_owner(*stream));
    SIM_TRY(sim.devices[(*stream)->info.device].fault);
    if ((*stream)->legacy) {
        return capture_check_legacy((*stream)->info.device, true);
    }
    return (*stream)->capture && (*stream)->capture->invalid ? SIM_STREAM_CAPTURE_INVALIDATED
                                                             : SIM_OK;
}

/* The unfinished work that the stream's next piece must follow. */
static list_t *predecessors(const stream_t *stream, op_t *also) {
    static list_t found;
    const device_t *device = &sim.devices[stream->info.device];
    bool implicit = !stream->info.non_blocking && !sim_traits.unordered_default;
    op_t *direct[] = {stream->tail, also, implicit && !stream->legacy ? device->legacy.tail : NULL};
    found.count = 0;
    for (size_t i = 0; i < 3; i++) {
        if (op_pending(direct[i])) {
            list_push(&found, direct[i]);
        }
    }
    for (size_t i = 0; implicit && stream->legacy && i < device->blocking_streams.count; i++) {
        const stream_t *other = device->blocking_streams.items[i];
        if (op_pending(other->tail)) {
            list_push(&found, other->tail);
        }
    }
    return &found;
}

op_t *stream_queue(stream_t *stream, const work_t *work, op_t *also_after) {
    const list_t *after = predecessors(stream, also_after);
    op_set(&stream->tail, op_queue(work, stream->info.device, (op_t **)after->items, after->count));
    return stream->tail;
}

void stream_submit(stream_t *stream, const work_t *work) {
    if (stream->capture && !sim_quirk(SIM_QUIRK_EAGER_CAPTURE)) {
        capture_add(stream, work);
    } else {
        stream_queue(stream, work, NULL);
    }
}

sim_status_t sim_stream_create(void **stream, unsigned non_blocking, int priority) {
    if (!stream || non_blocking > 1) {
        return SIM_INVALID_VALUE;
    }
    priority = priority < SIM_GREATEST_PRIORITY ? SIM_GREATEST_PRIORITY : priority;
    static unsigned long long last_id;
    sim_stream_info_t info = {sim_current(), priority > 0 ? 0 : priority, non_blocking, ++last_id};
    *stream = handle_open(STREAM, stream_new(info));
    sim.live.streams++;
    return SIM_OK;
}

sim_status_t sim_stream_destroy(void *handle) {
    stream_t *stream = handle_object(STREAM, handle);
    if (!stream) {
        return SIM_INVALID_HANDLE;
    }
    SIM_TRY(check_owner(stream));
    device_t *device = &sim.devices[stream->info.device];
    capture_forget(stream);
    list_remove(&device->blocking_streams, stream);
    if (!stream->info.non_blocking && op_pending(stream->tail)) {
        op_t *both[] = {device->legacy.tail, stream->tail}; /* the legacy stream still follows it */
        op_set(&device->legacy.tail, op_queue(&marker, stream->info.device, both, 2));
    }
    op_set(&stream->tail, NULL);
    free(stream);
    handle_close(handle);
    sim.live.streams--;
    return SIM_OK;
}

sim_status_t sim_stream_info(void *handle, sim_stream_info_t *info) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    *info = stream->info;
    return SIM_OK;
}

/* Finds a stream for a call that cannot be captured. */
static sim_status_t use_uncaptured(void *handle, stream_t **stream) {
    SIM_TRY(stream_use(handle, stream));
    return (*stream)->capture ? capture_break((*stream)->capture, SIM_STREAM_CAPTURE_UNSUPPORTED)
                              : SIM_OK;
}

sim_status_t sim_stream_refuse_capture(void *handle) {
    stream_t *stream = NULL;
    return use_uncaptured(handle, &stream);
}

static op_t *last_op(stream_t *stream) {
    bool follows_others = stream->legacy && predecessors(stream, NULL)->count;
    return follows_others ? stream_queue(stream, &marker, NULL) : stream->tail;
}

sim_status_t sim_stream_synchronize(void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(use_uncaptured(handle, &stream));
    return op_wait(last_op(stream), stream->info.device);
}

sim_status_t sim_stream_query(void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(use_uncaptured(handle, &stream));
    return op_poll(last_op(stream), stream->info.device, &stream->polls);
}

sim_status_t sim_host_func(void *handle, void (*fn)(void *), void *user) {
    stream_t *stream = NULL;
    SIM_TRY(fn ? stream_use(handle, &stream) : SIM_INVALID_VALUE);
    stream_submit(stream, &(work_t){.kind = SIM_HOST, .host = {.fn = fn, .user = user}});
    return SIM_OK;
}

sim_status_t sim_stream_callback(void *handle, void (*fn)(void *, int, void *), void *user) {
    stream_t *stream = NULL;
    SIM_TRY(fn ? use_uncaptured(handle, &stream) : SIM_INVALID_VALUE);
    work_t work = {.kind = SIM_HOST, .host = {.callback = fn, .user = user, .stream = handle}};
    stream_queue(stream, &work, NULL);
    return SIM_OK;
}

sim_status_t sim_allocate_async(void **ptr, size_t size, void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(use_uncaptured(handle, &stream)); /* graphs that own memory are not simulated */
    return sim_allocate(ptr, size);
}

sim_status_t sim_free_async(void *ptr, void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(use_uncaptured(handle, &stream));
    sim_pointer_t pointer = sim_pointer((uintptr_t)ptr);
    if (pointer.space != SIM_DEVICE || pointer.base != (uintptr_t)ptr) {
        return SIM_INVALID_VALUE;
    }
    stream_queue(stream, &(work_t){.kind = SIM_FREE, .copy.dst = pointer.base}, NULL);
    return SIM_OK;
}

typedef struct {
    int device;
    unsigned abilities, polls;
    op_t *record;
    uint64_t capture_id; /* if it was last recorded in a capture, */
    list_t frontier;     /* then after these nodes */
} event_t;

sim_status_t sim_event_create(void **handle, unsigned abilities) {
    if (!handle) {
        return SIM_INVALID_VALUE;
    }
    event_t *event = sim_new(sizeof *event);
    *event = (event_t){.device = sim_current(), .abilities = abilities};
    *handle = handle_open(EVENT, event);
    sim.live.events++;
    return SIM_OK;
}

sim_status_t sim_event_create_cuda(void **event, unsigned cuda_flags) {
    unsigned no_timing = sim_quirk(SIM_QUIRK_SWAPPED_EVENT_FLAGS) ? 1 : 2;
    if (cuda_flags > 3) {
        return SIM_INVALID_VALUE;
    }
    return sim_event_create(event,
                            SIM_EVENT_WAITABLE | (cuda_flags & no_timing ? 0 : SIM_EVENT_TIMED));
}

static sim_status_t event_find(void *handle, event_t **event) {
    *event = handle_object(EVENT, handle);
    return *event ? SIM_OK : SIM_INVALID_HANDLE;
}

sim_status_t sim_event_destroy(void *handle) {
    event_t *event = NULL;
    SIM_TRY(event_find(handle, &event));
    op_set(&event->record, NULL);
    list_free(&event->frontier);
    free(event);
    handle_close(handle);
    sim.live.events--;
    return SIM_OK;
}

sim_status_t sim_event_record(void *event_handle, void *stream_handle) {
    event_t *event = NULL;
    stream_t *stream = NULL;
    SIM_TRY(event_find(event_handle, &event));
    SIM_TRY(stream_use(stream_handle, &stream));
    if (event->device != stream->info.device) {
        return SIM_INVALID_HANDLE;
    }
    event->polls = 0;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->frontier.count = 0;
    list_merge(&event->frontier, &stream->frontier);
    op_set(&event->record, stream->capture ? NULL : stream_queue(stream, &marker, NULL));
    return SIM_OK;
}

sim_status_t sim_stream_wait(void *stream_handle, void *event_handle, unsigned flags) {
    event_t *event = NULL;
    stream_t *stream = NULL;
    SIM_TRY(event_find(event_handle, &event));
    SIM_TRY(stream_use(stream_handle, &stream));
    if (flags || !(event->abilities & SIM_EVENT_WAITABLE)) {
        return SIM_INVALID_VALUE;
    }
    if (event->capture_id) {
        capture_t *capture = capture_by_id(event->capture_id);
        return capture ? capture_join(stream, capture, &event->frontier) : SIM_INVALID_VALUE;
    }
    if (event->record && stream->capture) {
        return capture_break(stream->capture, SIM_STREAM_CAPTURE_ISOLATION);
    }
    if (op_pending(event->record)) {
        stream_queue(stream, &marker, event->record);
    }
    return SIM_OK;
}

/* Finds an event that the host may look at. */
static sim_status_t event_observe(void *handle, event_t **event) {
    SIM_TRY(event_find(handle, event));
    if (!(*event)->capture_id) {
        return SIM_OK;
    }
    capture_t *capture = capture_by_id((*event)->capture_id);
    return capture ? capture_break(capture, SIM_CAPTURED_EVENT) : SIM_INVALID_VALUE;
}

sim_status_t sim_event_synchronize(void *handle) {
    event_t *event = NULL;
    SIM_TRY(event_observe(handle, &event));
    SIM_TRY(capture_check_unsafe());
    return op_wait(event->record, event->device);
}

sim_status_t sim_event_query(void *handle) {
    event_t *event = NULL;
    SIM_TRY(event_observe(handle, &event));
    SIM_TRY(capture_check_unsafe());
    return op_poll(event->record, event->device, &event->polls);
}

sim_status_t sim_event_elapsed(float *ms, void *start_handle, void *end_handle) {
    event_t *start = NULL, *end = NULL;
    SIM_TRY(event_observe(start_handle, &start));
    SIM_TRY(event_observe(end_handle, &end));
    if (!(start->abilities & end->abilities & SIM_EVENT_TIMED) || !start->record || !end->record ||
        start->device != end->device) {
        return SIM_INVALID_HANDLE;
    }
    SIM_TRY(op_poll(start->record, start->device, &start->polls));
    SIM_TRY(op_poll(end->record, end->device, &end->polls));
    return SIM_PUT(ms, (float)(int64_t)(end->record->time - start->record->time) / 1e6F);
}
