/* The core's callbacks, and failures reported through them. */
#ifndef DEVICES_HOST_H
#define DEVICES_HOST_H

#include <infini/rt/plugin.h>

#define PLUGIN_LOCAL __attribute__((visibility("hidden")))
#define UNUSED __attribute__((unused))
#define PLUGIN_OK INFINI_STATUS_SUCCESS
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Opens the vendor's library, and sets `*plugin` if it succeeds. */
typedef infiniStatus_t (*plugin_starter)(const infinirtPlugin_t **plugin);

infiniStatus_t plugin_start_once(plugin_starter start, const infinirtHost_t *host,
                                 const infinirtPlugin_t **plugin);

/* Defines the plugin's one export. */
#define PLUGIN_ENTRY(start)                                                                        \
    infiniStatus_t infinirtPluginInit(const infinirtHost_t *host,                                  \
                                      const infinirtPlugin_t **plugin) {                           \
        return plugin_start_once(start, host, plugin);                                             \
    }

/* Its `note` works only while the starter runs. */
extern const infinirtHost_t *plugin_host PLUGIN_LOCAL;

/* Evaluates to `status` itself, so that the compiler knows that it is a failure. */
#define plugin_fail(status, ...) (plugin_host->fail(status, __VA_ARGS__), (status))
#define plugin_out_of_memory() plugin_fail(INFINI_STATUS_OUT_OF_MEMORY, "out of host memory")

/* Returns a failure to the caller. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        infiniStatus_t tried_ = (expression);                                                      \
        if (__builtin_expect(tried_ != PLUGIN_OK, 0)) {                                            \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

#endif
