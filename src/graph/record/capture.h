/* A stream capture that this library began: which streams are in it, what it holds, and what broke
 * it. On a vendor's device the work goes on to the vendor's capture; on the CPU it builds a
 * program.
 *
 * An internal capture is the library's own, for a prepare or a patch. It keeps its stream from its
 * beginning to its end, and the vendor's capture is begun and ended any number of times within it.
 */
#ifndef RT_CAPTURE_H
#define RT_CAPTURE_H

#include "graph/record/builder.h"

typedef struct {
    rt_stream *stream;
    uint32_t newest; /* on the CPU: its latest link, plus one; 0 if there is none */
} rt_member;

/* A piece of captured CPU work, or a wait, with the links that it follows, each plus one. */
typedef struct {
    uint32_t follows[2];
    bool is_work, is_joined;
} rt_link;

typedef struct rt_capture {
    rt_object object;
    const rt_sink *sink;
    rt_stream *origin;
    infinirtStreamCaptureMode_t mode;
    pthread_t thread;
    bool internal;
    /* If it is internal: the copies of the values of the operations that it calls. */
    const char *values;
    size_t value_bytes;

    pthread_mutex_t mutex; /* guards the rest */
    uint64_t id;
    bool ended;
    RT_ARRAY(rt_member) members;
    infiniStatus_t broken;
    char cause[512];
    rt_resources *resources; /* its owner's, if it is internal */
    rt_builder builder;
    RT_ARRAY(rt_link) links;
    struct rt_recorded_event
        *op_events; /* that the operation under internal capture has recorded */
} rt_capture;

/* Where a user's event was recorded. */
typedef struct rt_recorded_event {
    rt_capture_point point;
    rt_capture *capture;
    uint32_t link;
    /* An internal capture records `stand_in`, so that `event` keeps its real record. */
    rt_event *event, *stand_in;
    bool awaited;
    struct rt_recorded_event *next;
} rt_recorded_event;

/* A capture that has no stream yet. `*capture` is a new reference. */
infiniStatus_t rt_capture_open(rt_stream *stream, const rt_sink *sink, rt_capture **capture);
/* Makes the stream's work come to this capture, which is locked. */
infiniStatus_t rt_capture_join(rt_capture *capture, rt_stream *stream, rt_member **member);
/* The same for one that is not. */
infiniStatus_t rt_capture_add_stream(rt_capture *capture, rt_stream *stream);
/* Lets go of every stream after the first `kept` that joined. */
void rt_capture_dismiss(rt_capture *capture, size_t kept);
/* From here the temporaries that its streams have freed are not handed out again. */
void rt_capture_renumber(rt_capture *capture);

/* The stream's capture, retained, or NULL. */
rt_capture *rt_capture_of(rt_stream *stream);

/* Passes a failure on, and keeps the first one, with its message, for the end to report. */
infiniStatus_t rt_capture_break(rt_capture *capture, const char *call, infiniStatus_t status);
bool rt_capture_is_broken(rt_capture *capture);
/* That report, or else `status`. */
infiniStatus_t rt_capture_verdict(rt_capture *capture, infiniStatus_t status);

/* What the two sinks share. */

extern const rt_sink rt_cpu_capture_sink, rt_vendor_capture_sink;

/* Refuses NULL, which stands for a capture that has ended, and another thread's internal one. */
infiniStatus_t rt_capture_require_welcome(const rt_capture *capture);

/* The status of `expression`, evaluated with the capture locked, unless it has ended. */
#define RT_WHILE_OPEN(capture, expression)                                                         \
    __extension__({                                                                                \
        pthread_mutex_lock(&(capture)->mutex);                                                     \
        infiniStatus_t open_ = (capture)->ended ? rt_capture_require_welcome(NULL) : (expression); \
        pthread_mutex_unlock(&(capture)->mutex);                                                   \
        open_;                                                                                     \
    })

/* The status of `expression`, evaluated with the stream's `capture`, which a failure breaks. */
#define RT_WITH_CAPTURE(stream, call, expression)                                                  \
    __extension__({                                                                                \
        rt_capture *capture = rt_capture_of(stream);                                               \
        infiniStatus_t welcome_ = rt_capture_require_welcome(capture);                             \
        if (capture && welcome_ == RT_OK) {                                                        \
            welcome_ = rt_capture_break(capture, call, expression);                                \
        }                                                                                          \
        rt_release(capture);                                                                       \
        welcome_;                                                                                  \
    })

infiniStatus_t rt_capture_hold(rt_stream *stream, rt_deferred *deferred, rt_allocation *freed);
infiniStatus_t rt_capture_refuse(rt_stream *stream, const char *call);
void rt_capture_abandon(rt_stream *stream);
/* Notes that the event now stands for the stream's place in the capture. */
infiniStatus_t rt_capture_note_event(rt_capture *capture, rt_stream *stream, rt_event *event,
                                     rt_recorded_event **noted);
/* A wait for an event: `inside` if that was recorded in a capture, and otherwise `outside`. */
infiniStatus_t rt_capture_wait(rt_stream *stream, rt_event *event,
                               infiniStatus_t (*inside)(rt_recorded_event *, rt_stream *,
                                                        rt_event *),
                               infiniStatus_t (*outside)(rt_capture *, rt_stream *, rt_event *));

/* Refuses work that was never joined back, and plans the program. */
infiniStatus_t rt_cpu_capture_seal(rt_capture *capture);
/* Ends the vendor's capture. After a failure there is no graph, and the stream is usable. */
infiniStatus_t rt_vendor_capture_stop(rt_stream *stream, void **graph);

/* A user's capture. */

infiniStatus_t rt_capture_begin(rt_stream *stream, infinirtStreamCaptureMode_t mode);
/* Ends it for every stream, whatever comes of it. On a vendor's device the program has no
 * operations, and only keeps the resources of `*graph`. With `program` NULL, what was captured is
 * dropped. */
infiniStatus_t rt_capture_end(rt_capture *capture, rt_program **program, void **graph);

/* capture_vendor.c: an internal capture. See rt_stream_close for `give_up`. */

infiniStatus_t rt_internal_capture_begin(rt_stream *stream, const atomic_uint *give_up,
                                         rt_capture **capture);
void rt_internal_capture_end(rt_capture *capture);
/* Forgets what broke it, before the vendor's capture begins anew. */
void rt_capture_mend(rt_capture *capture);
/* After each operation's `run`, with its status: fails if it did what a graph cannot repeat. */
infiniStatus_t rt_internal_capture_end_op(rt_capture *capture, infiniStatus_t status);

/* Fails, and breaks the capture, if the vendor says that it is no longer whole after `op` ran. */
infiniStatus_t rt_capture_require_whole(rt_capture *capture, rt_stream *stream, const char *op);

#endif
