/* Streams, and submitting to them.
 *
 * OpenCL has no default stream, so one queue plays that part. Its commands are fenced against the
 * blocking streams on both sides, which also orders what callers enqueue there themselves. */
#include <stdlib.h>

#include "opencl.h"

static opencl_stream *find_stream(opencl_device *device, cl_command_queue queue) {
    opencl_stream *stream = &device->default_stream;
    while (queue && stream && stream->queue != queue) {
        stream = stream->next;
    }
    return stream;
}

static infiniStatus_t default_waits_for(opencl_device *device, opencl_stream *stream) {
    cl_event mark;
    TRY(CALL(clEnqueueMarkerWithWaitList, stream->queue, 0, NULL, &mark));
    infiniStatus_t status = CALL(clFlush, stream->queue);
    if (status == PLUGIN_OK) {
        status = CALL(clEnqueueBarrierWithWaitList, device->default_stream.queue, 1, &mark, NULL);
    }
    api.clReleaseEvent(mark);
    return status;
}

static infiniStatus_t waits_for_default(opencl_device *device, opencl_stream *stream) {
    cl_event barrier, *turn = &device->default_stream.turn;
    if (!*turn) {
        return PLUGIN_OK;
    }
    TRY(CALL(clEnqueueBarrierWithWaitList, stream->queue, 1, turn, &barrier));
    replace_event(&stream->turn, barrier);
    return CALL(clFlush, stream->queue);
}

static infiniStatus_t fence_if_default(const submission *work,
                                       infiniStatus_t (*fence)(opencl_device *, opencl_stream *)) {
    if (work->stream == &work->device->default_stream) {
        for (opencl_stream *other = work->stream->next; other; other = other->next) {
            TRY(other->blocking ? fence(work->device, other) : PLUGIN_OK);
        }
    }
    return PLUGIN_OK;
}

infiniStatus_t submission_begin(submission *work, void *device, void *stream) {
    *work = (submission){.device = device};
    pthread_mutex_lock(&work->device->lock);
    work->stream = find_stream(device, stream);
    work->queue = work->stream ? work->stream->queue : stream;
    return fence_if_default(work, default_waits_for);
}

static void keep_event(cl_event *holder, cl_event event) {
    api.clRetainEvent(event);
    replace_event(holder, event);
}

static infiniStatus_t send_off(submission *work) {
    if (work->stream && work->kind == SUBMITS_WORK) {
        keep_event(&work->stream->last_work, work->done);
    }
    TRY(CALL(clFlush, work->queue));
    if (work->stream != &work->device->default_stream || work->kind == SUBMITS_WAIT) {
        return PLUGIN_OK;
    }
    keep_event(&work->stream->turn, work->done);
    return fence_if_default(work, waits_for_default);
}

infiniStatus_t submission_end(submission *work, infiniStatus_t status, cl_event *done) {
    if (status == PLUGIN_OK) {
        status = send_off(work);
    }
    pthread_mutex_unlock(&work->device->lock);
    if (status == PLUGIN_OK && done) {
        *done = work->done;
    } else {
        replace_event(&work->done, NULL);
    }
    return status;
}

infiniStatus_t mark_stream(void *device, void *stream, submission_kind kind, cl_event *mark) {
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    work.kind = kind;
    if (status == PLUGIN_OK) {
        status = CALL(clEnqueueMarkerWithWaitList, work.queue, 0, NULL, &work.done);
    }
    return submission_end(&work, status, mark);
}

infiniStatus_t create_queue(opencl_device *device, cl_command_queue *queue) {
    const uint64_t settings[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    int code = 0;
    *queue = api.clCreateCommandQueueWithProperties(device->context, device->id, settings, &code);
    return vendor_check("clCreateCommandQueueWithProperties", code);
}

infiniStatus_t opencl_stream_create(void *device, uint32_t flags, int priority UNUSED,
                                    void **stream) {
    opencl_device *self = device;
    opencl_stream *created = calloc(1, sizeof *created);
    if (!created) {
        return plugin_out_of_memory();
    }
    infiniStatus_t status = create_queue(self, &created->queue);
    if (status != PLUGIN_OK) {
        free(created);
        return status;
    }
    pthread_mutex_lock(&self->lock);
    created->blocking = !(flags & INFINIRT_STREAM_NON_BLOCKING);
    created->next = self->default_stream.next;
    self->default_stream.next = created;
    status = created->blocking ? waits_for_default(self, created) : PLUGIN_OK;
    pthread_mutex_unlock(&self->lock);
    *stream = created->queue;
    return status;
}

infiniStatus_t opencl_stream_synchronize(void *device, void *stream) {
    cl_event mark = NULL;
    TRY(mark_stream(device, stream, SUBMITS_WAIT, &mark));
    return wait_and_release(mark);
}

static infiniStatus_t has_ended(cl_event event, bool *done) {
    *done = true;
    return event ? is_complete(event, done) : PLUGIN_OK;
}

/* The work of the default stream and of all that take turns with it. */
static infiniStatus_t ordered_work_done(opencl_device *device, bool *done) {
    TRY(has_ended(device->default_stream.last_work, done));
    for (opencl_stream *other = device->default_stream.next; other && *done; other = other->next) {
        TRY(other->blocking ? has_ended(other->last_work, done) : PLUGIN_OK);
    }
    return PLUGIN_OK;
}

static infiniStatus_t own_commands_done(opencl_device *device, void *queue, bool *done) {
    opencl_stream *stream = find_stream(device, queue);
    if (stream == &device->default_stream) {
        return ordered_work_done(device, done);
    }
    TRY(has_ended(stream ? stream->last_work : NULL, done));
    if (!stream || !*done) {
        return PLUGIN_OK;
    }
    /* A turn that no work stands behind is about to end. */
    TRY(has_ended(stream->turn, done));
    return *done ? PLUGIN_OK : ordered_work_done(device, done);
}

/* A queue cannot be asked whether it is idle, so commands that the caller enqueued there itself,
 * after the last of ours, are waited for. */
infiniStatus_t opencl_stream_query(void *device, void *stream, bool *done) {
    opencl_device *self = device;
    pthread_mutex_lock(&self->lock);
    infiniStatus_t status = own_commands_done(self, stream, done);
    pthread_mutex_unlock(&self->lock);
    return status == PLUGIN_OK && *done ? opencl_stream_synchronize(device, stream) : status;
}
