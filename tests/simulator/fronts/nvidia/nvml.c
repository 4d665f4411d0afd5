/* NVIDIA's libnvidia-ml.so.1. It numbers the devices the other way round from CUDA, as it may, and
 * gives CUDA's device n a utilisation of 40 + n % for compute and 20 + n % for memory. */
#include <stdatomic.h>
#include <string.h>

#include "core/sim.h"

enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6 };

typedef struct {
    unsigned gpu, memory;
} utilization_t;

static const utilization_t devices[SIM_DEVICE_COUNT] = {{40, 20}, {41, 21}};
static atomic_bool initialized;

SIM_EXPORT int nvmlInit_v2(void) {
    initialized = true;
    return SUCCESS;
}

static int find(unsigned cuda_index, const utilization_t **device, int failure) {
    if (!initialized || cuda_index >= SIM_DEVICE_COUNT) {
        return initialized ? failure : UNINITIALIZED;
    }
    *device = &devices[cuda_index];
    return SUCCESS;
}

SIM_EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, const utilization_t **device) {
    return find(SIM_DEVICE_COUNT - 1 - index, device, INVALID_ARGUMENT);
}

SIM_EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const utilization_t **device) {
    const char *bus = strchr(address, ':');
    return bus ? find((unsigned)strtoul(bus + 1, NULL, 16) - 1, device, NOT_FOUND)
               : INVALID_ARGUMENT;
}

SIM_EXPORT int nvmlDeviceGetUtilizationRates(const utilization_t *device, utilization_t *rates) {
    if (!device || !rates) {
        return INVALID_ARGUMENT;
    }
    *rates = *device;
    return SUCCESS;
}
