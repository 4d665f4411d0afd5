/* Error texts, logging, and what the library says about itself. */
#ifndef INFINI_RT_DIAGNOSTICS_H
#define INFINI_RT_DIAGNOSTICS_H

#include "types.h"

/* This thread's last failure: the call, the device and the cause. Never NULL; valid until the
 * thread's next failure. */
INFINIRT_API const char *infinirtGetLastErrorMessage(void);
/* Lets an operation state why it is about to fail. The text is copied. */
INFINIRT_API void infinirtSetLastErrorMessage(const char *message);
/* Such as "INFINI_STATUS_BAD_PARAM". Never NULL. */
INFINIRT_API const char *infinirtGetStatusName(infiniStatus_t status);
/* Such as "0.2.0". */
INFINIRT_API const char *infinirtGetVersion(void);

typedef struct {
    const char *name, *help;
} infinirtVariable_t;

/* The environment variables that the library reads, from index 0; NULL past the last. */
INFINIRT_API const infinirtVariable_t *infinirtGetVariable(size_t index);

typedef enum {
    INFINIRT_LOG_OFF = 0,
    INFINIRT_LOG_ERROR = 1,
    INFINIRT_LOG_WARNING = 2,
    INFINIRT_LOG_INFO = 3,
    INFINIRT_LOG_DEBUG = 4
} infinirtLogLevel_t;

/* Called from any thread. It may not call this library. */
typedef void (*infinirtLogFn_t)(infinirtLogLevel_t level, const char *message, void *user);

/* Sends messages up to `level` to `fn`, or to stderr if `fn` is NULL. Overrides INFINI_RT_LOG.
 * Returns once calls of the previous callback have ended. */
INFINIRT_API infiniStatus_t infinirtSetLog(infinirtLogLevel_t level, infinirtLogFn_t fn,
                                           void *user);

#endif
