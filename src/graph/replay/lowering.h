/* Captures a range of a variant's operations as one native graph, with a stream for each lane. */
#ifndef RT_LOWERING_H
#define RT_LOWERING_H

#include "graph/record/capture.h"
#include "graph/replay/variant.h"

/* The streams and events that one prepare captures with. */
typedef struct {
    rt_stream *streams[RT_GPU_LANES]; /* the caller's stands in for any that could not be made */
    RT_ARRAY(rt_event *) events;
    size_t events_used;
} rt_lowering;

void rt_lowering_begin(rt_lowering *lowering, rt_stream *stream, const rt_program *program);
void rt_lowering_end(rt_lowering *lowering);

enum { RT_BLAME_UNKNOWN = -1, RT_BLAME_VENDOR = -2 };

/* After a failure `*blame` is the operation at fault, or one of the above. */
infiniStatus_t rt_lower(rt_lowering *lowering, const rt_variant *variant, uint32_t first,
                        uint32_t end, rt_captured *result, long *blame);

#endif
