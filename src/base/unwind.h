/* Stopping exceptions and pthread_exit where they leave users' code.
 *
 * Either becomes the failure of that callback, so the library lets go of whatever it holds by its
 * ordinary paths, and needs no unwinder of its own. An exception ends there. A thread's exit goes
 * on when the public call has ended, or when a worker has put its work down. */
#ifndef RT_UNWIND_H
#define RT_UNWIND_H

#include "base/error.h"

/* Put it right after a call of users' code, in a function that is never inlined and whose other
 * calls cannot unwind. Unwinding then makes that call return, with a meaningless value, with
 * rt_thread.caught set and with rt_error_serial() raised. */
#define RT_STOP_UNWINDING() __asm__ volatile(".cfi_personality 0x1b, rt_personality" ::: "memory")

/* Clears rt_thread.caught, and returns it as a failure of `culprit`, such as "a kernel". */
RT_COLD infiniStatus_t rt_take_caught(const char *culprit);

/* For a thread that `is_exiting`. */
_Noreturn void rt_resume_exit(void);

/* A host function or the log callback. Its calls to this library are refused. */
infiniStatus_t rt_call_host_func(void (*fn)(void *), void *user);

/* An operation's `release`. No call is there to fail, so what it throws is only logged. */
void rt_call_release(void (*release)(void *), void *args);

#endif
