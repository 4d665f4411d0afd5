#include "runtime/cleanup.h"

#include "base/fork.h"
#include "devices/cpu/cpu.h"
#include "runtime/gate.h"

RT_GLOBAL_MUTEX(waiting_mutex);
static rt_cleanup *inherited; /* kept reachable, for leak checkers */

RT_IN_FORKED_CHILD(forget_inherited_cleanups) {
    inherited = rt_cpu.cleanups.first;
    rt_cpu.cleanups.first = NULL;
    atomic_store(&rt_cpu.cleanups.count, 0);
}

/* Counts the cleanups that have come to need an idle device. */
static _Atomic uint64_t last_stamp;

static size_t postpone(rt_cleanup *cleanup) {
    rt_device *device = cleanup->device;
    pthread_mutex_lock(&waiting_mutex);
    cleanup->next = NULL;
    *(device->cleanups.first ? &device->cleanups.last->next : &device->cleanups.first) = cleanup;
    device->cleanups.last = cleanup;
    size_t count = atomic_fetch_add(&device->cleanups.count, 1) + 1;
    pthread_mutex_unlock(&waiting_mutex);
    return count;
}

static rt_cleanup *take_oldest(rt_device *device) {
    pthread_mutex_lock(&waiting_mutex);
    rt_cleanup *cleanup = device->cleanups.first;
    if (cleanup) {
        device->cleanups.first = cleanup->next;
        atomic_fetch_sub(&device->cleanups.count, 1);
    }
    pthread_mutex_unlock(&waiting_mutex);
    return cleanup;
}

/* A lost device runs nothing more, so what waited for it is due. */
static bool has_ended(infiniStatus_t status, bool done) {
    return status == INFINI_STATUS_DEVICE_LOST || (status == RT_OK && done);
}

static bool is_due(rt_cleanup *cleanup, bool may_wait, infiniStatus_t *status) {
    rt_device *device = cleanup->device;
    if (cleanup->idle_stamp && (rt_inside_queued_work() || !may_wait)) {
        return false;
    }
    if (!(cleanup->idle_stamp ? rt_quiet_begin(device) : rt_quiet_try(device))) {
        return false;
    }
    bool done = true;
    if (cleanup->idle_stamp) {
        *status = rt_device_drain(device);
        done = *status != INFINI_STATUS_INVALID_STATE || !rt_device_is_captured(device);
        *status = done ? *status : RT_OK;
    } else if (cleanup->fence) {
        *status = rt_event_query(cleanup->fence, &done);
    }
    rt_quiet_end(device);
    return has_ended(*status, done);
}

static void run(rt_cleanup *cleanup) {
    rt_event *fence = cleanup->fence;
    cleanup->run(cleanup);
    rt_release(fence);
}

/* The latest stamp since which every CPU stream has been seen idle. A poll may not wait for them,
 * and in a busy process they are never all idle at once. */
static uint64_t cpu_idle_stamp(void) {
    const uint64_t now = last_stamp;
    uint64_t least = now;
    for (rt_stream *stream = rt_streams_made(); stream; stream = stream->next_made) {
        if (rt_is_cpu(stream->device) && stream->native) {
            uint64_t seen = stream->idle_stamp;
            if (seen < now && rt_cpu_queue_is_idle(stream->native)) {
                stream->idle_stamp = seen = now;
            }
            least = RT_MIN(least, seen);
        }
    }
    return least;
}

/* What cleanups do is no part of the call that happens to run them, so its message is kept. */
static void poll_oldest(rt_device *device, size_t count, bool may_wait, bool stop_at_pending) {
    rt_saved_error saved;
    rt_error_save(&saved);
    unsigned serial = rt_error_serial();
    const uint64_t idle_stamp = rt_is_cpu(device) && count ? cpu_idle_stamp() : 0;
    for (rt_cleanup *cleanup; count-- && (cleanup = take_oldest(device));) {
        infiniStatus_t status = RT_OK;
        bool waits = cleanup->idle_stamp && may_wait && !rt_is_cpu(device);
        if ((cleanup->idle_stamp && cleanup->idle_stamp <= idle_stamp) ||
            is_due(cleanup, waits, &status)) {
            run(cleanup);
        } else {
            postpone(cleanup);
            count = stop_at_pending || waits ? 0 : count; /* a capture holds up the rest too */
        }
    }
    if (serial != rt_error_serial()) {
        rt_error_restore(&saved);
    }
}

/* Frees pile up during a capture and inside queued operations, so no call there visits them all. */
void rt_cleanup_run_due(rt_device *device, bool may_wait) {
    if (rt_quiet_try(device)) {
        rt_quiet_end(device);
        poll_oldest(device, atomic_load(&device->cleanups.count), may_wait,
                    rt_inside_queued_work());
    }
}

static void prepare(rt_cleanup *cleanup, rt_device *device, rt_event *fence, bool needs_idle) {
    cleanup->device = device;
    cleanup->fence = fence;
    cleanup->idle_stamp = needs_idle ? ++last_stamp : 0;
}

void rt_cleanup_after_fence(rt_device *device, rt_event *fence, rt_cleanup *cleanup) {
    prepare(cleanup, device, rt_retain(fence), false);
    infiniStatus_t status = RT_OK;
    if (is_due(cleanup, false, &status)) {
        run(cleanup);
    } else {
        /* Each one that joins moves older ones along, so a caller that never synchronises does not
         * pile them up. */
        poll_oldest(device, postpone(cleanup) - 1, false, true);
    }
}

void rt_cleanup_later(rt_device *device, rt_cleanup *cleanup) {
    prepare(cleanup, device, NULL, true);
    postpone(cleanup);
}

void rt_cleanup_after_stream(rt_stream *stream, rt_cleanup *cleanup) {
    rt_event *fence = NULL;
    if (rt_stream_is_plain(stream) || (rt_fence_create(stream->device, &fence) == RT_OK &&
                                       rt_event_record(fence, stream) == RT_OK)) {
        rt_cleanup_after_fence(stream->device, fence, cleanup);
    } else {
        rt_cleanup_later(stream->device, cleanup);
    }
    rt_release(fence);
}

infiniStatus_t rt_cleanup_when_idle(rt_device *device, rt_cleanup *cleanup) {
    prepare(cleanup, device, NULL, true);
    infiniStatus_t status = RT_OK;
    if (is_due(cleanup, true, &status)) {
        run(cleanup);
    } else {
        postpone(cleanup);
    }
    return status;
}

/* Runs on a vendor's thread, where nothing but the hand-over is allowed. */
static void on_foreign_graph_end(void *cleanup) { postpone(cleanup); }

infiniStatus_t rt_cleanup_with_graph(rt_stream *stream, rt_cleanup *cleanup,
                                     struct rt_allocation *freed) {
    rt_device *device = stream->device;
    rt_sink *sink = rt_stream_sink(stream);
    prepare(cleanup, device, NULL, false);
    if (sink) {
        sink->ops->hold(sink, cleanup, freed);
        return RT_OK;
    }
    if (!device->ops.capture_attach) {
        return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                          "another library is capturing the stream, and the vendor cannot tell us "
                          "when that graph ends");
    }
    return RT_CALL(device, capture_attach, stream->native, on_foreign_graph_end, cleanup);
}
