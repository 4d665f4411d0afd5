/* A process may hold several copies of the core (wheels rename it), which all load this one file.
 * A slot is not told which of them is calling, so a failure goes to each. */
#include "host.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct known_host {
    const infinirtHost_t *host;
    struct known_host *next;
} known_host;

static _Atomic(known_host *) hosts; /* the newest first */

__attribute__((format(printf, 2, 3))) static infiniStatus_t fail_all(infiniStatus_t status,
                                                                     const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const known_host *known = hosts; known; known = known->next) {
        known->host->fail(status, "%s", text);
    }
    return status;
}

static infinirtHost_t all_hosts = {sizeof all_hosts, INFINIRT_PLUGIN_ABI, fail_all, NULL};
const infinirtHost_t *plugin_host = &all_hosts;

infiniStatus_t plugin_start_once(plugin_starter start, const infinirtHost_t *host,
                                 const infinirtPlugin_t **plugin) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const infinirtPlugin_t *started;
    known_host *known = malloc(sizeof *known);
    if (!known) {
        return host->fail(INFINI_STATUS_OUT_OF_MEMORY, "out of host memory");
    }
    pthread_mutex_lock(&lock);
    *known = (known_host){host, hosts};
    hosts = known;
    infiniStatus_t status = PLUGIN_OK;
    if (started) {
        host->note("the vendor's library: opened by another copy of libinfinirt");
    } else {
        all_hosts.note = host->note;
        status = start(&started);
    }
    *plugin = started;
    pthread_mutex_unlock(&lock);
    return status;
}
