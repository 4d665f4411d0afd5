/* The names and numbers of device types. */
#ifndef RT_DEVICE_TYPES_H
#define RT_DEVICE_TYPES_H

#include "runtime/loader.h"

/* Opens no plugin. */
infiniStatus_t rt_type_find(infiniDevice_t number, rt_device_type **type);

infiniStatus_t rt_type_find_named(const char *name, rt_device_type **type);

/* Fails, with the reason, if INFINI_RT_DEVICES leaves the type out. */
infiniStatus_t rt_type_require_allowed(const rt_device_type *type);

/* Fails if INFINI_RT_DEVICES has a name that no type has: a slip would hide the GPU that was meant.
 */
infiniStatus_t rt_type_check_allowed_names(void);

#endif
