#include "catalog.h"

#include <stdlib.h>

#include "tool.h"

const capability_name capability_names[] = {{INFINIRT_CAP_CAPTURE, "capture"},
                                            {INFINIRT_CAP_GRAPH_UPDATE, "graph_update"},
                                            {INFINIRT_CAP_HOST_FUNC, "host_func"},
                                            {INFINIRT_CAP_MODULES, "modules"},
                                            {INFINIRT_CAP_EVENT_TIMING, "event_timing"},
                                            {INFINIRT_CAP_QUERY, "query"},
                                            {INFINIRT_CAP_STREAM_PRIORITY, "stream_priority"},
                                            {INFINIRT_CAP_HOST_REGISTER, "host_register"},
                                            {INFINIRT_CAP_VIRTUAL_MEMORY, "virtual_memory"},
                                            {INFINIRT_CAP_HOST_ACCESS, "host_access"},
                                            {INFINIRT_CAP_NON_BLOCKING, "non_blocking"},
                                            {INFINIRT_CAP_GRAPH_PATCH, "graph_patch"},
                                            {INFINIRT_CAP_GRAPH_LOOPS, "graph_loops"},
                                            {INFINIRT_CAP_SHARED_MEMORY, "shared_memory"},
                                            {0}};

infiniDevice_t *list_device_types(size_t *count) {
    size_t capacity = 0;
    if (infinirtGetDeviceTypes(NULL, 0, &capacity) != INFINI_STATUS_SUCCESS) {
        complain(EXIT_FAILURE, "%s", infinirtGetLastErrorMessage());
        return NULL;
    }
    infiniDevice_t *types = calloc(capacity, sizeof *types);
    if (!types || infinirtGetDeviceTypes(types, capacity, count) != INFINI_STATUS_SUCCESS) {
        complain(EXIT_FAILURE, "%s", types ? infinirtGetLastErrorMessage() : "out of memory");
        free(types);
        return NULL;
    }
    if (*count > capacity) {
        *count = capacity;
    }
    return types;
}
