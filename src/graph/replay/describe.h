/* A recording as it stands at one moment, for the calls that describe it. */
#ifndef RT_DESCRIBE_H
#define RT_DESCRIBE_H

#include "graph/replay/recording.h"

typedef struct {
    rt_instance *instance;
    const rt_program *program;
    rt_executable *native;        /* of a plain replay, or NULL */
    const _Atomic float *times;   /* or NULL */
    infinirtRecordingInfo_t info; /* without the two figures that take a search */
} rt_description;

void rt_describe(rt_recording *recording, rt_description *description);
void rt_description_end(const rt_description *description);

/* Until it is prepared, a recording is one segment that the host replays. */
static inline rt_segment rt_described_segment(const rt_description *description, size_t index) {
    return description->native ? description->native->segments.items[index]
                               : (rt_segment){.end = (uint32_t)description->program->ops.count};
}

#endif
