/* The device types and capabilities that the library knows. */
#ifndef TOOL_CATALOG_H
#define TOOL_CATALOG_H

#include <infini/rt.h>

/* Returns a list to free, or NULL after complaining. It opens no plugin. */
infiniDevice_t *list_device_types(size_t *count);

typedef struct {
    uint64_t bit;
    const char *name;
} capability_name;

/* Ends with a NULL name. */
extern const capability_name capability_names[];

#endif
