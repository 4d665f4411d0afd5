/* An ICD loader that only lists devices: those of a machine with several vendors' drivers. */
#include <stdlib.h>
#include <string.h>

#include "opencl/opencl.h"

typedef struct {
    const char *name;
    uint64_t type, svm;
    uint32_t vendor;
} mock_device;

static const mock_device devices[] = {
    {"Processor with a card's vendor number", CL_DEVICE_TYPE_CPU, 1, 0x1ed5},
    {"Moore card", CL_DEVICE_TYPE_GPU, 1, 0x1ed5},
    {"Old card", CL_DEVICE_TYPE_GPU, 0, 0x8086},
    {"Other card", CL_DEVICE_TYPE_GPU, 1, 0x8086},
    {"Emulator", CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU, 1, 0},
};

int clGetPlatformIDs(uint32_t capacity UNUSED, cl_platform_id *platforms, uint32_t *count) {
    *platforms = (cl_platform_id)devices;
    *count = 1;
    return getenv("MOCK_NO_DRIVER") ? -1001 : 0;
}

int clGetDeviceIDs(cl_platform_id platform UNUSED, uint64_t types, uint32_t capacity UNUSED,
                   cl_device_id *ids, uint32_t *count) {
    *count = 0;
    for (size_t i = 0; i < COUNT_OF(devices); ++i) {
        if (devices[i].type & types) {
            ids[(*count)++] = (cl_device_id)&devices[i];
        }
    }
    return 0;
}

int clGetDeviceInfo(cl_device_id id, uint32_t question, size_t capacity, void *answer,
                    size_t *size UNUSED) {
    const mock_device *device = (const mock_device *)id;
    const uint32_t address_bits = 64;
    const struct {
        uint32_t question;
        const void *answer;
        size_t size;
    } known[] = {{CL_DEVICE_NAME, device->name, strlen(device->name) + 1},
                 {CL_DEVICE_TYPE, &device->type, sizeof device->type},
                 {CL_DEVICE_SVM_CAPABILITIES, &device->svm, sizeof device->svm},
                 {CL_DEVICE_VENDOR_ID, &device->vendor, sizeof device->vendor},
                 {CL_DEVICE_ADDRESS_BITS, &address_bits, sizeof address_bits}};
    for (size_t i = 0; i < COUNT_OF(known); ++i) {
        if (known[i].question == question && known[i].size <= capacity) {
            memcpy(answer, known[i].answer, known[i].size);
            return 0;
        }
    }
    return -30;
}
