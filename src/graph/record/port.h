/* What graphs keep for one stream. It is immortal, like the stream, so a thread that has read the
 * stream's sink can always lock the port and see whether that is still current. */
#ifndef RT_PORT_H
#define RT_PORT_H

#include "graph/replay/arena.h"

typedef struct rt_port {
    rt_stream *stream;
    pthread_mutex_t mutex; /* guards the pointers below, and changes to the stream's sink */
    rt_sink recording_sink, capture_sink;
    struct rt_recorder *recorder;
    struct rt_capture *capture;
    rt_arena *arenas; /* recordings may outlive their stream, and keep theirs */
} rt_port;

infiniStatus_t rt_port_of(rt_stream *stream, rt_port **port);

/* rt_arena_join, for the stream's arena, which it returns. NULL if memory ran out. */
rt_arena *rt_port_join_arena(rt_port *port, size_t size);

/* Refuses a stream on which no recording or capture can begin: a vendor's default stream, a running
 * operation's own, or one that is recording or capturing. */
infiniStatus_t rt_require_recordable(rt_stream *stream);

extern const rt_sink_ops rt_recording_sink_ops, rt_capture_sink_ops;

#endif
