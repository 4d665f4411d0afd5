/* The sink that records a stream for the bridge. */
#ifndef RT_RECORDER_H
#define RT_RECORDER_H

#include "graph/plan/program.h"

/* Ends the stream's recording, whatever comes of it, and gives the caller the unsealed program. */
infiniStatus_t rt_recorder_end(infinirtStream_t stream, rt_program **program);

/* Refuses a stream on which no recording or capture can begin: a vendor's default stream, a running
 * operation's own, or one that is recording or capturing. The caller has entered it. */
infiniStatus_t rt_require_recordable(rt_stream *stream);

#endif
