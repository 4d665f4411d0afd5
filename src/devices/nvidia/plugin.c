/* The driver, its errors and its devices. */
#include <stdatomic.h>
#include <stdlib.h>

#include "common/vendors.h"
#include "nvidia.h"

enum {
    HOPPER = 9, /* the compute capability that brought clusters and dependent launches */
    TESTED_CAPABILITIES = INFINIRT_CAP_GRAPH_PATCH | INFINIRT_CAP_GRAPH_LOOPS,
};

struct driver api;
_Atomic(nvidia_device *) nvidia_open_devices;
static CUresult init_result;
static infinirtPlugin_t table;

infiniStatus_t nvidia_failure(const char *call, CUresult code, const char *detail) {
    const char *name = NULL, *text = NULL;
    api.cuGetErrorName(code, &name);
    api.cuGetErrorString(code, &text);
    return plugin_fail(cuda_family_status(code), "%s: %s (%d, %s)%s%s", call,
                       name ? name : "unknown error", code, text ? text : "no description",
                       detail[0] ? ": " : "", detail);
}

infiniStatus_t vendor_failure(const char *call, int code) { return nvidia_failure(call, code, ""); }

static bool accept_driver(library *driver) {
    static const symbol symbols[] = {DRIVER_CALLS(SYMBOL_ENTRY)};
    /* A stub says what it is, whatever else it lacks. */
    if (symbol_bind(driver->handle, "", "cuInit", &api.cuInit)) {
        init_result = api.cuInit(0);
    }
    if (init_result == CUDA_ERROR_STUB_LIBRARY) {
        init_result = 0;
        return library_refuse(driver, "it is the toolkit's link stub, not a driver");
    }
    if (!symbols_bind(driver, "", symbols, COUNT_OF(symbols))) {
        return false;
    }
    if (!api.cuEventElapsedTime_v2) {
        symbol_bind(driver->handle, "", "cuEventElapsedTime", &api.cuEventElapsedTime_v2);
    }
    return true;
}

static void read_pci_address(CUdevice id, char *address, int size) {
    if (!api.cuDeviceGetPCIBusId || api.cuDeviceGetPCIBusId(address, size, id) != 0) {
        address[0] = '\0';
    }
}

static infiniStatus_t device_count(int *count) {
    TRY(vendor_check("cuInit", init_result));
    TRY(CALL(cuDeviceGetCount, count));
    if (*count == 0) {
        return PLUGIN_OK;
    }
    CUdevice id;
    char name[256], pci_address[32];
    TRY(CALL(cuDeviceGet, &id, 0));
    TRY(CALL(cuDeviceGetName, name, sizeof name, id));
    read_pci_address(id, pci_address, sizeof pci_address);
    return vendor_check_card("nvidia", name, pci_address);
}

int nvidia_attribute(CUdevice id, CUdevice_attribute which) {
    int value = 0;
    return api.cuDeviceGetAttribute(&value, which, id) == 0 ? value : 0;
}

static infiniStatus_t describe(int index, infinirtDeviceProperties_t *properties) {
    CUdevice id;
    TRY(CALL(cuDeviceGet, &id, index));
    TRY(CALL(cuDeviceGetName, properties->name, sizeof properties->name, id));
    TRY(CALL(cuDeviceTotalMem_v2, &properties->total_bytes, id));
    properties->processor_count = nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    properties->warp_size = nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    properties->max_threads_per_block =
        nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    properties->architecture_major =
        nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    properties->architecture_minor =
        nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    int shared = nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    int raised = nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    properties->max_shared_bytes = raised > shared ? raised : shared;

    properties->capabilities =
        INFINIRT_CAP_CAPTURE | INFINIRT_CAP_GRAPH_UPDATE | INFINIRT_CAP_HOST_FUNC |
        INFINIRT_CAP_MODULES | INFINIRT_CAP_EVENT_TIMING | INFINIRT_CAP_QUERY |
        INFINIRT_CAP_NON_BLOCKING | INFINIRT_CAP_SHARED_MEMORY | TESTED_CAPABILITIES;
    if (nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)) {
        properties->capabilities |= INFINIRT_CAP_STREAM_PRIORITY;
    }
    if (nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)) {
        properties->capabilities |= INFINIRT_CAP_HOST_REGISTER;
    }
    if (nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {
        properties->map_granularity = nvidia_map_granularity(id);
        properties->capabilities |= properties->map_granularity ? INFINIRT_CAP_VIRTUAL_MEMORY : 0;
    }
    return PLUGIN_OK;
}

/* Nothing here can fail the opening. Returns the tested capabilities that work. */
static uint64_t finish_opening(nvidia_device *device) {
    nvidia_load_own_kernels(device);
    uint64_t passed = nvidia_test_graphs(&table, device);
    while (!atomic_compare_exchange_weak(&nvidia_open_devices, &device->next, device)) {
    }
    nvidia_meet_peers(device);
    return passed;
}

static infiniStatus_t start(nvidia_device *device, int index,
                            infinirtDeviceProperties_t *properties) {
    TRY(CALL(cuDeviceGet, &device->id, index));
    device->max_pitch = nvidia_attribute(device->id, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    device->mapped_memory = nvidia_mapped_memory(device->id);
    device->max_shared_bytes = properties->max_shared_bytes;
    /* cuFuncGetParamInfo marks CUDA 12.4; before 12.3 a dependent launch cannot be captured. */
    device->overlaps_launches =
        api.cuLaunchKernelEx && api.cuFuncGetParamInfo && properties->architecture_major >= HOPPER;
    device->has_clusters = properties->architecture_major >= HOPPER;
    read_pci_address(device->id, device->pci_address, sizeof device->pci_address);
    TRY(CALL_RELAXED(cuDevicePrimaryCtxRetain, &device->context, device->id));

    uintptr_t previous;
    TRY(nvidia_enter(device, &previous));
    infiniStatus_t status = CALL(cuCtxGetStreamPriorityRange, &properties->least_priority,
                                 &properties->greatest_priority);
    if (status == PLUGIN_OK) {
        uint64_t passed = RELAXED(finish_opening(device));
        properties->capabilities &= ~(uint64_t)TESTED_CAPABILITIES | passed;
    }
    if (previous != INFINIRT_ALREADY_CURRENT) {
        nvidia_leave(device, previous);
    }
    return status;
}

static infiniStatus_t open_device(int index, infinirtDeviceProperties_t *properties, void **out) {
    nvidia_device *device = calloc(1, sizeof *device);
    if (!device) {
        return plugin_out_of_memory();
    }
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->mappings_lock, NULL);
    infiniStatus_t status = start(device, index, properties);
    if (status != PLUGIN_OK) {
        free(device);
        return status;
    }
    *out = device;
    return PLUGIN_OK;
}

/* A CUdevice is the device's index, as the CUDA runtime and NCCL also assume. */
static int current_device(void) {
    CUdevice id;
    return api.cuCtxGetDevice(&id) == 0 ? id : 0;
}

static infiniStatus_t synchronize(void *device UNUSED) { return CALL_RELAXED(cuCtxSynchronize); }

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    table = (infinirtPlugin_t){
        .struct_size = sizeof table,
        .abi = INFINIRT_PLUGIN_ABI,
        .device_count = device_count,
        .describe = describe,
        .open = open_device,
        .enter = nvidia_enter,
        .leave = nvidia_leave,
        .synchronize = synchronize,
        .current_device = current_device,
        .utilization = nvidia_utilization,
        .rules = INFINIRT_RULE_CAPTURES_PER_DEVICE | INFINIRT_RULE_DESTROYS_RUNNING_GRAPHS,
        .drain = nvidia_drain,
    };
    library driver;
    TRY(vendor_open("nvidia", NULL, accept_driver, &driver));
    nvidia_add_streams(&table);
    nvidia_add_memory(&table);
    nvidia_add_mappings(&table);
    nvidia_add_copies(&table);
    nvidia_add_kernels(&table);
    nvidia_add_graphs(&table);
    nvidia_add_executables(&table);
    nvidia_add_patches(&table);
    nvidia_add_loops(&table);
    *plugin = &table;
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
