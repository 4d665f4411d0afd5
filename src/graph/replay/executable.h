/* What a replay on a vendor's device launches: a program divided into segments, each either a
 * native graph or operations that the host calls. A recording that has not been prepared has one
 * host segment, and a captured graph has one native segment. */
#ifndef RT_EXECUTABLE_H
#define RT_EXECUTABLE_H

#include "graph/replay/arena.h"
#include "graph/replay/bindings.h"

typedef struct {
    uint32_t first, end;
    void *exec;  /* NULL if they are replayed from the host */
    void *graph; /* kept only where a patch or a loop may need it */
} rt_segment;

/* An operation's work in a native segment. */
typedef struct {
    void *part;              /* the plugin's; NULL if it cannot be patched */
    rt_resources *resources; /* what its latest patch holds, shared with others of its lane */
    bool has_failed;         /* as a part, so it is captured without one */
} rt_patchable;

/* Whoever holds the recording's turn may change what follows `resources`. */
typedef struct rt_executable {
    rt_object object;
    rt_device *device;
    rt_program *program;
    rt_arena_block *block;
    char *temp_base;
    RT_ARRAY(rt_segment) segments;
    const char **host_reasons; /* for each operation; NULL in a native segment */
    bool is_complete;          /* another prepare would make it no more native */
    rt_resources *resources;   /* what `run` freed under capture, and those reasons */

    /* What the native segments hold now. `parts` is NULL unless they may be patched. */
    rt_patchable *parts;
    rt_binding_set *bound;
    char *values;
    bool was_patched;
    atomic_size_t patch_bytes; /* that the parts' resources hold */

    size_t spares_tried; /* if it only holds executables for a prepare to update */

    void *loop;
    bool cannot_loop;
    uint32_t flag_reads; /* by the host, since the latest patch */

    rt_event *fence;   /* after its latest replay */
    rt_event *earlier; /* until then, after the launches of executables that it took over */
    /* A captured graph is launched on this stream, if any, with no fence. */
    _Atomic(rt_stream *) home;
    rt_deferred ending;
} rt_executable;

/* Retains the program and the block, either of which may be NULL. NULL if memory ran out. Once it
 * is released, the vendor's objects go as soon as the vendor allows, and the rest after its
 * launches. */
rt_executable *rt_executable_create(rt_device *device, rt_program *program, rt_arena_block *block);

static inline size_t rt_most_executables(const rt_device *device) {
    return device->ops.most_executables ? device->ops.most_executables : 16384;
}

/* There is room for it. */
void rt_executable_add(rt_executable *executable, rt_segment segment);
/* Takes a segment's native executable out of it. */
void *rt_executable_take_exec(rt_executable *executable, size_t segment);
void rt_executable_drop_parts(rt_executable *executable, uint32_t first, uint32_t end);

/* The one graph that holds all its work, if the device has loops; otherwise NULL. */
static inline void *rt_executable_loop_body(const rt_executable *executable) {
    return executable->segments.count == 1 && executable->device->ops.loop_create
               ? executable->segments.items[0].graph
               : NULL;
}

/* The index of the segment that holds the operation. */
size_t rt_executable_segment_of(const rt_executable *executable, size_t op);

#endif
