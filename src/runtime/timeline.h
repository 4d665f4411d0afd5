/* The one answer to "has that work ended?".
 *
 * Each stream has a timeline, and a point on it is a number that stands for the work submitted so
 * far. On a CPU queue the number is the queue's own position. On a vendor's device it comes from a
 * counter that all its streams share, and marking a point makes no call to the vendor: the timeline
 * learns from the waits that users make anyway, and records an event of its own only when asked.
 * Each device has a timeline too, which only a wait for the whole device moves. */
#ifndef RT_TIMELINE_H
#define RT_TIMELINE_H

#include <pthread.h>

#include "base/error.h"
#include "base/spin.h"

typedef struct rt_timeline rt_timeline;

/* Number 0 is reached from the start, and needs no timeline. */
typedef struct {
    rt_timeline *timeline;
    uint64_t number;
} rt_point;

enum { RT_MOST_FOLLOWED = 7 };

struct rt_timeline {
    const _Atomic uint64_t *now;            /* the number of a point that is marked now */
    const _Atomic uint64_t *reached;        /* points up to this are reached, */
    const _Atomic uint64_t *device_reached; /* and so are points up to this */
    _Atomic uint64_t wanted;                /* the latest point that anyone has marked */
    _Atomic uint64_t counted, learnt;       /* what the pointers lead to, unless to a queue */
    struct rt_stream *stream;               /* NULL on a device's */

    /* The latest points of other streams that this stream has been told to wait for. */
    rt_spinlock followed_lock;
    unsigned next_followed;
    rt_point followed[RT_MOST_FOLLOWED];

    /* The older event is left alone until it completes, so a stream that is never idle still shows
     * progress. The newer is recorded again whenever a later point is asked about. */
    pthread_mutex_t fence_lock;
    struct {
        struct rt_event *event;
        uint64_t number;
    } fences[2];
    uint64_t fenced_id; /* the `vendor_id` of the stream that has the newer one */
    bool captured;      /* by this library, so that a record would stand for nothing */

    /* deferred.c's, under the device's lock for deferred work. */
    struct rt_deferred *first_deferred, *last_deferred;
    rt_timeline *next_watched;
    bool watched;
    unsigned unpolled;
};

void rt_timeline_init_device(rt_timeline *timeline);
void rt_timeline_init(struct rt_stream *stream);

static inline void rt_raise(_Atomic uint64_t *value, uint64_t least) {
    uint64_t seen = atomic_load_explicit(value, memory_order_relaxed);
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least)) {
    }
}

/* The point after the work submitted so far. Not for another library's stream: see rt_stream_mark.
 */
static inline rt_point rt_timeline_mark(rt_timeline *timeline) {
    uint64_t number = atomic_load_explicit(timeline->now, memory_order_acquire);
    rt_raise(&timeline->wanted, number);
    return (rt_point){timeline, number};
}

/* The same for any stream that is not being captured. Another library's stream may be gone after
 * this call, so there it records an event at once. */
infiniStatus_t rt_stream_mark(struct rt_stream *stream, rt_point *point);
/* Such a handle may also have become a new stream. This orders it after the points marked so far.
 */
infiniStatus_t rt_stream_follow_marks(struct rt_stream *stream);

static inline uint64_t rt_timeline_reached(const rt_timeline *timeline) {
    uint64_t own = *timeline->reached, all = *timeline->device_reached;
    return RT_MAX(own, all);
}

/* As far as is known, with no call to the vendor. */
static inline bool rt_point_is_reached(rt_point point) {
    return !point.number || point.number <= rt_timeline_reached(point.timeline);
}

static inline rt_point rt_timeline_latest(rt_timeline *timeline) {
    return (rt_point){timeline, timeline->wanted};
}

/* Asks the vendor, and never waits or disturbs a capture. False also if it cannot tell just now. */
bool rt_point_poll(rt_point point);
/* Waits, and disturbs no capture. It succeeds without waiting where it cannot: for a stream that is
 * being captured, or for the task that this thread is inside. */
infiniStatus_t rt_point_wait(rt_point point);

rt_point rt_timeline_end_point(rt_timeline *timeline);

/* Called before a wait or an event's record that covers all the work so far. It returns the point
 * that this will reach, which later marks don't share; number 0 if nobody needs to know. */
static inline rt_point rt_timeline_close(rt_timeline *timeline) {
    return RT_LIKELY(rt_point_is_reached(rt_timeline_latest(timeline)))
               ? (rt_point){0}
               : rt_timeline_end_point(timeline);
}

/* Called after that wait, with its status. */
void rt_point_learn(rt_point point, struct rt_device *device, infiniStatus_t status);

/* Notes that the timeline's later work comes after a point of another stream. */
void rt_timeline_follow(rt_timeline *timeline, rt_point point);
/* Copies those points, and returns how many there are. */
size_t rt_timeline_followed(rt_timeline *timeline, rt_point points[RT_MOST_FOLLOWED]);

/* Around a vendor's capture of the stream by this library, when none is under way. Its earlier work
 * can still be waited for, through the default stream's timeline if the stream is a blocking one.
 */
infiniStatus_t rt_timeline_pause(struct rt_stream *stream);
void rt_timeline_resume(struct rt_stream *stream);

#endif
