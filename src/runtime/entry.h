/* What every public call does on the way in and out. */
#ifndef RT_ENTRY_H
#define RT_ENTRY_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/thread.h"

/* True once the library is initialised, unless it is tracing. */
extern atomic_bool rt_entry_is_plain RT_HIDDEN;

RT_COLD infiniStatus_t rt_entry_begin(const char *call, uint64_t *started);
RT_COLD infiniStatus_t rt_entry_end(const char *call, infiniStatus_t status, uint64_t started);

/* The whole body of a public function: returns the status of `expression`. */
#define RT_ENTRY(expression) RT_ENTRY_AS(__func__, expression)
/* The same in a function that the public one named `call` hands over to. */
#define RT_ENTRY_AS(call, expression)                                                              \
    do {                                                                                           \
        uint64_t started_ = 0;                                                                     \
        infiniStatus_t status_ = RT_OK;                                                            \
        if (RT_UNLIKELY(!atomic_load_explicit(&rt_entry_is_plain, memory_order_acquire) ||         \
                        rt_thread.in_callback || rt_thread.is_exiting)) {                          \
            uint64_t traced_ = 0;                                                                  \
            status_ = rt_entry_begin(call, &traced_);                                              \
            started_ = traced_;                                                                    \
        }                                                                                          \
        if (RT_LIKELY(status_ == RT_OK)) {                                                         \
            status_ = (expression);                                                                \
        }                                                                                          \
        return RT_UNLIKELY(status_ != RT_OK || started_ || rt_thread.is_exiting)                   \
                   ? rt_entry_end(call, status_, started_)                                         \
                   : RT_OK;                                                                        \
    } while (0)

#endif
