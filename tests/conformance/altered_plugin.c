/* The plugin at ALTERED_BASE with the one change that ALTERED_BY names. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/host.h"

static infinirtPlugin_t base, table;

static infiniStatus_t describe_oddly(int index UNUSED, infinirtDeviceProperties_t *properties) {
    static const char name[] = "a \"b\" \\ \x1b[2J\t\xe5\x8d\xa1 \xff\xc0\xaf\xed\xa0\x80 \xe5\x8d";
    memcpy(properties->name, name, sizeof name);
    return PLUGIN_OK;
}

static infiniStatus_t refuse_to_open(int index UNUSED,
                                     infinirtDeviceProperties_t *properties UNUSED,
                                     void **device UNUSED) {
    return plugin_fail(INFINI_STATUS_DEVICE_NOT_INITIALIZED, "the card is unplugged");
}

static infiniStatus_t copy_too_little(void *device, void *dst, const void *src, size_t size,
                                      infinirtMemcpyKind_t kind) {
    return base.copy(device, dst, src, size == 255 ? size - 1 : size, kind);
}

static infiniStatus_t crash(void *device UNUSED, void *event UNUSED) {
    raise(SIGKILL);
    return PLUGIN_OK;
}

static infiniStatus_t hang(void *device UNUSED, void *object UNUSED) {
    for (;;) {
        pause();
    }
    return PLUGIN_OK;
}

static infiniStatus_t do_not_wait(void *device UNUSED, void *event UNUSED) { return PLUGIN_OK; }

static infiniStatus_t do_not_order(void *device UNUSED, void *stream UNUSED, void *event UNUSED) {
    return PLUGIN_OK;
}

static infiniStatus_t never_blocking(void *device, uint32_t flags UNUSED, int priority,
                                     void **stream) {
    return base.stream_create(device, INFINIRT_STREAM_NON_BLOCKING, priority, stream);
}

static infiniStatus_t elapsed_seconds(void *device, void *start, void *end, float *ms) {
    TRY(base.event_elapsed(device, start, end, ms));
    *ms /= 1000;
    return PLUGIN_OK;
}

static void exit_badly(void) { _exit(7); }

static bool altered_by(const char *name) {
    const char *change = getenv("ALTERED_BY");
    return change && strcmp(change, name) == 0;
}

#define ALTER(name, slot, replacement) table.slot = altered_by(name) ? (replacement) : table.slot

infiniStatus_t infinirtPluginInit(const infinirtHost_t *host, const infinirtPlugin_t **plugin) {
    plugin_host = host;
    const char *path = getenv("ALTERED_BASE");
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) {
        return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND, "ALTERED_BASE names no plugin");
    }
    __typeof__(infinirtPluginInit) *init;
    *(void **)&init = dlsym(library, "infinirtPluginInit");
    TRY(init(host, plugin));
    table = base = **plugin;
    *plugin = &table;

    ALTER("odd_name", describe, describe_oddly);
    ALTER("no_open", open, refuse_to_open);
    ALTER("short_copy", copy, copy_too_little);
    ALTER("crash", event_synchronize, crash);
    ALTER("hang", stream_synchronize, hang);
    ALTER("no_event_wait", event_synchronize, do_not_wait);
    ALTER("no_stream_wait", stream_wait_event, do_not_order);
    ALTER("never_blocking", stream_create, never_blocking);
    ALTER("seconds", event_elapsed, elapsed_seconds);
    if (altered_by("short_table")) { /* what follows it is not to be read */
        table.struct_size = offsetof(infinirtPlugin_t, copy_async);
        memset((char *)&table + table.struct_size, 0xa5, sizeof table - table.struct_size);
    }
    if (altered_by("bad_exit")) {
        atexit(exit_badly);
    }
    return altered_by("hang_at_start") ? hang(NULL, NULL) : PLUGIN_OK;
}
