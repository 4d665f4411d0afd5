#include "runtime/timeline.h"

#include "base/settings.h"
#include "runtime/event.h"
#include "runtime/host.h"

static const _Atomic uint64_t zero;

void rt_timeline_init_device(rt_timeline *timeline) {
    *timeline = (rt_timeline){.now = &timeline->counted,
                              .reached = &timeline->learnt,
                              .device_reached = &zero,
                              .counted = 1};
}

void rt_timeline_init(rt_stream *stream) {
    rt_timeline *timeline = &stream->timeline;
    rt_timeline *whole = &stream->device->timeline;
    *timeline = (rt_timeline){.now = &zero,
                              .reached = &timeline->learnt,
                              .device_reached = &zero,
                              .stream = stream,
                              .fence_lock = PTHREAD_MUTEX_INITIALIZER};
    if (stream->kind == RT_STREAM_QUEUE) {
        rt_host.positions(stream->native, &timeline->now, &timeline->reached);
    } else if (stream->kind == RT_STREAM_VENDOR) {
        timeline->now = whole->now;
        /* Without a device-wide wait, only the streams that we made are synchronised. */
        if (!stream->foreign || stream->device->ops.synchronize) {
            timeline->device_reached = whole->reached;
        }
    }
}

rt_point rt_timeline_end_point(rt_timeline *timeline) {
    rt_stream *stream = timeline->stream;
    if (stream && stream->kind != RT_STREAM_VENDOR) {
        return (rt_point){timeline, *timeline->now};
    }
    if (stream && stream->foreign) { /* it may have been another stream when it was marked */
        return (rt_point){0};
    }
    rt_timeline *whole = stream ? &stream->device->timeline : timeline;
    return (rt_point){timeline, atomic_fetch_add(&whole->counted, 1)};
}

void rt_point_learn(rt_point point, rt_device *device, infiniStatus_t status) {
    if (point.number && rt_shows_work_ended(device, status)) {
        rt_raise(&point.timeline->learnt, point.number);
    }
}

void rt_timeline_follow(rt_timeline *timeline, rt_point point) {
    rt_spin_lock(&timeline->followed_lock);
    unsigned slot = 0;
    while (slot < RT_MOST_FOLLOWED && timeline->followed[slot].timeline != point.timeline) {
        slot++;
    }
    if (slot == RT_MOST_FOLLOWED) {
        slot = timeline->next_followed++ % RT_MOST_FOLLOWED;
    } else {
        point.number = RT_MAX(point.number, timeline->followed[slot].number);
    }
    timeline->followed[slot] = point;
    rt_spin_unlock(&timeline->followed_lock);
}

size_t rt_timeline_followed(rt_timeline *timeline, rt_point points[RT_MOST_FOLLOWED]) {
    size_t count = 0;
    rt_spin_lock(&timeline->followed_lock);
    for (; count < RT_MOST_FOLLOWED && timeline->followed[count].timeline; count++) {
        points[count] = timeline->followed[count];
    }
    rt_spin_unlock(&timeline->followed_lock);
    return count;
}

/* The rest is for vendors' streams. The static functions run under the fence lock. */

static void drop_reached_fences(rt_timeline *timeline) {
    uint64_t reached = rt_timeline_reached(timeline);
    if (timeline->fences[0].number <= reached && timeline->fences[1].number > reached) {
        __typeof__(timeline->fences[0]) older = timeline->fences[0];
        timeline->fences[0] = timeline->fences[1];
        timeline->fences[1] = older;
    }
}

/* The first fence at or after the number, or -1. */
static int fence_for(const rt_timeline *timeline, uint64_t number) {
    return timeline->fences[0].number >= number ? 0 : timeline->fences[1].number >= number ? 1 : -1;
}

static infiniStatus_t record_fence(rt_timeline *timeline, rt_stream *on, int *slot) {
    rt_device *device = on->device;
    drop_reached_fences(timeline);
    *slot = timeline->fences[0].number > rt_timeline_reached(timeline);
    rt_event **event = &timeline->fences[*slot].event;
    RT_TRY(*event ? RT_OK : rt_event_create(device, INFINIRT_EVENT_DISABLE_TIMING, event));
    uint64_t number = atomic_fetch_add(&device->timeline.counted, 1);
    RT_TRY(rt_event_record(*event, on));
    timeline->fences[*slot].number = number;
    return RT_OK;
}

static infiniStatus_t can_record(rt_stream *stream, bool *can) {
    rt_mode mode = RT_CAPTURED;
    RT_TRY(stream->timeline.captured ? RT_OK : rt_stream_mode(stream, &mode));
    /* Check mode keeps a recording stream idle, to see any work that is put on it directly. */
    *can = mode == RT_RUNNING || (mode == RT_RECORDING && !rt_settings.check);
    return RT_OK;
}

/* Any use of the default stream breaks the capture of a blocking stream, which may be another
 * library's. A blocking stream of our own follows the default stream's work, and breaks nothing. */
static infiniStatus_t stand_in_for(rt_stream *stream, rt_stream **on) {
    *on = stream;
    return !stream->native && stream->device->ops.capture_begin
               ? rt_private_stream(stream->device, 0, on)
               : RT_OK;
}

/* Finds or records a fence for the number; `*slot` is -1 if that cannot be done just now. */
static infiniStatus_t cover(rt_timeline *timeline, uint64_t number, int *slot) {
    rt_stream *stream = timeline->stream;
    bool can = false;
    if ((*slot = fence_for(timeline, number)) >= 0 || stream->foreign) {
        return RT_OK;
    }
    RT_TRY(can_record(stream, &can));
    if (!can) {
        return RT_OK;
    }
    rt_stream *on = NULL;
    RT_TRY(stand_in_for(stream, &on));
    RT_TRY(record_fence(timeline, on, slot));
    /* Another library may have begun a capture just before the record, which then is part of it. */
    if (can_record(stream, &can) != RT_OK || !can) {
        timeline->fences[*slot].number = 0;
        *slot = -1;
    }
    return RT_OK;
}

static infiniStatus_t query_fences(rt_timeline *timeline, uint64_t number) {
    int slot = 0;
    RT_TRY(cover(timeline, number, &slot));
    for (bool done = true; done && number > rt_timeline_reached(timeline);) {
        drop_reached_fences(timeline);
        rt_event *event = timeline->fences[0].event;
        if (timeline->fences[0].number <= rt_timeline_reached(timeline) ||
            !rt_event_is_usable(event)) {
            break;
        }
        RT_TRY(rt_event_query(event, &done));
        rt_raise(&timeline->learnt, done ? timeline->fences[0].number : 0);
    }
    return RT_OK;
}

bool rt_point_poll(rt_point point) {
    if (rt_point_is_reached(point)) {
        return true;
    }
    rt_timeline *timeline = point.timeline;
    rt_stream *stream = timeline->stream;
    if (stream && stream->kind == RT_STREAM_VENDOR && stream->device->ops.event_query &&
        pthread_mutex_trylock(&timeline->fence_lock) == 0) {
        rt_device *device = stream->device;
        infiniStatus_t status = RT_ON_DEVICE(device, query_fences(timeline, point.number));
        pthread_mutex_unlock(&timeline->fence_lock);
        if (status != RT_OK) {
            rt_point_learn(point, device, status);
        }
    }
    return rt_point_is_reached(point);
}

static infiniStatus_t wait_for_fence(rt_point point) {
    rt_timeline *timeline = point.timeline;
    int slot = -1;
    pthread_mutex_lock(&timeline->fence_lock);
    infiniStatus_t status = cover(timeline, point.number, &slot);
    rt_event *event = status == RT_OK && slot >= 0 ? rt_retain(timeline->fences[slot].event) : NULL;
    point.number = event ? timeline->fences[slot].number : point.number;
    pthread_mutex_unlock(&timeline->fence_lock);
    bool waits = event && rt_event_is_usable(event);
    status = waits ? rt_event_synchronize(event) : status;
    if (waits || status != RT_OK) {
        rt_point_learn(point, timeline->stream->device, status);
    }
    rt_release(event);
    return status;
}

infiniStatus_t rt_point_wait(rt_point point) {
    rt_stream *stream = rt_point_is_reached(point) ? NULL : point.timeline->stream;
    if (stream && stream->kind == RT_STREAM_VENDOR) {
        return RT_ON_DEVICE(stream->device, wait_for_fence(point));
    }
    if (stream) {
        rt_host.wait(stream->native, point.number);
    }
    return RT_OK;
}

static infiniStatus_t follow_newest_fence(rt_timeline *timeline) {
    int newest = timeline->fences[1].number > timeline->fences[0].number;
    bool is_same_stream = timeline->fenced_id && timeline->fenced_id == timeline->stream->vendor_id;
    return !is_same_stream && timeline->fences[newest].number > rt_timeline_reached(timeline)
               ? rt_event_wait(timeline->fences[newest].event, timeline->stream)
               : RT_OK;
}

infiniStatus_t rt_stream_follow_marks(rt_stream *stream) {
    pthread_mutex_lock(&stream->timeline.fence_lock);
    infiniStatus_t status = follow_newest_fence(&stream->timeline);
    pthread_mutex_unlock(&stream->timeline.fence_lock);
    return status;
}

static infiniStatus_t mark_foreign(rt_timeline *timeline, rt_point *point) {
    int slot = 0;
    RT_TRY(follow_newest_fence(timeline));
    RT_TRY(record_fence(timeline, timeline->stream, &slot));
    timeline->fenced_id = timeline->stream->vendor_id;
    *point = (rt_point){timeline, timeline->fences[slot].number};
    rt_raise(&timeline->wanted, point->number);
    return RT_OK;
}

infiniStatus_t rt_stream_mark(rt_stream *stream, rt_point *point) {
    rt_timeline *timeline = &stream->timeline;
    if (!stream->foreign) {
        *point = rt_timeline_mark(timeline);
        return RT_OK;
    }
    pthread_mutex_lock(&timeline->fence_lock);
    infiniStatus_t status = RT_ON_DEVICE(stream->device, mark_foreign(timeline, point));
    pthread_mutex_unlock(&timeline->fence_lock);
    return status;
}

/* Only what may be asked about during the capture costs a record. */
static infiniStatus_t fence_earlier_work(rt_stream *stream) {
    rt_timeline *timeline = &stream->timeline;
    bool blocking = rt_stream_is_blocking(stream);
    int slot = -1;
    if (blocking || !rt_point_is_reached(rt_timeline_latest(timeline))) {
        RT_TRY(stream->foreign ? RT_OK : record_fence(timeline, stream, &slot));
    }
    rt_stream *stand_in = NULL;
    if (blocking && slot >= 0 && stream->device->ops.stream_wait_event) {
        RT_TRY(stand_in_for(stream->device->default_stream, &stand_in));
        return rt_event_wait(timeline->fences[slot].event, stand_in);
    }
    return RT_OK;
}

infiniStatus_t rt_timeline_pause(rt_stream *stream) {
    pthread_mutex_lock(&stream->timeline.fence_lock);
    infiniStatus_t status = stream->timeline.captured
                                ? RT_OK
                                : RT_ON_DEVICE(stream->device, fence_earlier_work(stream));
    stream->timeline.captured |= status == RT_OK;
    pthread_mutex_unlock(&stream->timeline.fence_lock);
    return status;
}

void rt_timeline_resume(rt_stream *stream) {
    pthread_mutex_lock(&stream->timeline.fence_lock);
    stream->timeline.captured = false;
    pthread_mutex_unlock(&stream->timeline.fence_lock);
}
