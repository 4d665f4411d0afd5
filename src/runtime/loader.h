/* Device types, and the plugins that serve them. */
#ifndef RT_LOADER_H
#define RT_LOADER_H

#include <sys/types.h>

#include "runtime/device.h"

enum { RT_TYPE_NAME_CAPACITY = 32 };

/* Immortal, and constant once loaded, but for `devices`. */
typedef struct rt_device_type {
    infiniDevice_t number;
    char name[RT_TYPE_NAME_CAPACITY];
    atomic_bool loaded;
    int device_count;
    infiniStatus_t status; /* why there are no devices, with `reason` */
    char *reason, *search_log;
    pid_t process; /* that opened the plugin */
    infinirtPlugin_t ops;
    _Atomic(rt_device *) *devices;
    struct rt_device_type *next;
} rt_device_type;

/* Opens the type's plugin at the first call. One that is missing or broken is a type with no
 * devices, not a failure. */
infiniStatus_t rt_type_load(infiniDevice_t number, rt_device_type **type);

/* Refuses a table of another ABI, or one that lacks a required slot. */
infiniStatus_t rt_plugin_table_copy(const infinirtPlugin_t *theirs, infinirtPlugin_t *ours);
/* Drops each capability that lacks a slot, and the slots of each capability that is not set, so
 * that each later call needs only a test for NULL. */
void rt_plugin_table_reconcile(infinirtPlugin_t *ops, infinirtDeviceProperties_t *properties);

/* Serialises loading plugins and opening devices. */
void rt_loader_lock(void);
void rt_loader_unlock(void);
/* Takes away what the environment has turned off. */
void rt_plugin_table_obey_settings(infinirtPlugin_t *ops, infinirtDeviceProperties_t *properties);

#endif
