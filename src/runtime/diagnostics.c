#include <infini/rt/diagnostics.h>

#include "base/log.h"
#include "runtime/entry.h"

const char *infinirtGetLastErrorMessage(void) { return rt_error_text(); }

void infinirtSetLastErrorMessage(const char *message) {
    rt_error_set("%s", message ? message : "");
}

const char *infinirtGetVersion(void) { return RT_VERSION; }

const char *infinirtGetStatusName(infiniStatus_t status) {
#define NAME(suffix)                                                                               \
    case INFINI_STATUS_##suffix:                                                                   \
        return "INFINI_STATUS_" #suffix
    switch ((int)status) {
        NAME(SUCCESS);
        NAME(INTERNAL_ERROR);
        NAME(NOT_IMPLEMENTED);
        NAME(BAD_PARAM);
        NAME(NULL_POINTER);
        NAME(DEVICE_TYPE_NOT_SUPPORTED);
        NAME(DEVICE_NOT_FOUND);
        NAME(DEVICE_NOT_INITIALIZED);
        NAME(DEVICE_ARCHITECTURE_NOT_SUPPORTED);
        NAME(BAD_TENSOR_DTYPE);
        NAME(BAD_TENSOR_SHAPE);
        NAME(BAD_TENSOR_STRIDES);
        NAME(INSUFFICIENT_WORKSPACE);
        NAME(OUT_OF_MEMORY);
        NAME(DEVICE_LOST);
        NAME(INVALID_STATE);
        NAME(STALE_MEMORY);
        NAME(CHECK_FAILED);
        NAME(NOT_READY);
    default:
        return "an unknown status";
    }
#undef NAME
}

static infiniStatus_t set_log(infinirtLogLevel_t level, infinirtLogFn_t fn, void *user) {
    RT_REQUIRE((unsigned)level <= INFINIRT_LOG_DEBUG, INFINI_STATUS_BAD_PARAM,
               "unknown log level %d", (int)level);
    rt_log_configure(level, fn, user);
    return RT_OK;
}

infiniStatus_t infinirtSetLog(infinirtLogLevel_t level, infinirtLogFn_t fn, void *user) {
    RT_ENTRY(set_log(level, fn, user));
}
