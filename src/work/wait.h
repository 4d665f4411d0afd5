/* Waiting for work without disturbing a vendor's capture. */
#ifndef RT_WAIT_H
#define RT_WAIT_H

#include "memory/allocation.h"
#include "runtime/event.h"

/* Records the fence on a stream of ours that another thread may be using. False if that failed, or
 * if the stream is capturing and the record would not be a real one. */
bool rt_fence_unless_capturing(rt_event *fence, rt_stream *stream);

/* Waits for a stream that is not capturing. */
infiniStatus_t rt_wait_for_stream(rt_stream *stream);

/* A vendor's stream is about to begin or join a capture. Its earlier work, and the default
 * stream's, then cannot be waited for but through a fence that is recorded now. */
infiniStatus_t rt_fence_before_capture(rt_stream *stream);

/* Waits for the work of the default stream and our blocking streams. */
infiniStatus_t rt_wait_for_blocking_streams(rt_device *device);

/* Before the host itself uses a GPU's pinned memory, which that GPU may be copying. */
static inline infiniStatus_t rt_wait_for_pinned_users(const rt_allocation_view *view) {
    bool shared = view->kind == RT_ALLOCATION_HOST && !rt_is_cpu(view->device);
    return shared ? rt_wait_for_blocking_streams(view->device) : RT_OK;
}

/* A non-blocking stream that no user has, and so none captures. Threads share it. */
infiniStatus_t rt_private_stream(rt_device *device, rt_stream **stream);

#endif
