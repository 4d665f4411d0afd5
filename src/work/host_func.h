/* A vendor cannot be told that a host function threw. The message waits in the stream, or for a
 * graph's host function in the device, until a synchronisation takes it. */
#ifndef RT_HOST_FUNC_H
#define RT_HOST_FUNC_H

#include "runtime/stream.h"

/* Takes a failure of this stream's or, with NULL, of any of the device's streams. */
RT_COLD infiniStatus_t rt_host_func_take_failure(rt_device *device, rt_stream *stream);

static inline infiniStatus_t rt_host_func_report(rt_stream *stream) {
    return RT_UNLIKELY(stream->host_func_failure || stream->device->host_func_failure)
               ? rt_host_func_take_failure(stream->device, stream)
               : RT_OK;
}

#endif
