#include "runtime/deferred.h"

#include <string.h>

#include "base/fork.h"
#include "runtime/guard.h"

enum { STREAMS_ASKED_PER_POLL = 4, DEFERRED_PER_POLL = 64 };

static __typeof__(rt_cpu.deferred) inherited; /* kept reachable, for leak checkers */

RT_IN_FORKED_CHILD(forget_inherited_work) {
    memcpy(&inherited, &rt_cpu.deferred, sizeof inherited);
    memset(&rt_cpu.deferred, 0, sizeof rt_cpu.deferred);
    rt_timeline_init_device(&rt_cpu.timeline);
}

static void append(rt_deferred **first, rt_deferred **last, rt_deferred *deferred) {
    deferred->next = NULL;
    *(*first ? &(*last)->next : first) = deferred;
    *last = deferred;
}

/* The device's lock is held for these two. */
static void append_due(rt_device *device, rt_deferred *deferred) {
    int list = __builtin_ctz(deferred->kind);
    append(&device->deferred.due[list].first, &device->deferred.due[list].last, deferred);
}

static void watch(rt_device *device, rt_timeline *timeline) {
    timeline->next_watched = NULL;
    *(device->deferred.first_watched ? &device->deferred.last_watched->next_watched
                                     : &device->deferred.first_watched) = timeline;
    device->deferred.last_watched = timeline;
    device->deferred.watched_count++;
}

/* With no timeline it is due. */
static void enlist(rt_device *device, rt_timeline *timeline, rt_deferred *deferred) {
    if (rt_is_cpu(device) && deferred->kind == RT_VENDOR_FREE) {
        deferred->kind = RT_BOOKKEEPING; /* the CPU's frees wait for nothing */
    }
    deferred->device = device;
    rt_spin_lock(&device->deferred.lock);
    if (!timeline) {
        append_due(device, deferred);
    } else {
        append(&timeline->first_deferred, &timeline->last_deferred, deferred);
        if (!timeline->watched) {
            timeline->watched = true;
            watch(device, timeline);
        }
    }
    RT_POKE(device->deferred.count, RT_PEEK(device->deferred.count) + 1);
    rt_spin_unlock(&device->deferred.lock);
}

void rt_defer_due(rt_device *device, rt_deferred *deferred) {
    bool runs_anywhere =
        deferred->kind == RT_BOOKKEEPING || (deferred->kind == RT_VENDOR_FREE && rt_is_cpu(device));
    deferred->fence = NULL;
    deferred->device = device;
    if (runs_anywhere && !rt_guard_is_capturing(device)) {
        deferred->run(deferred);
    } else {
        enlist(device, NULL, deferred);
    }
}

void rt_defer(rt_device *device, rt_point point, rt_deferred *deferred) {
    if (rt_point_is_reached(point)) {
        rt_defer_due(device, deferred);
        return;
    }
    deferred->number = point.number;
    deferred->fence = NULL;
    enlist(device, point.timeline, deferred);
}

void rt_defer_until_idle(rt_device *device, rt_deferred *deferred) {
    rt_defer(device, rt_timeline_mark(&device->timeline), deferred);
}

void rt_defer_after_stream(rt_stream *stream, rt_deferred *deferred) {
    rt_point point;
    if (rt_stream_mark(stream, &point) == RT_OK) {
        rt_defer(stream->device, point, deferred);
    } else {
        rt_defer_until_idle(stream->device, deferred);
    }
}

static bool fence_has_passed(rt_event *fence) {
    bool done = false;
    if (!fence->device->ops.event_query || !rt_event_is_usable(fence)) {
        return false;
    }
    infiniStatus_t status = rt_event_query(fence, &done);
    return status == RT_OK ? done : rt_shows_work_ended(fence->device, status);
}

void rt_defer_after_fence(rt_device *device, rt_event *fence, rt_deferred *deferred) {
    rt_stream *stream = fence ? fence->stream : NULL;
    if (!stream || fence_has_passed(fence)) {
        rt_defer_due(device, deferred);
        return;
    }
    deferred->number = rt_timeline_mark(&stream->timeline).number;
    deferred->fence = rt_retain(fence);
    enlist(device, &stream->timeline, deferred);
}

/* Runs on a vendor's thread, where nothing but the hand-over is allowed. */
static void on_foreign_graph_end(void *argument) {
    rt_deferred *deferred = argument;
    enlist(deferred->device, NULL, deferred);
}

infiniStatus_t rt_defer_with_graph(rt_stream *stream, rt_deferred *deferred,
                                   struct rt_allocation *freed) {
    rt_device *device = stream->device;
    const rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        return sink->hold(stream, deferred, freed);
    }
    if (!device->ops.capture_attach) {
        return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                          "another library is capturing the stream, and the vendor cannot tell us "
                          "when that graph ends");
    }
    deferred->device = device;
    deferred->fence = NULL;
    return RT_CALL(device, capture_attach, stream->native, on_foreign_graph_end, deferred);
}

/* The lock is held. What a foreign stream's own fences show says nothing of other events. */
static bool is_known_due(const rt_timeline *timeline, const rt_deferred *deferred) {
    bool only_device_tells = deferred->fence && timeline->stream->foreign;
    return deferred->number <=
           (only_device_tells ? *timeline->device_reached : rt_timeline_reached(timeline));
}

/* Moves the timeline's due work to the device's lists. The lock is held, but dropped to ask. Only
 * the thread that has taken the timeline off the watch list is here, so its head stays. */
static void advance(rt_device *device, rt_timeline *timeline, bool may_ask) {
    for (rt_deferred *head; (head = timeline->first_deferred);) {
        bool due = is_known_due(timeline, head);
        if (!due && may_ask && device->guard) {
            rt_spin_unlock(&device->deferred.lock);
            due = head->fence ? fence_has_passed(head->fence)
                              : rt_point_poll((rt_point){timeline, head->number});
            rt_spin_lock(&device->deferred.lock);
        }
        if (!due) {
            return;
        }
        timeline->first_deferred = head->next;
        append_due(device, head);
    }
}

static void advance_in_turn(rt_device *device, bool everywhere) {
    rt_spin_lock(&device->deferred.lock);
    size_t count = device->deferred.watched_count;
    count = everywhere ? count : RT_MIN(count, STREAMS_ASKED_PER_POLL);
    for (size_t i = 0; i < count && device->deferred.first_watched; i++) {
        rt_timeline *timeline = device->deferred.first_watched;
        device->deferred.first_watched = timeline->next_watched;
        device->deferred.watched_count--;
        advance(device, timeline, i < STREAMS_ASKED_PER_POLL);
        if ((timeline->watched = timeline->first_deferred != NULL)) {
            watch(device, timeline);
        }
    }
    rt_spin_unlock(&device->deferred.lock);
}

static rt_deferred *take_due(rt_device *device, unsigned kinds) {
    rt_deferred *deferred = NULL;
    rt_spin_lock(&device->deferred.lock);
    for (size_t list = 0; list < RT_COUNT(device->deferred.due) && !deferred; list++) {
        if (kinds >> list & 1 && (deferred = device->deferred.due[list].first)) {
            device->deferred.due[list].first = deferred->next;
            RT_POKE(device->deferred.count, RT_PEEK(device->deferred.count) - 1);
        }
    }
    rt_spin_unlock(&device->deferred.lock);
    return deferred;
}

static void run(rt_device *device, rt_deferred *deferred) {
    rt_release(deferred->fence);
    deferred->fence = NULL;
    if (deferred->kind == RT_USER_RELEASE) {
        rt_thread.entered = NULL;
        rt_thread.in_release = true;
        deferred->run(deferred);
        rt_thread.in_release = false;
    } else if (deferred->kind == RT_BOOKKEEPING) {
        deferred->run(deferred);
    } else if (rt_guard_try_enter(device)) {
        deferred->run(deferred);
        rt_guard_leave(device);
    } else {
        enlist(device, NULL, deferred);
    }
}

/* What deferred work does is no part of the call that happens to run it, so its message is kept. */
void rt_deferred_run_due(rt_device *device, unsigned kinds, bool everywhere) {
    if (rt_guard_is_capturing(device)) {
        return;
    }
    kinds |= RT_BOOKKEEPING;
    kinds &= rt_thread.in_release ? ~(unsigned)RT_USER_RELEASE : ~0U;
    rt_saved_error saved;
    rt_error_save(&saved);
    unsigned serial = rt_error_serial();
    advance_in_turn(device, everywhere);
    for (rt_deferred *due; !rt_guard_is_capturing(device) && (due = take_due(device, kinds));) {
        run(device, due);
    }
    if (serial != rt_error_serial()) {
        rt_error_restore(&saved);
    }
}

void rt_deferred_keep_up(rt_stream *stream, unsigned kinds) {
    rt_device *device = stream->device;
    rt_spin_lock(&device->deferred.lock);
    bool polls = ++stream->timeline.unpolled % DEFERRED_PER_POLL == 0;
    rt_spin_unlock(&device->deferred.lock);
    if (polls) {
        rt_deferred_poll(device, kinds);
    }
}
