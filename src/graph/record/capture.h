/* A stream capture that this library began: which streams are in it, what it holds, and what broke
 * it. On a vendor's device the work goes on to the vendor's capture; on the CPU it builds a
 * program. */
#ifndef RT_CAPTURE_H
#define RT_CAPTURE_H

#include "graph/record/builder.h"
#include "graph/record/port.h"
#include "runtime/gate.h"

typedef struct {
    rt_port *port;
    uint32_t newest; /* its latest link, plus one; 0 if there is none */
} rt_member;

/* A piece of captured CPU work, or a wait, with the links that it follows, each plus one. */
typedef struct {
    uint32_t follows[2];
    bool is_work, is_joined;
} rt_link;

/* `mutex` guards what follows it, and is taken before a port's. */
typedef struct rt_capture {
    rt_object object;
    rt_device *device;
    rt_stream *origin;
    infinirtStreamCaptureMode_t mode;
    pthread_t thread;
    bool brief; /* part of a prepare */
    rt_gate_pass pass;
    rt_holdings *holdings;

    pthread_mutex_t mutex;
    bool ended;
    RT_ARRAY(rt_member) members;
    infiniStatus_t broken;
    char cause[512];
    rt_builder builder;
    RT_ARRAY(rt_link) links;
} rt_capture;

/* What a capture leaves: a vendor's graph and its holdings, or a program. All are the caller's. */
typedef struct {
    void *graph;
    rt_holdings *holdings;
    rt_program *program;
} rt_captured;

/* Keeps the failure message. */
void rt_captured_drop(rt_device *device, const rt_captured *captured);

/* `*capture` is a new reference. */
infiniStatus_t rt_capture_begin(rt_stream *stream, infinirtStreamCaptureMode_t mode, bool brief,
                                rt_capture **capture);
/* Ends it for every stream, whatever comes of it. With `result` NULL, what was captured is dropped.
 */
infiniStatus_t rt_capture_end(rt_capture *capture, rt_captured *result);

/* Makes the stream's work come to this capture, which is locked. */
infiniStatus_t rt_capture_join(rt_capture *capture, rt_stream *stream, rt_member **member);
/* Undoes that. */
void rt_capture_leave(rt_capture *capture, rt_port *port);

/* The port's capture, retained, or NULL. */
rt_capture *rt_capture_of(rt_port *port);

/* Passes a failure on, and keeps the first one, with its message, for the end to report. */
infiniStatus_t rt_capture_break(rt_capture *capture, const char *call, infiniStatus_t status);
/* Fails, and breaks the capture, if the vendor says that it is no longer whole after `op` ran. */
infiniStatus_t rt_capture_require_whole(rt_capture *capture, rt_stream *stream, const char *op);

#endif
