#include "graph/record/port.h"

infiniStatus_t rt_port_of(rt_stream *stream, rt_port **port) {
    if ((*port = atomic_load(&stream->port))) {
        return RT_OK;
    }
    rt_port *made = calloc(1, sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    made->stream = stream;
    made->recording_sink.ops = &rt_recording_sink_ops;
    made->capture_sink.ops = &rt_capture_sink_ops;
    pthread_mutex_init(&made->mutex, NULL);
    if (atomic_compare_exchange_strong(&stream->port, port, made)) {
        *port = made;
    } else {
        free(made);
    }
    return RT_OK;
}

rt_arena *rt_port_join_arena(rt_port *port, size_t size) {
    pthread_mutex_lock(&port->mutex);
    unsigned life = port->stream->life;
    rt_arena *found = NULL;
    for (rt_arena *arena = port->arenas; arena; arena = arena->next) {
        if (arena->stream_life == life || (!found && !arena->users)) {
            found = arena;
        }
    }
    if (!found && (found = calloc(1, sizeof *found))) {
        pthread_mutex_init(&found->mutex, NULL);
        found->next = port->arenas;
        port->arenas = found;
    }
    if (found) {
        found->stream_life = life;
        rt_arena_join(found, size);
    }
    pthread_mutex_unlock(&port->mutex);
    return found;
}

infiniStatus_t rt_require_recordable(rt_stream *stream) {
    /* Vendors number their legacy and per-thread default streams 1 and 2. */
    bool is_default = !rt_is_cpu(stream->device) && (uintptr_t)stream->native <= 2;
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    const char *problem = NULL;
    if (is_default) {
        problem = "a default stream is shared with other libraries; create a stream";
    } else if (stream == &rt_inner_stream) {
        problem = "the stream is running the operation that made this call";
    } else {
        RT_TRY(rt_stream_capture_status(stream, &status));
        problem = status == INFINIRT_CAPTURE_RECORDING ? "the stream is recording"
                                                       : "the stream is being captured";
        if (status == INFINIRT_CAPTURE_NONE) {
            return RT_ON_DEVICE(stream->device, RT_OK);
        }
    }
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE, "%s", problem);
}
