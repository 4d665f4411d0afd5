/* An open device, and calls into its plugin. Devices are immortal. */
#ifndef RT_DEVICE_H
#define RT_DEVICE_H

#include <stdatomic.h>

#include <infini/rt/plugin.h>

#include "base/error.h"
#include "base/thread.h"

typedef struct rt_device {
    infiniDevice_t type;
    int id;
    void *self;           /* the plugin's `device` */
    infinirtPlugin_t ops; /* a slot that this device cannot use is NULL */
    char name[48];        /* such as "nvidia:0" */
    infinirtDeviceProperties_t properties;
    struct rt_stream *default_stream;
    struct rt_capture_gate *gate; /* shared by the devices of one vendor; NULL on the CPU */
    unsigned quiet_calls;         /* the gate's */
    struct {
        struct rt_cleanup *first, *last;
        atomic_size_t count;
    } cleanups; /* that are waiting; cleanup.c's */
    _Atomic(struct rt_pool *) pool;
    struct rt_device *next_open;
} rt_device;

extern rt_device rt_cpu RT_HIDDEN;

static inline bool rt_is_cpu(const rt_device *device) { return device == &rt_cpu; }

static inline rt_device *rt_current_device(void) {
    return rt_thread.device ? rt_thread.device : &rt_cpu;
}

/* One of the two may be NULL. */
static inline infiniStatus_t rt_device_identify(const rt_device *device, infiniDevice_t *type,
                                                int *id) {
    RT_REQUIRE(type || id, INFINI_STATUS_NULL_POINTER, "`type` and `id` are both NULL");
    if (type) {
        *type = device->type;
    }
    if (id) {
        *id = device->id;
    }
    return RT_OK;
}

/* Part of initialising the library. */
infiniStatus_t rt_cpu_open(void);

/* Opens the device at its first use. */
infiniStatus_t rt_device_find(infiniDevice_t type, int id, rt_device **device);

/* Makes the device the vendor's current one. In a forked child it fails for every GPU. */
static inline infiniStatus_t rt_device_enter(rt_device *device, uintptr_t *previous) {
    *previous = INFINIRT_ALREADY_CURRENT;
    return device->ops.enter ? device->ops.enter(device->self, previous) : RT_OK;
}

/* Follows every rt_device_enter, failed or not, and passes `status` on. */
static inline infiniStatus_t rt_device_leave(rt_device *device, uintptr_t previous,
                                             infiniStatus_t status) {
    if (previous != INFINIRT_ALREADY_CURRENT) {
        device->ops.leave(device->self, previous);
    }
    if (RT_UNLIKELY(status != RT_OK)) {
        rt_error_blame(device->name);
    }
    return status;
}

/* The status of `expression`, evaluated with the device entered. */
#define RT_ON_DEVICE(device, expression)                                                           \
    __extension__({                                                                                \
        uintptr_t previous_;                                                                       \
        infiniStatus_t entered_ = rt_device_enter(device, &previous_);                             \
        infiniStatus_t result_ = entered_ == RT_OK ? (expression) : entered_;                      \
        rt_device_leave(device, previous_, result_);                                               \
    })

/* Calls a slot that is not NULL. */
#define RT_CALL(device, slot, ...)                                                                 \
    RT_ON_DEVICE(device, (device)->ops.slot((device)->self, __VA_ARGS__))

#define rt_fail_on(device, status, ...)                                                            \
    (rt_error_set(__VA_ARGS__), rt_error_blame((device)->name), (status))

/* Whether a stream of ours on this GPU is in another library's capture, which a device-wide wait
 * would break. Streams that we did not make cannot be asked: they may be gone. */
bool rt_device_is_captured(rt_device *device);

/* Waits for all the device's work, and leaves failed operations for their streams to report. The
 * caller is inside rt_quiet_begin. */
infiniStatus_t rt_device_drain(rt_device *device);

#endif
