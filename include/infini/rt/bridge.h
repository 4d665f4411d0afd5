/* The graph bridge: record operations that declare their buffers, then replay them on any device.
 * A replay does what launching the recorded work again would do. Recording runs nothing. */
#ifndef INFINI_RT_BRIDGE_H
#define INFINI_RT_BRIDGE_H

#include "types.h"

typedef struct infinirtRecording *infinirtRecording_t;

enum { INFINIRT_ACCESS_READ = 1, INFINIRT_ACCESS_WRITE = 2 }; /* may be or-ed */

/* Promises. An operation with neither is called on every replay, on the caller's stream, after all
 * earlier and before all later operations. */
enum {
    /* `run` only enqueues work, the same for the same arguments, on memory that outlives the
     * recording. A native graph may be replayed in its place. */
    INFINIRT_OP_CAPTURABLE = 1,
    /* It uses only its declared buffers and the stream that it is given: no shared BLAS handle,
     * workspace or communicator. It may run on another thread or stream, beside any operation whose
     * ranges don't conflict with its own (overlap, and one writes). */
    INFINIRT_OP_CONCURRENT = 2
};

enum { INFINIRT_PREPARE_STRICT = 1 };
enum { INFINIRT_MAX_BUFFERS = 4096 };

typedef struct {
    void *ptr;
    size_t size;
    uint32_t access;
} infinirtBuffer_t;

/* Gets one pointer for each declared buffer, and a copy of the arguments aligned to 16. On a GPU it
 * enqueues work on `stream`, whose device is the vendor's current one. On the CPU it is called in
 * stream order and may compute in place; what it launches on `stream` is done on return. */
typedef infiniStatus_t (*infinirtOpFn_t)(void *const *buffers, const void *args,
                                         infinirtStream_t stream);

typedef struct {
    const char *name;
    infinirtOpFn_t run;
    /* Optional. Once infinirtLaunchOp has succeeded it is called exactly once, after the
     * operation's work has ended, and never on a vendor's callback thread. */
    void (*release)(void *args);
    uint32_t flags;
} infinirtOp_t;

/* Runs the operation in stream order, or records it. The descriptor, its name, the buffer list and
 * `args` (at most INFINIRT_MAX_ARGS_BYTES) are copied. A vendor's stream capture takes only
 * capturable operations. */
INFINIRT_API infiniStatus_t infinirtLaunchOp(const infinirtOp_t *op,
                                             const infinirtBuffer_t *buffers, size_t buffer_count,
                                             const void *args, size_t args_size,
                                             infinirtStream_t stream);

/* From here this library's calls on `stream` are recorded; other work runs at once. Refused: a
 * GPU's default streams and, until the end, synchronising the stream, events on it and a replay on
 * it. */
INFINIRT_API infiniStatus_t infinirtRecordBegin(infinirtStream_t stream);
/* An abort, or any failed end, leaves the stream usable and nothing held. */
INFINIRT_API infiniStatus_t infinirtRecordEnd(infinirtStream_t stream,
                                              infinirtRecording_t *recording);
INFINIRT_API infiniStatus_t infinirtRecordAbort(infinirtStream_t stream);
/* In place of infinirtRecordEnd: replaces the recording's contents. The next prepare updates its
 * native executables in place where it can. Replays already queued are not affected. */
INFINIRT_API infiniStatus_t infinirtRecordUpdate(infinirtStream_t stream,
                                                 infinirtRecording_t recording);

/* Captures each run of capturable operations on `stream` as a native graph, for plain replays and
 * for the latest 8 sets of bindings that infinirtReplayWith has seen. It executes nothing but may
 * call `run` more than once, so replay once first, on this thread and stream, to let operators
 * finish their lazy set-up. What cannot be captured is replayed from the host; under
 * INFINIRT_PREPARE_STRICT that is an error, on devices that have native graphs. */
INFINIRT_API infiniStatus_t infinirtRecordingPrepare(infinirtRecording_t recording, uint32_t flags,
                                                     infinirtStream_t stream);

/* On any stream of the recording's device. Replays that share a recording, or the temporaries of
 * one recording stream, run in the order submitted. A replay that would touch an allocation freed
 * through this library is refused with INFINI_STATUS_STALE_MEMORY before anything runs. */
INFINIRT_API infiniStatus_t infinirtReplay(infinirtRecording_t recording, infinirtStream_t stream);

typedef struct {
    const void *recorded;
    size_t size;
    void *actual;
} infinirtBinding_t;

/* Maps recorded ranges to other memory for this one replay. It sees declared buffers, never
 * pointers inside `args`. Refused: a binding that cuts through a declared buffer, or makes ranges
 * overlap that did not. */
INFINIRT_API infiniStatus_t infinirtReplayWith(infinirtRecording_t recording,
                                               const infinirtBinding_t *bindings,
                                               size_t binding_count, infinirtStream_t stream);

/* `temp_bytes` is exact, and known before anything is allocated. */
typedef struct {
    size_t struct_size, op_count, segment_count, native_segment_count, temp_bytes;
} infinirtRecordingInfo_t;

INFINIRT_API infiniStatus_t infinirtRecordingGetInfo(infinirtRecording_t recording,
                                                     infinirtRecordingInfo_t *info);

/* The strings live until the recording is prepared, updated or destroyed. */
typedef struct {
    size_t struct_size;
    const char *name;
    size_t segment;
    const char *host_reason; /* why it is replayed from the host; NULL in a native segment */
} infinirtOpInfo_t;

INFINIRT_API infiniStatus_t infinirtRecordingGetOpInfo(infinirtRecording_t recording, size_t index,
                                                       infinirtOpInfo_t *info);

/* Writes operations, dependencies, segments and temporaries as Graphviz DOT, as snprintf would: at
 * most `capacity` bytes with the terminator, and `*length` is the whole text's length without it.
 */
INFINIRT_API infiniStatus_t infinirtRecordingExportDot(infinirtRecording_t recording, char *text,
                                                       size_t capacity, size_t *length);

/* Returns at once; pending replays still run. */
INFINIRT_API infiniStatus_t infinirtRecordingDestroy(infinirtRecording_t recording);

#endif
