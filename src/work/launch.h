/* Running an operation now, on any kind of stream. */
#ifndef RT_LAUNCH_H
#define RT_LAUNCH_H

#include "runtime/stream.h"

/* A longer name is cut, where it is copied. */
enum { RT_MAX_NAME_LENGTH = 255 };

static inline infiniStatus_t rt_require_args(const void *args, size_t size) {
    RT_REQUIRE(args || !size, INFINI_STATUS_NULL_POINTER, "`args` is NULL");
    RT_REQUIRE(size <= INFINIRT_MAX_ARGS_BYTES, INFINI_STATUS_BAD_PARAM,
               "%zu bytes of arguments; the limit is %d", size, INFINIRT_MAX_ARGS_BYTES);
    return RT_OK;
}

/* Sets the message for an operation that returned `status`. `serial` is rt_error_serial() from
 * before it ran, which shows whether a call that it made has left the cause. */
RT_COLD infiniStatus_t rt_op_failed(const char *name, infiniStatus_t status, unsigned serial);

/* Calls `run` with tracing, and names the operation in a failure. */
infiniStatus_t rt_op_call(const infinirtOp_t *op, void *const *buffers, const void *args,
                          const rt_running *on);

/* Where an operation runs. On the CPU, rt_thread.running points at this meanwhile. */
static inline rt_running rt_running_on(rt_stream *stream) {
    return (rt_running){stream == &rt_inner_stream ? rt_thread.running->stream : stream,
                        rt_stream_handle(stream), stream->native || rt_inside_queued_work()};
}

/* The status of `expression`, evaluated with the CPU current. Queued work may run on a thread that
 * is waiting for it, whose device it must neither see nor change. */
#define RT_AS_WORKER(expression)                                                                   \
    __extension__({                                                                                \
        rt_device *current_ = rt_thread.device;                                                    \
        rt_thread.device = NULL;                                                                   \
        infiniStatus_t worked_ = (expression);                                                     \
        rt_thread.device = current_;                                                               \
        worked_;                                                                                   \
    })

/* Runs the work past any sink, and sees to its `release`. */
infiniStatus_t rt_work_run(rt_stream *stream, const rt_work *work);

RT_COLD infiniStatus_t rt_fail_uncapturable(const rt_work *work);

#endif
