#ifndef RT_LOG_H
#define RT_LOG_H

#include <infini/rt/diagnostics.h>

#include "base/compiler.h"

/* Silent unless the user asked for this level. Call it with no global mutex held. */
void rt_log(infinirtLogLevel_t level, const char *format, ...) RT_PRINTF(2);
void rt_log_configure(infinirtLogLevel_t level, infinirtLogFn_t fn, void *user);

#endif
