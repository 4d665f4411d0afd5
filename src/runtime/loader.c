#include "runtime/loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/log.h"
#include "runtime/builtin_plugins.h"
#include "runtime/device_types.h"
#include "runtime/host.h"
#include "runtime/plugin_folders.h"

/* Not held across fork: vendors' libraries fork helpers while they start. */
static pthread_mutex_t loader_mutex = PTHREAD_MUTEX_INITIALIZER;
static char search_log[16384]; /* of the type being loaded */

RT_IN_FORKED_CHILD(reset_loader_mutex) { pthread_mutex_init(&loader_mutex, NULL); }

void rt_loader_lock(void) { pthread_mutex_lock(&loader_mutex); }

void rt_loader_unlock(void) { pthread_mutex_unlock(&loader_mutex); }

RT_PRINTF(1) static void note(const char *format, ...) {
    size_t used = strlen(search_log);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(search_log + used, sizeof search_log - used, format, arguments);
    va_end(arguments);
    used += strlen(search_log + used);
    snprintf(search_log + used, sizeof search_log - used, "\n");
}

RT_PRINTF(2) static infiniStatus_t plugin_fail(infiniStatus_t status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rt_error_vset(format, arguments);
    va_end(arguments);
    return status;
}

static const infinirtHost_t host = {sizeof host, INFINIRT_PLUGIN_ABI, plugin_fail, note};

static infiniStatus_t start_plugin(rt_plugin_init *init, rt_device_type *type) {
    const infinirtPlugin_t *table = NULL;
    rt_error_set("its infinirtPluginInit failed, and gave no reason");
    RT_TRY(init(&host, &table));
    return rt_plugin_table_copy(table, &type->ops);
}

/* A plugin is never closed, even a refused one: its vendor may have registered exit handlers. */
static infiniStatus_t open_plugin(const char *path, rt_device_type *type) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    RT_REQUIRE(library, INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "%s", dlerror());
    rt_plugin_init *init = NULL;
    *(void **)&init = dlsym(library, "infinirtPluginInit");
    RT_REQUIRE(init, INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "it has no infinirtPluginInit");
    return start_plugin(init, type);
}

/* A file that fails is not replaced by another installation's, nor by the built-in plugin: whoever
 * put it there must hear why. Only a root's lib64 still follows its lib. */
static infiniStatus_t search_for_plugin(rt_device_type *type) {
    infiniStatus_t status = rt_fail(INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "it has no plugin");
    bool has_file = false;
    for (size_t i = 0; i < (has_file ? RT_ROOT_FOLDERS : RT_PLUGIN_FOLDERS); i++) {
        char folder[PATH_MAX], path[PATH_MAX + RT_TYPE_NAME_CAPACITY + 4];
        if (!rt_plugin_folder(i, folder)) {
            continue;
        }
        snprintf(path, sizeof path, "%s/%s.so", folder, type->name);
        if (access(path, F_OK) != 0) {
            note("%s: %m", path);
            continue;
        }
        has_file = true;
        status = open_plugin(path, type);
        note("%s: %s", path, status == RT_OK ? "loaded" : rt_error_text());
        if (status == RT_OK || status == INFINI_STATUS_OUT_OF_MEMORY) {
            break;
        }
    }
    rt_plugin_init *built_in = has_file ? NULL : rt_builtin_plugin(type->name);
    if (built_in) {
        status = start_plugin(built_in, type);
        note("the built-in plugin: %s", status == RT_OK ? "loaded" : rt_error_text());
    }
    return status;
}

static infiniStatus_t count_devices(rt_device_type *type, int *count) {
    RT_TRY(rt_type_require_allowed(type));
    if (type->number == INFINI_DEVICE_CPU) {
        type->ops = *rt_host.plugin;
    } else {
        RT_TRY(search_for_plugin(type));
    }
    RT_TRY(type->ops.device_count(count));
    RT_REQUIRE(*count > 0, INFINI_STATUS_DEVICE_NOT_FOUND, "the vendor's library finds none");
    return RT_OK;
}

static infiniStatus_t load(rt_device_type *type) {
    RT_TRY(rt_type_check_allowed_names());
    rt_saved_error before;
    rt_error_save(&before);
    search_log[0] = '\0';
    int count = 0;
    type->status = count_devices(type, &count);
    if (type->status == INFINI_STATUS_OUT_OF_MEMORY) { /* it may pass, so it is not remembered */
        return type->status;
    }
    type->device_count = type->status == RT_OK ? count : 0;
    type->reason = strdup(type->status == RT_OK ? "" : rt_error_text());
    type->search_log = strdup(search_log);
    type->devices = calloc((size_t)type->device_count + 1, sizeof *type->devices);
    type->process = getpid();
    if (!type->reason || !type->search_log || !type->devices) {
        free(type->reason);
        free(type->search_log);
        free((void *)type->devices);
        return rt_fail_no_memory();
    }
    rt_error_restore(&before);
    atomic_store(&type->loaded, true);
    return RT_OK;
}

infiniStatus_t rt_type_load(infiniDevice_t number, rt_device_type **type) {
    RT_TRY(rt_type_find(number, type));
    if (atomic_load_explicit(&(*type)->loaded, memory_order_acquire)) {
        return RT_OK;
    }
    rt_loader_lock();
    infiniStatus_t status = atomic_load(&(*type)->loaded) ? RT_OK : load(*type);
    rt_loader_unlock();
    if (status == RT_OK && number != INFINI_DEVICE_CPU) {
        rt_log(INFINIRT_LOG_INFO, "%s: %d devices. %s", (*type)->name, (*type)->device_count,
               (*type)->reason);
    }
    return status;
}
