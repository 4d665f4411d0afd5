/* The graph bridge: record operations that declare their buffers, then replay them on any device.
 * A replay does what launching the recorded work again would do. Recording runs nothing. */
#ifndef INFINI_RT_BRIDGE_H
#define INFINI_RT_BRIDGE_H

#include "types.h"

typedef struct infinirtRecording *infinirtRecording_t;

enum {
    INFINIRT_ACCESS_READ = 1, /* these two may be or-ed */
    INFINIRT_ACCESS_WRITE = 2,
    /* A small range of host memory, such as a sequence length. Its bytes are copied when the
     * operation is launched or, if it was recorded, whenever a replay is submitted, and `run` gets
     * the copy, aligned to 16. It orders nothing. At most INFINIRT_MAX_ARGS_BYTES. */
    INFINIRT_ACCESS_VALUE = 4,
    /* Only a name, with a size of 0, such as a BLAS handle or a communicator. Recorded operations
     * that give the same name keep their order and never overlap. */
    INFINIRT_ACCESS_EXCLUSIVE = 8
};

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

enum {
    /* An operation that turns out not to be capturable is an error. */
    INFINIRT_PREPARE_STRICT = 1,
    /* A replay may call `run` again, under capture, for the capturable operations whose values or
     * bound addresses have changed, and put the result into the native graph in place. Where that
     * cannot be done it builds the graphs again, with those operations left to the host. The
     * prepare reads the values too. `run` may pass its copy of a value on to another operation. */
    INFINIRT_PREPARE_PATCH = 2
};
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
     * operation's work has ended: from a launch, a synchronisation, a stream's destruction, or a
     * call that begins, ends or destroys a recording or graph. Never from an allocation or a query,
     * or on a vendor's callback thread. */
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
 * GPU's default streams and, until the end, synchronising the stream and events on it. On the CPU's
 * NULL stream only this thread's calls are recorded, and this thread ends the recording. */
INFINIRT_API infiniStatus_t infinirtRecordBegin(infinirtStream_t stream);
/* While the stream records: the most bytes that this recording's temporaries may take, in place of
 * twice their peak in program order (or 1 MiB more than it). It lasts through updates. A lower
 * limit adds order, and the end fails with INFINI_STATUS_OUT_OF_MEMORY if it cannot be met. A
 * recorded loop counts as one temporary, of its body's `temp_bytes`. */
INFINIRT_API infiniStatus_t infinirtRecordSetTempLimit(infinirtStream_t stream, size_t bytes);
/* An abort, or any failed end, leaves the stream usable and nothing held. */
INFINIRT_API infiniStatus_t infinirtRecordEnd(infinirtStream_t stream,
                                              infinirtRecording_t *recording);
INFINIRT_API infiniStatus_t infinirtRecordAbort(infinirtStream_t stream);
/* In place of infinirtRecordEnd: replaces the recording's contents, and reuses whatever planning
 * still holds. The next prepare updates its
 * native executables in place where it can. Replays already queued are not affected. */
INFINIRT_API infiniStatus_t infinirtRecordUpdate(infinirtStream_t stream,
                                                 infinirtRecording_t recording);

/* Captures each run of capturable operations on `stream` as a native graph, for plain replays and
 * for up to 256 sets of bindings that infinirtReplayWith has seen. It executes nothing but may
 * call `run` more than once, so replay once first, on this thread and stream, to let operators
 * finish their lazy set-up. What cannot be captured is replayed from the host; under
 * INFINIRT_PREPARE_STRICT that is an error, on devices that have native graphs. Meanwhile other
 * threads' work for `stream` is refused and, if it is a blocking stream, their calls on the NULL
 * stream wait. The first prepare or replay allocates the temporaries, as infinirtMalloc would. */
INFINIRT_API infiniStatus_t infinirtRecordingPrepare(infinirtRecording_t recording, uint32_t flags,
                                                     infinirtStream_t stream);

/* On any stream of the recording's device. Replays that share a recording, or the temporaries of
 * one recording stream, run in the order submitted. A replay that would touch an allocation freed
 * through this library is refused with INFINI_STATUS_STALE_MEMORY before anything runs. The call
 * waits while another thread is submitting a replay that it must take turns with. One that an
 * operation makes never overlaps another of its recording, but may overtake those that are queued.
 *
 * On a stream that is recording, it becomes part of that recording, as it is now. Under a stream
 * capture it is captured, if all its operations can be and none has a value. Either way `recording`
 * may then be destroyed. Recordings nest at most 32 deep, and to at most 2^22 operations,
 * those of loops included, and 2^23 declared buffers. */
INFINIRT_API infiniStatus_t infinirtReplay(infinirtRecording_t recording, infinirtStream_t stream);

typedef struct {
    const void *recorded;
    size_t size;
    void *actual;
} infinirtBinding_t;

/* Maps recorded ranges to other memory for this one replay. It sees declared buffers, never
 * pointers inside `args`. Refused: a binding that cuts through a declared buffer, makes a written
 * buffer overlap another, or gives a copy or fill memory of another device or kind. */
INFINIRT_API infiniStatus_t infinirtReplayWith(infinirtRecording_t recording,
                                               const infinirtBinding_t *bindings,
                                               size_t binding_count, infinirtStream_t stream);

/* Prepares one set of bindings without a replay, and keeps its native graphs until the recording is
 * updated or destroyed, or their memory is freed. With INFINIRT_PREPARE_PATCH, once half of the
 * graphs that the device allows are in use, further sets share one that is patched. */
INFINIRT_API infiniStatus_t infinirtRecordingPrepareWith(infinirtRecording_t recording,
                                                         const infinirtBinding_t *bindings,
                                                         size_t binding_count, uint32_t flags,
                                                         infinirtStream_t stream);

/* Replays `body` while `*flag` is not 0, and at most `max_passes` times. The flag is in the
 * device's memory, and is read in stream order before each pass. Values are copied once. It can be
 * recorded, but not captured by a vendor. On a vendor's device the call waits to read the flag,
 * unless the device has INFINIRT_CAP_GRAPH_LOOPS and `body` was prepared as one native graph. After
 * a patch it waits for 64 passes, and then builds the graph again. */
INFINIRT_API infiniStatus_t infinirtReplayWhile(infinirtRecording_t body, const uint32_t *flag,
                                                uint32_t max_passes, infinirtStream_t stream);

/* One real replay, an operation at a time, that waits for the stream and gives each operation's
 * time on the device. `op_count` must be the recording's. Later DOT exports show these times. */
INFINIRT_API infiniStatus_t infinirtReplayTimed(infinirtRecording_t recording, float *ms,
                                                size_t op_count, infinirtStream_t stream);

typedef struct {
    size_t struct_size, op_count, segment_count, native_segment_count;
    size_t temp_bytes; /* exact, and known before anything is allocated */
    size_t held_bytes; /* those, and what was freed while it was recorded, prepared or patched */
    /* Since it was made: replays that launched native graphs as they were, that patched them first,
     * and that had none; and how often a replay built graphs again. */
    uint64_t native_replays, patched_replays, host_replays, rebuilds;
} infinirtRecordingInfo_t;

INFINIRT_API infiniStatus_t infinirtRecordingGetInfo(infinirtRecording_t recording,
                                                     infinirtRecordingInfo_t *info);

/* The strings live until the recording is prepared, updated or destroyed, or a replay builds its
 * graphs again. */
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
