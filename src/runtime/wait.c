#include "runtime/wait.h"

#include <stdlib.h>

#include "runtime/guard.h"
#include "runtime/host.h"

#define FOR_EACH_STREAM(stream, device)                                                            \
    for (rt_stream * (stream) = (device)->newest_stream; (stream); (stream) = (stream)->next_made)

static rt_point end_of(rt_stream *stream) {
    return (rt_point){&stream->timeline, *stream->timeline.now};
}

infiniStatus_t rt_stream_drain(rt_stream *stream) {
    rt_device *device = stream->device;
    if (stream->kind != RT_STREAM_VENDOR) {
        return rt_point_wait(end_of(stream));
    }
    /* A vendor with no relaxed mode may refuse this during any capture, but not an event's wait. */
    if (rt_guard_is_capturing(device) && !stream->foreign) {
        rt_point end = end_of(stream);
        RT_TRY(rt_point_wait(end));
        if (rt_point_is_reached(end)) {
            return RT_OK;
        }
    }
    rt_point point = rt_timeline_close(&stream->timeline);
    infiniStatus_t status = RT_CALL(device, stream_synchronize, stream->native);
    rt_point_learn(point, device, status);
    return status;
}

/* The default stream goes last, since it stands for a stream whose capture has just begun. */
static infiniStatus_t wait_stream_by_stream(rt_device *device, bool only_blocking) {
    FOR_EACH_STREAM(stream, device) {
        if (!only_blocking || rt_stream_is_blocking(stream)) {
            RT_TRY(rt_point_wait(end_of(stream)));
        }
    }
    return rt_point_wait(end_of(device->default_stream));
}

static bool is_captured_by_another(rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    return stream->device->ops.capture_status && rt_stream_ask_mode(stream, &mode) == RT_OK &&
           mode != RT_RUNNING;
}

/* Our own captures fence a stream's earlier work before they begin. Another library's do not. */
static bool hides_earlier_work(rt_stream *stream) {
    if (!stream->native || !stream->handle || !rt_stream_is_blocking(stream)) {
        return false;
    }
    pthread_mutex_lock(&stream->timeline.fence_lock);
    const bool hides = !stream->timeline.captured && is_captured_by_another(stream);
    pthread_mutex_unlock(&stream->timeline.fence_lock);
    return hides;
}

static infiniStatus_t wait_for_blocking_streams(rt_device *device) {
    const uint64_t began = *device->timeline.now;
    RT_TRY(wait_stream_by_stream(device, true));
    FOR_EACH_STREAM(stream, device) {
        if (!rt_point_is_reached((rt_point){&stream->timeline, began}) &&
            hides_earlier_work(stream)) {
            infiniStatus_t status =
                device->ops.drain ? device->ops.drain(device->self) : INFINI_STATUS_NOT_IMPLEMENTED;
            return status != INFINI_STATUS_NOT_IMPLEMENTED
                       ? status
                       : rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                                    "another library is capturing a blocking stream, whose earlier "
                                    "work cannot be waited for");
        }
    }
    return RT_OK;
}

infiniStatus_t rt_wait_for_blocking_streams(rt_device *device) {
    return RT_ON_DEVICE(device, device->guard ? wait_for_blocking_streams(device)
                                              : wait_stream_by_stream(device, true));
}

/* A capture on another device waits for whoever is inside a shared guard, and our work may be a
 * collective that needs that thread to go on. So the long part of the wait comes first. */
static infiniStatus_t wait_outside_shared_guard(rt_device *device, bool only_blocking) {
    return rt_guard_is_shared(device) ? wait_stream_by_stream(device, only_blocking) : RT_OK;
}

bool rt_may_block_on_default_stream(rt_device *device) {
    if (rt_guard_is_capturing(device) || wait_outside_shared_guard(device, true) != RT_OK ||
        !rt_guard_try_enter(device)) {
        return false;
    }
    if (is_captured_by_another(device->default_stream)) {
        rt_guard_leave(device);
        return false;
    }
    return true;
}

static infiniStatus_t drain_in_guard(rt_device *device, bool report, bool *waited) {
    if (!report && device->ops.drain) {
        infiniStatus_t status = device->ops.drain(device->self);
        if (status != INFINI_STATUS_NOT_IMPLEMENTED) {
            return status;
        }
    }
    /* Streams that we did not make cannot be asked: they may be gone. */
    FOR_EACH_STREAM(stream, device) {
        if (is_captured_by_another(stream)) {
            *waited = false;
            return RT_OK;
        }
    }
    if (device->ops.synchronize) {
        return device->ops.synchronize(device->self);
    }
    FOR_EACH_STREAM(stream, device) { RT_TRY(rt_stream_drain(stream)); }
    return rt_stream_drain(device->default_stream);
}

static infiniStatus_t drain(rt_device *device, bool report, bool *waited) {
    RT_TRY(wait_outside_shared_guard(device, false));
    if (!(*waited = rt_guard_enter(device))) {
        return RT_OK;
    }
    rt_point point = device->guard ? rt_timeline_end_point(&device->timeline)
                                   : rt_timeline_close(&device->timeline);
    infiniStatus_t status = drain_in_guard(device, report, waited);
    rt_guard_leave(device);
    if (*waited) {
        RT_POKE(device->retired_pinned_bytes, 0);
        rt_point_learn(point, device, status);
        rt_streams_forget_ended(device);
    }
    return status;
}

infiniStatus_t rt_device_drain(rt_device *device, bool report, bool *waited) {
    *waited = false;
    return rt_is_cpu(device) && rt_inside_queued_work()
               ? RT_OK
               : RT_ON_DEVICE(device, drain(device, report, waited));
}

/* For the queue that this thread is running: the end of that task, since later ones cannot use what
 * it frees. For any other: the end of its work. */
static rt_point pending_on(rt_stream *stream) {
    bool is_own = stream->native && stream->native == rt_thread.frame->queue;
    return is_own ? (rt_point){&stream->timeline, *stream->timeline.reached + 1} : end_of(stream);
}

uint64_t rt_cpu_activity(void) {
    if (!rt_inside_queued_work()) {
        return 0;
    }
    /* Every term only rises. The queue's address keeps two queues' sums apart. */
    uint64_t sum = (uintptr_t)rt_thread.frame->queue << 16;
    FOR_EACH_STREAM(stream, &rt_cpu) { sum += pending_on(stream).number; }
    return sum;
}

/* Goes from one timeline to the next until it has seen all its points reached. */
typedef struct {
    rt_deferred deferred;
    rt_deferred *then;
    size_t count;
    rt_point points[];
} relay;

static void run_relay(rt_deferred *deferred) {
    relay *self = (relay *)deferred;
    while (self->count) {
        rt_point point = self->points[--self->count];
        if (!rt_point_is_reached(point)) {
            rt_defer(&rt_cpu, point, deferred);
            return;
        }
    }
    rt_defer_due(&rt_cpu, self->then);
    free(self);
}

static void defer_past_cpu_queues(bool only_own, rt_deferred *deferred) {
    rt_stream *newest = rt_cpu.newest_stream;
    size_t most = 0;
    for (rt_stream *stream = newest; stream; stream = stream->next_made) {
        most += stream->native != NULL;
    }
    relay *self = malloc(sizeof *self + most * sizeof(rt_point));
    if (!self) {
        rt_defer_until_idle(&rt_cpu, deferred);
        return;
    }
    *self = (relay){{.run = run_relay, .kind = RT_BOOKKEEPING}, deferred, 0};
    for (rt_stream *stream = newest; stream; stream = stream->next_made) {
        rt_point point = pending_on(stream);
        if (!rt_point_is_reached(point) &&
            (!only_own || stream->native == rt_thread.frame->queue)) {
            self->points[self->count++] = point;
        }
    }
    run_relay(&self->deferred);
}

infiniStatus_t rt_run_after_device(rt_device *device, uint64_t activity, rt_deferred *deferred) {
    if (rt_is_cpu(device) && rt_thread.frame) {
        defer_past_cpu_queues(activity && activity == rt_cpu_activity(), deferred);
        rt_deferred_sweep(device, RT_BOOKKEEPING);
        return RT_OK;
    }
    bool waited = false;
    infiniStatus_t status = rt_device_drain(device, false, &waited);
    if (waited && rt_shows_work_ended(device, status)) {
        rt_defer_due(device, deferred);
    } else {
        rt_defer_until_idle(device, deferred);
    }
    rt_deferred_sweep(device, waited ? RT_VENDOR_FREE : 0);
    return status;
}

infiniStatus_t rt_run_after_streams(rt_device *device, uint64_t activity, size_t bytes,
                                    rt_deferred *deferred) {
    enum { LEAST_COUNTED_BYTES = 256 << 10, MOST_WAITING_BYTES = 256 << 20 };
    bytes = RT_MAX(bytes, LEAST_COUNTED_BYTES);
    if (device->ops.drain || !device->ops.capture_begin ||
        atomic_fetch_add(&device->retired_pinned_bytes, bytes) + bytes > MOST_WAITING_BYTES) {
        return rt_run_after_device(device, activity, deferred);
    }
    rt_defer_until_idle(device, deferred);
    return RT_ON_DEVICE(device, wait_stream_by_stream(device, false));
}
