/* The sink that records a stream for the bridge. */
#ifndef RT_RECORDER_H
#define RT_RECORDER_H

#include "graph/plan/program.h"

/* Ends the stream's recording, whatever comes of it, and gives the caller the program. */
infiniStatus_t rt_recorder_end(infinirtStream_t stream, rt_program **program);

#endif
