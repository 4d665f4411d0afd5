/* An open device, and calls into its plugin. Devices are immortal. */
#ifndef RT_DEVICE_H
#define RT_DEVICE_H

#include <stdatomic.h>

#include <infini/rt/plugin.h>

#include "base/error.h"
#include "runtime/timeline.h"

typedef struct rt_device {
    infiniDevice_t type;
    int id;
    void *self;           /* the plugin's `device` */
    infinirtPlugin_t ops; /* a slot that this device cannot use is NULL */
    char name[48];        /* such as "nvidia:0" */
    infinirtDeviceProperties_t properties;
    struct rt_stream *default_stream;
    struct rt_stream *legacy_stream; /* the same under handle 1, where the vendor captures */
    _Atomic(struct rt_stream *) newest_stream;      /* that we made; follow `next_made` */
    _Atomic(struct rt_stream *) private_streams[2]; /* blocking, and not */
    struct rt_guard *guard;                         /* NULL on the CPU */
    atomic_size_t executable_count;                 /* that recordings keep */
    atomic_size_t retired_modules;                  /* that wait to be unloaded */
    _Atomic(char *) host_func_failure;              /* in a graph; see work/host_func.h */
    atomic_size_t retired_pinned_bytes;             /* that wait to be reused */
    atomic_bool has_retired_streams;                /* on the list of those that we made */
    bool is_inherited; /* a GPU that was opened before this process was forked */
    rt_timeline timeline;
    struct {
        atomic_size_t count;
        rt_spinlock lock;
        rt_timeline *first_watched, *last_watched; /* those with work waiting on them */
        size_t watched_count;
        struct {
            struct rt_deferred *first, *last;
        } due[3]; /* one list for each kind */
    } deferred;   /* deferred.c's */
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

/* In place of what a plugin's `enter` stores, when it was not called. */
#define RT_NOT_ENTERED (INFINIRT_ALREADY_CURRENT - 1)

/* Makes the device the vendor's current one. In a forked child it fails for every GPU. It asks the
 * vendor nothing while an outer call has entered the device and no user's code has run since. */
static inline infiniStatus_t rt_device_enter(rt_device *device, uintptr_t *previous) {
    *previous = RT_NOT_ENTERED;
    if (!device->ops.enter || rt_thread.entered == device) {
        return RT_OK;
    }
    *previous = INFINIRT_ALREADY_CURRENT;
    rt_thread.entered = device;
    return device->ops.enter(device->self, previous);
}

/* Follows every rt_device_enter, failed or not, and passes `status` on. */
static inline infiniStatus_t rt_device_leave(rt_device *device, uintptr_t previous,
                                             infiniStatus_t status) {
    if (previous != RT_NOT_ENTERED) {
        rt_thread.entered = NULL;
        if (previous != INFINIRT_ALREADY_CURRENT) {
            device->ops.leave(device->self, previous);
        }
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

/* Whether a wait that returned `status` shows that the work will not touch memory any more. */
static inline bool rt_shows_work_ended(const rt_device *device, infiniStatus_t status) {
    return status == RT_OK || (status == INFINI_STATUS_DEVICE_LOST &&
                               !(device->ops.rules & INFINIRT_RULE_RUNS_AFTER_FAULT));
}

#endif
