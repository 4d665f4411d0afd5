/* This thread's failure message. The place that finds a failure states the cause; callers on the
 * way out put their context before it. */
#ifndef RT_ERROR_H
#define RT_ERROR_H

#include <stdarg.h>

#include <infini/rt/types.h>

#include "base/thread.h"

#define RT_OK INFINI_STATUS_SUCCESS

enum { RT_ERROR_CAPACITY = 2048 };

/* Replaces the message. The arguments may include rt_error_text(). */
RT_COLD void rt_error_set(const char *format, ...) RT_PRINTF(1);
RT_COLD void rt_error_vset(const char *format, va_list arguments);
const char *rt_error_text(void);
/* Rises with each rt_error_set on this thread. */
static inline unsigned rt_error_serial(void) { return rt_thread.error_serial; }
/* Names the device in the message of the public call that is failing. `name` must be immortal. */
RT_COLD void rt_error_blame(const char *name);
/* Puts the public call's name, and the blamed device or else `device_name`, before the message. */
RT_COLD void rt_error_finish(const char *call, const char *device_name);

/* Macros, so that static analysis sees which status comes back. */
#define rt_fail(status, ...) (rt_error_set(__VA_ARGS__), (status))
#define rt_fail_no_memory() rt_fail(INFINI_STATUS_OUT_OF_MEMORY, "out of host memory")

#define RT_TRY(expression)                                                                         \
    do {                                                                                           \
        infiniStatus_t try_status_ = (expression);                                                 \
        if (RT_UNLIKELY(try_status_ != RT_OK)) {                                                   \
            return try_status_;                                                                    \
        }                                                                                          \
    } while (0)

#define RT_REQUIRE(condition, status, ...)                                                         \
    do {                                                                                           \
        if (RT_UNLIKELY(!(condition))) {                                                           \
            return rt_fail(status, __VA_ARGS__);                                                   \
        }                                                                                          \
    } while (0)

#define RT_REQUIRE_POINTER(name) RT_REQUIRE(name, INFINI_STATUS_NULL_POINTER, "`" #name "` is NULL")
#define RT_REQUIRE_FLAGS(flags, known)                                                             \
    RT_REQUIRE(!((flags) & ~(uint32_t)(known)), INFINI_STATUS_BAD_PARAM, "unknown flags 0x%x",     \
               (unsigned)((flags) & ~(uint32_t)(known)))

/* Keeps the message across clean-up that may fail in turn. */
typedef struct rt_error {
    char text[RT_ERROR_CAPACITY];
    const char *blamed;
} rt_saved_error;

void rt_error_save(rt_saved_error *saved);
void rt_error_restore(const rt_saved_error *saved);

/* Copies `value`, of `size` bytes, to a caller's struct that starts with `struct_size`. */
infiniStatus_t rt_fill_sized(void *out, const void *value, size_t size);

#endif
