/* Which OpenCL devices the plugin offers, and opening one. */
#include <stdio.h>
#include <stdlib.h>

#include "common/vendors.h"
#include "opencl.h"

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 256, NAME_BYTES = 1024 };

static cl_device_id offered[MAX_DEVICES];
static int offered_count;

/* These give 0, or "", where the driver has no answer. */
static uint32_t ask_32(cl_device_id id, uint32_t question) {
    uint32_t answer = 0;
    return api.clGetDeviceInfo(id, question, sizeof answer, &answer, NULL) ? 0 : answer;
}

static uint64_t ask_64(cl_device_id id, uint32_t question) {
    uint64_t answer = 0;
    return api.clGetDeviceInfo(id, question, sizeof answer, &answer, NULL) ? 0 : answer;
}

static void ask_name(cl_device_id id, char name[NAME_BYTES]) {
    if (api.clGetDeviceInfo(id, CL_DEVICE_NAME, NAME_BYTES, name, NULL)) {
        *name = '\0';
    }
}

static bool accept_any(library *candidate UNUSED) { return true; }

/* The plugin that serves the card, which takes its vendor's own library. NULL if there is none. */
static const char *native_plugin(cl_device_id id) {
    if (ask_64(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) {
        return NULL;
    }
    uint32_t pci_vendor = ask_32(id, CL_DEVICE_VENDOR_ID);
    for (const vendor *maker = vendors; pci_vendor && maker->name; ++maker) {
        library found;
        if (maker->pci_vendor == pci_vendor &&
            vendor_open(maker->name, NULL, accept_any, &found) == PLUGIN_OK) {
            return maker->name;
        }
    }
    return NULL;
}

static void consider(cl_device_id id) {
    char name[NAME_BYTES];
    ask_name(id, name);
    if (!(ask_64(id, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) ||
        ask_32(id, CL_DEVICE_ADDRESS_BITS) != 8 * sizeof(void *)) {
        plugin_host->note("%s: left out, as it has no shared virtual memory", name);
        return;
    }
    const char *native = native_plugin(id);
    if (native) {
        plugin_host->note("%s: left to the %s plugin", name, native);
    } else if (offered_count < MAX_DEVICES) {
        plugin_host->note("%s: is opencl:%d", name, offered_count);
        offered[offered_count++] = id;
    }
}

static void consider_all(cl_platform_id platform, uint64_t types, uint64_t earlier_types) {
    cl_device_id ids[MAX_DEVICES];
    uint32_t count = 0;
    if (api.clGetDeviceIDs(platform, types, MAX_DEVICES, ids, &count) == 0) {
        for (uint32_t i = 0; i < count && i < MAX_DEVICES; ++i) {
            if (!(ask_64(ids[i], CL_DEVICE_TYPE) & earlier_types)) { /* a device may have several */
                consider(ids[i]);
            }
        }
    }
}

infiniStatus_t discover_devices(void) {
    /* Processors come last, so that opencl:0 is an accelerator wherever there is one. */
    static const uint64_t ranks[] = {CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR,
                                     CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    uint32_t platform_count = 0;
    int code = api.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (code != 0 || platform_count == 0) {
        return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND,
                           "the ICD loader finds no OpenCL driver (clGetPlatformIDs gave %d)",
                           code);
    }
    for (size_t rank = 0; rank < COUNT_OF(ranks); ++rank) {
        for (uint32_t i = 0; i < platform_count && i < MAX_PLATFORMS; ++i) {
            consider_all(platforms[i], ranks[rank], rank ? ranks[0] : 0);
        }
    }
    if (offered_count == 0) {
        return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND,
                           "no OpenCL device has shared virtual memory and no plugin of its own");
    }
    return PLUGIN_OK;
}

infiniStatus_t opencl_device_count(int *count) {
    *count = offered_count;
    return PLUGIN_OK;
}

infiniStatus_t opencl_describe(int index, infinirtDeviceProperties_t *properties) {
    cl_device_id id = offered[index];
    char name[NAME_BYTES];
    ask_name(id, name);
    snprintf(properties->name, sizeof properties->name, "%.255s", name);
    properties->capabilities = INFINIRT_CAP_HOST_FUNC | INFINIRT_CAP_MODULES | INFINIRT_CAP_QUERY |
                               INFINIRT_CAP_EVENT_TIMING | INFINIRT_CAP_NON_BLOCKING;
    properties->total_bytes = ask_64(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    properties->processor_count = ask_32(id, CL_DEVICE_MAX_COMPUTE_UNITS);
    properties->max_threads_per_block = (uint32_t)ask_64(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    properties->max_shared_bytes = (uint32_t)ask_64(id, CL_DEVICE_LOCAL_MEM_SIZE);
    return PLUGIN_OK;
}

static infiniStatus_t create_context(opencl_device *device) {
    cl_platform_id platform;
    TRY(CALL(clGetDeviceInfo, device->id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    const intptr_t settings[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform, 0};
    int code = 0;
    device->context = api.clCreateContext(settings, 1, &device->id, NULL, NULL, &code);
    TRY(vendor_check("clCreateContext", code));
    infiniStatus_t status = create_queue(device, &device->default_stream.queue);
    if (status != PLUGIN_OK) {
        api.clReleaseContext(device->context);
    }
    return status;
}

infiniStatus_t opencl_open(int index, infinirtDeviceProperties_t *properties UNUSED,
                           void **device) {
    opencl_device *opened = malloc(sizeof *opened);
    if (!opened) {
        return plugin_out_of_memory();
    }
    *opened = (opencl_device){.id = offered[index], .lock = PTHREAD_MUTEX_INITIALIZER};
    opened->max_allocation = ask_64(opened->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    infiniStatus_t status = create_context(opened);
    if (status != PLUGIN_OK) {
        free(opened);
        return status;
    }
    *device = opened;
    return PLUGIN_OK;
}
