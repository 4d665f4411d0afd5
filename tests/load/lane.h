/* A lane is a chain of work on a few buffers, beside a host model of what they must hold. One
 * thread drives it at a time, and it moves between streams and threads with work pending. */
#ifndef TESTS_LOAD_LANE_H
#define TESTS_LOAD_LANE_H

#include "load/axpb.h"

enum { SLOTS = 6, MOST_STEPS = 12, GRAPHS = 3 };

typedef enum {
    FILL,
    COPY,
    KERNEL,
    OPERATION,
    VIA_SCRATCH,
    NESTED,
    HOST_FUNCTION,
    STEP_KINDS
} step_kind;

typedef struct {
    step_kind kind;
    unsigned dst, src; /* two different slots */
    uint32_t a, b, flags;
} step;

/* The steps that a recording or an executable was made from. */
typedef struct {
    infinirtRecording_t recording;
    infinirtGraphExec_t exec;
    step steps[MOST_STEPS];
    unsigned step_count;
    unsigned freed_slots; /* a mask of those freed since */
} graph;

typedef struct {
    uint64_t random;
    infinirtKernel_t kernel;
    infinirtStream_t stream;
    bool is_non_blocking;
    void *slots[SLOTS];
    bool is_pooled[SLOTS];
    uint32_t *readback; /* pinned */
    graph graphs[GRAPHS];
    uint64_t host_calls; /* written only by host functions, so the stream alone orders it */
    struct {
        uint32_t slots[SLOTS][WORDS];
        uint64_t host_calls;
    } model;
} lane;

/* From 0 to `limit` - 1. */
static inline uint32_t pick(lane *self, uint32_t limit) {
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((self->random >> 32) * limit >> 32);
}

/* The recording that every lane's NESTED steps replay, from inside an operation or directly.
 * There are no such steps while it is closed. */
void shared_recording_open(infinirtKernel_t kernel);
void shared_recording_close(void);

step step_pick(lane *self);
void step_launch(lane *self, const step *what, infinirtStream_t stream);
/* Declared uses of slot `from` go to slot `to`, as under a binding. */
void step_model(lane *self, const step *what, unsigned from, unsigned to);

/* Leaves the object for any thread to destroy, and destroys the one that was left before it. */
typedef enum { STREAM, EVENT, RECORDING, GRAPH, EXEC, OBJECT_KINDS } object_kind;
void discard(object_kind kind, void *object);

/* Orders later work on `later` after the work now on `earlier`. */
void order_streams(lane *self, infinirtStream_t earlier, infinirtStream_t later);

void graph_record(lane *self);
void graph_capture(lane *self);
void graph_prepare(lane *self);
void graph_run(lane *self);
void graph_drop(graph *which);

lane *lane_open(uint64_t seed, infinirtKernel_t kernel);
/* Does one random thing. */
void lane_act(lane *self);
/* Keeps two steps in flight, and waits only for events. */
void lane_run_pipeline(lane *self, unsigned steps);
/* Waits for its work, and compares the results with the model. */
void lane_check(lane *self);
void lane_close(lane *self);

/* neighbour.c: another library on the simulated driver, which keeps capturing its own stream. */
void neighbour_start(void);
void neighbour_stop(void);
/* Runs `fn`, which would break its capture, if it is between two. */
void neighbour_permitting(void (*fn)(lane *self), lane *self);

#endif
