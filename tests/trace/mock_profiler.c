/* Attaches as a profiler does, and writes the ranges down as "outer(inner())". */
#include <stdio.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

char mock_ranges[4096];

static int note(const char *name, char bracket) {
    size_t used = strlen(mock_ranges);
    return snprintf(mock_ranges + used, sizeof mock_ranges - used, "%s%c", name, bracket);
}

static int NVTX_API push(const char *name) { return note(name, '('); }

static int NVTX_API pop(void) { return note("", ')'); }

static void unexpected(void) { note("unexpected call", '!'); }

static int fill_module(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module,
                       unsigned wanted_size) {
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(module, &table, &size) || size != wanted_size ||
        table[0] || table[size]) {
        return 0;
    }
    for (unsigned slot = 1; slot < size; slot++) {
        *table[slot] = unexpected;
    }
    if (module == NVTX_CB_MODULE_CORE) {
        *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
        *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    }
    return 1;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export) {
    const NvtxExportTableCallbacks *callbacks = get_export(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *version = get_export(NVTX_ETID_VERSIONINFO);
    if (callbacks->struct_size != sizeof *callbacks || version->struct_size != sizeof *version ||
        version->version != NVTX_VERSION || get_export(NVTX_ETID_RESERVED0)) {
        return 0;
    }
    version->SetInjectionNvtxVersion(NVTX_VERSION);
    return fill_module(callbacks, NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_SIZE) &&
           fill_module(callbacks, NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_SIZE) &&
           fill_module(callbacks, NVTX_CB_MODULE_OPENCL, NVTX_CBID_OPENCL_SIZE) &&
           fill_module(callbacks, NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_SIZE) &&
           fill_module(callbacks, NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_SIZE) &&
           fill_module(callbacks, NVTX_CB_MODULE_SYNC, NVTX_CBID_SYNC_SIZE);
}

int InitializeInjectionNvtx2Preinject(NvtxGetExportTableFunc_t get_export) {
    return InitializeInjectionNvtx2(get_export);
}
