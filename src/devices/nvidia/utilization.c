/* Utilisation from NVML, which is loaded at the first request because starting it is slow. */
#include "nvidia.h"

typedef struct {
    unsigned compute_percent, memory_percent;
} nvml_rates;

static struct {
    int (*init)(void);
    int (*find_device)(const char *pci_address, void **device);
    int (*get_rates)(void *device, nvml_rates *rates);
    bool ready;
} nvml;

static bool accept_nvml(library *candidate) {
    static const symbol symbols[] = {
        {"Init_v2", &nvml.init, REQUIRED},
        {"DeviceGetHandleByPciBusId_v2", &nvml.find_device, REQUIRED},
        {"DeviceGetUtilizationRates", &nvml.get_rates, REQUIRED},
    };
    return symbols_bind(candidate, "nvml", symbols, COUNT_OF(symbols)) && nvml.init() == 0;
}

static void load_nvml(void) {
    library_search search = {.files = NAMES("libnvidia-ml.so.1")};
    library_options options = {.after_loading = accept_nvml, .quiet = true};
    library found;
    nvml.ready = library_open(&search, options, &found) == PLUGIN_OK;
}

void nvidia_utilization(void *device, infinirtDeviceResourceSnapshot_t *snapshot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvml);
    void *handle;
    nvml_rates rates;
    /* NVML's own numbering ignores CUDA_VISIBLE_DEVICES. */
    if (!nvml.ready || nvml.find_device(((nvidia_device *)device)->pci_address, &handle) != 0 ||
        nvml.get_rates(handle, &rates) != 0) {
        return;
    }
    snapshot->compute_utilization = (float)rates.compute_percent / 100;
    snapshot->memory_bandwidth_utilization = (float)rates.memory_percent / 100;
    /* NVML's figure is the share of samples in which a kernel was running. */
    snapshot->kernel_time_ratio = snapshot->compute_utilization;
    snapshot->valid_fields |= INFINIRT_RESOURCE_FIELD_COMPUTE_UTILIZATION |
                              INFINIRT_RESOURCE_FIELD_MEMORY_BANDWIDTH_UTILIZATION |
                              INFINIRT_RESOURCE_FIELD_KERNEL_TIME_RATIO;
    snapshot->estimated_fields |= INFINIRT_RESOURCE_FIELD_KERNEL_TIME_RATIO;
}
