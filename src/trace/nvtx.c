/* The client's side of NVTX 3's injection protocol: the profiler's library is handed tables of
 * function slots, and fills those that it wants called. Spoken here so that building needs no SDK.
 */
#include "trace/nvtx.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/log.h"

enum { NVTX_VERSION = 3, EXPORT_CALLBACKS = 1, EXPORT_VERSION = 3 };
enum { MODULE_CORE = 1, MODULE_COUNT = 7, MOST_SLOTS = 16, SLOT_PUSH_ASCII = 9, SLOT_POP = 11 };

typedef void (*any_function)(void);
typedef int (*injection_entry)(const void *(*get_export)(uint32_t id));

/* Profilers expect every module: core, CUDA, OpenCL, CUDA runtime, domains and synchronisation. */
static const unsigned slot_counts[MODULE_COUNT] = {0, 16, 9, 15, 7, 16, 7};
static any_function slots[MODULE_COUNT][MOST_SLOTS];
static any_function *tables[MODULE_COUNT][MOST_SLOTS + 1];

static int get_module_table(int module, any_function ***table, unsigned *size) {
    if (module < MODULE_CORE || module >= MODULE_COUNT) {
        return 0;
    }
    for (unsigned slot = 1; slot < slot_counts[module]; slot++) {
        tables[module][slot] = &slots[module][slot];
    }
    if (table) {
        *table = tables[module];
    }
    if (size) {
        *size = slot_counts[module];
    }
    return 1;
}

static void ignore_version(uint32_t version) { (void)version; }

static const void *get_export(uint32_t id) {
    static const struct {
        size_t struct_size;
        int (*get_module_table)(int, any_function ***, unsigned *);
    } callbacks = {sizeof callbacks, get_module_table};
    static const struct {
        size_t struct_size;
        uint32_t version, reserved;
        void (*set_profiler_version)(uint32_t);
    } version = {sizeof version, NVTX_VERSION, 0, ignore_version};

    if (id == EXPORT_CALLBACKS) {
        return &callbacks;
    }
    return id == EXPORT_VERSION ? &version : NULL;
}

static injection_entry find_profiler(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    if (!path || !*path) {
        void *preloaded = dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject");
        dlerror(); /* its absence is no error of the host's */
        return (injection_entry)preloaded;
    }
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void *entry = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (!entry) {
        rt_log(INFINIRT_LOG_WARNING, "no NVTX ranges: NVTX_INJECTION64_PATH: %s", dlerror());
    }
    return (injection_entry)entry;
}

rt_nvtx_ranges rt_nvtx_attach(void) {
    injection_entry inject = find_profiler();
    const any_function *core = slots[MODULE_CORE];
    if (!inject || !inject(get_export) || !core[SLOT_PUSH_ASCII] || !core[SLOT_POP]) {
        return (rt_nvtx_ranges){0};
    }
    return (rt_nvtx_ranges){(int (*)(const char *))core[SLOT_PUSH_ASCII],
                            (int (*)(void))core[SLOT_POP]};
}
