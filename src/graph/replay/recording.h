/* A recording is a program that can be replaced, and the order of its replays. */
#ifndef RT_RECORDING_H
#define RT_RECORDING_H

#include "graph/replay/executable.h"

enum { RT_SET_BUCKET_BITS = 6 };

/* One program of a recording, with what replays of it keep. A replay that is under way retains it.
 */
typedef struct {
    rt_object object;
    rt_program *program;
    rt_arena *arena; /* NULL if it has no temporaries */
    rt_binding_set *plain;

    /* Under the recording's lock. */
    rt_address_index *index;
    RT_ARRAY(rt_binding_set *) sets; /* that replays have used, or that were prepared */
    rt_binding_set **buckets;
    size_t next_to_age;
    uint64_t lookups;
    bool was_prepared, may_patch, has_warned;
    rt_executable
        *general; /* for sets with no native graphs of their own, where they may be patched */
    _Atomic float *times; /* from the latest timed replay */

    /* For whoever is running a replay or, on a vendor's device, submitting one. */
    rt_operands operands;
    rt_executable *host;
    uint8_t *changes_shape; /* for each operation: a patch was no use, so the host calls it */
} rt_instance;

/* A replay that waits in a CPU queue. */
typedef struct {
    uint64_t submitted_at;
    rt_point point;
} rt_queued_replay;

typedef struct {
    rt_object object;
    rt_device *device;
    rt_turn turn;
    rt_token running;                  /* on the CPU */
    RT_ARRAY(rt_queued_replay) queued; /* under the turn's lock */
    rt_executable *captured;           /* constant; NULL unless it is a vendor's captured graph */

    rt_spinlock lock; /* guards the rest */
    rt_instance *instance;
    rt_executable *spares; /* holds executables of replaced programs, for a prepare to update */
    uint64_t native_replays, patched_replays, host_replays, rebuilds;
} rt_recording;

/* Retains the program. A program with `has_arena` false is always given its temporaries. */
infiniStatus_t rt_recording_create(rt_program *program, bool has_arena, rt_recording **recording);

/* Ends the handle of a recording, or of a captured graph's executable. */
infiniStatus_t rt_recording_destroy(const void *handle, rt_handle_kind kind);

/* Refuses a call from one of the recording's own operations. */
infiniStatus_t rt_recording_require_outside(const rt_recording *recording);

/* One call's worth of replaying. */
typedef struct {
    const char *call;
    const infinirtBinding_t *bindings;
    size_t binding_count;
    const uint32_t *flag; /* NULL for a single pass */
    uint32_t max_passes;
    bool is_timed;
    /* The body of a recorded loop is given these by the outer replay, which has checked its memory.
     */
    bool is_loop_body;
    char *temp_base;
    void *const *values;

    /* Set by rt_recording_select, and ended by rt_request_end. */
    rt_recording *recording;
    rt_instance *instance;
    rt_binding_set *set;
} rt_request;

typedef enum { RT_FOR_REPLAY, RT_FOR_NESTING, RT_FOR_KEEPING } rt_selection;

/* Takes the recording's present program, checks the bindings, and refuses freed memory. */
infiniStatus_t rt_recording_select(rt_recording *recording, rt_request *request,
                                   rt_selection purpose);

static inline void rt_request_end(const rt_request *request) {
    if (request->set != request->instance->plain) {
        rt_release(request->set);
    }
    rt_release(request->instance);
}

/* The recording is locked. A set that fails is forgotten. */
infiniStatus_t rt_instance_require_live(rt_instance *instance, rt_binding_set *set);
/* Whether the set is still one of the instance's, so that it may be given native graphs. */
bool rt_instance_has_set(const rt_instance *instance, const rt_binding_set *set);

/* replay.c */
infiniStatus_t rt_replay(rt_recording *recording, rt_request *request, rt_stream *stream);

/* replay_cpu.c, replay_vendor.c and nest.c. The request has been selected. */
infiniStatus_t rt_replay_on_cpu(const rt_request *request, rt_stream *stream);
infiniStatus_t rt_replay_on_vendor(const rt_request *request, rt_stream *stream);
infiniStatus_t rt_launch_captured(rt_recording *recording, rt_stream *stream);
/* For a stream that has been entered, and is not running. */
infiniStatus_t rt_nest(const rt_request *request, rt_stream *stream);

/* nest.c: the arguments of the operation that stands for a recorded loop. */
typedef struct {
    rt_recording *body;
    rt_address_index *index;
    uint32_t max_passes;
} rt_loop_args;

/* NULL unless the operation is a loop. */
const rt_loop_args *rt_loop_of(const rt_op *op);
/* Calls `fn` with the request for the loop's body, when the operation gets these pointers. */
infiniStatus_t rt_with_loop_request(const rt_loop_args *loop, void *const *buffers,
                                    infiniStatus_t (*fn)(rt_recording *, rt_request *, void *),
                                    void *context);

/* segments.c: native graphs for the request's set. */
typedef struct {
    struct rt_capture *capture; /* an internal one, on the stream to use */
    const rt_operands *operands;
    rt_arena_block *block;
    uint32_t flags;         /* a prepare's */
    const uint8_t *on_host; /* marks operations to leave to the host; may be NULL */
    rt_executable *spares;  /* may be NULL */
} rt_build;

infiniStatus_t rt_build_native(const rt_request *request, const rt_build *build,
                               rt_executable **native);

/* patch.c: brings `*native`, a reference or NULL, up to date with the instance's operands. It may
 * replace it, with NULL if the host has to replay everything, and the reason is then the message.
 */
void rt_patch(const rt_request *request, rt_stream *stream, rt_executable **native, bool *patched);
/* Replaces a patched executable with one that can be a native loop's body. NULL if it cannot. */
rt_executable *rt_rebuild_for_loop(const rt_request *request, rt_stream *stream,
                                   rt_executable *patched);

#endif
