/* Error texts, logging, and what the library says about itself. */
#ifndef INFINI_RT_DIAGNOSTICS_H
#define INFINI_RT_DIAGNOSTICS_H

#include "types.h"

/* Describes this thread's last failure: the call, the device and the cause. The text is never NULL,
 * and is valid until the thread's next failure. A call that succeeds does not clear it. */
INFINIRT_API const char *infinirtGetLastErrorMessage(void);
/* An operation may call this just before it returns a failure. The text is copied, and becomes the
 * cause in the message of the call that reports the failure. */
INFINIRT_API void infinirtSetLastErrorMessage(const char *message);
/* Gives a name such as "INFINI_STATUS_BAD_PARAM". It is never NULL, even for an unknown status. */
INFINIRT_API const char *infinirtGetStatusName(infiniStatus_t status);
/* Gives the version of the library that is loaded, such as "0.2.0". */
INFINIRT_API const char *infinirtGetVersion(void);

typedef struct {
    const char *name, *help;
} infinirtVariable_t;

/* Describes one of the environment variables that the library reads. Indices count from 0, and the
 * result is NULL after the last. */
INFINIRT_API const infinirtVariable_t *infinirtGetVariable(size_t index);

typedef enum {
    INFINIRT_LOG_OFF = 0,
    INFINIRT_LOG_ERROR = 1,
    INFINIRT_LOG_WARNING = 2,
    INFINIRT_LOG_INFO = 3,
    INFINIRT_LOG_DEBUG = 4
} infinirtLogLevel_t;

/* Receives one message. It may be called on any thread, and must not call this library. */
typedef void (*infinirtLogFn_t)(infinirtLogLevel_t level, const char *message, void *user);

/* Sends messages of `level` and of more serious levels to `fn`, or to stderr if `fn` is NULL. It
 * overrides INFINI_RT_LOG. When it returns, the previous function is no longer being called. */
INFINIRT_API infiniStatus_t infinirtSetLog(infinirtLogLevel_t level, infinirtLogFn_t fn,
                                           void *user);

#endif
