/* The names and numbers of device types, and the folders where their plugins are looked for. */
#ifndef RT_DEVICE_TYPES_H
#define RT_DEVICE_TYPES_H

#include <limits.h>

#include "runtime/loader.h"

/* Opens no plugin. */
infiniStatus_t rt_type_find(infiniDevice_t number, rt_device_type **type);

/* Fails, with the reason, if INFINI_RT_DEVICES leaves the type out. */
infiniStatus_t rt_type_require_allowed(const rt_device_type *type);

/* Writes the `index`th plugin folder, and returns false past the last. */
bool rt_plugin_folder(size_t index, char folder[PATH_MAX]);

#endif
