/* Captures a range of a program's operations as one native graph, with a stream for each lane. */
#ifndef RT_LOWERING_H
#define RT_LOWERING_H

#include "graph/record/capture.h"
#include "graph/replay/run.h"

/* The streams and events that one executable is captured with. */
typedef struct {
    rt_capture *capture;
    rt_run run;
    rt_executable *native;
    rt_stream *streams[RT_GPU_LANES]; /* the caller's stands in for any that could not be made */
    RT_ARRAY(rt_event *) events;
    size_t events_used;
} rt_lowering;

void rt_lowering_begin(rt_lowering *lowering, rt_capture *capture, rt_executable *native,
                       void *const *pointers);
void rt_lowering_end(rt_lowering *lowering);

enum { RT_BLAME_UNKNOWN = -1, RT_BLAME_VENDOR = -2 };

/* Also sets the operations' parts, if the executable has any. After a failure `*blame` is the
 * operation at fault, or one of the above. */
infiniStatus_t rt_lower(rt_lowering *lowering, uint32_t first, uint32_t end, void **graph,
                        long *blame);
/* Undoes that, and keeps the failure message. */
void rt_lowering_drop(rt_lowering *lowering, uint32_t first, uint32_t end, void *graph);

#endif
