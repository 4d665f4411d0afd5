/* Checking a plugin's table, once. */
#include <string.h>

#include "base/settings.h"
#include "runtime/loader.h"

#define SLOT(name, capability)                                                                     \
    { #name, offsetof(infinirtPlugin_t, name), capability }

/* A slot with no capability is required. */
static const struct {
    const char *name;
    size_t offset;
    uint64_t capability;
} slots[] = {
    SLOT(device_count, 0),
    SLOT(describe, 0),
    SLOT(open, 0),
    SLOT(stream_create, 0),
    SLOT(stream_synchronize, 0),
    SLOT(event_create, 0),
    SLOT(event_destroy, 0),
    SLOT(event_record, 0),
    SLOT(event_synchronize, 0),
    SLOT(allocate, 0),
    SLOT(free, 0),
    SLOT(host_allocate, 0),
    SLOT(host_free, 0),
    SLOT(copy, 0),
    SLOT(stream_query, INFINIRT_CAP_QUERY),
    SLOT(event_query, INFINIRT_CAP_QUERY),
    SLOT(launch_host_func, INFINIRT_CAP_HOST_FUNC),
    SLOT(event_elapsed, INFINIRT_CAP_EVENT_TIMING),
    SLOT(host_register, INFINIRT_CAP_HOST_REGISTER),
    SLOT(host_unregister, INFINIRT_CAP_HOST_REGISTER),
    SLOT(address_reserve, INFINIRT_CAP_VIRTUAL_MEMORY),
    SLOT(address_free, INFINIRT_CAP_VIRTUAL_MEMORY),
    SLOT(map, INFINIRT_CAP_VIRTUAL_MEMORY),
    SLOT(unmap, INFINIRT_CAP_VIRTUAL_MEMORY),
    SLOT(shared_export, INFINIRT_CAP_SHARED_MEMORY),
    SLOT(shared_open, INFINIRT_CAP_SHARED_MEMORY),
    SLOT(shared_close, INFINIRT_CAP_SHARED_MEMORY),
    SLOT(module_load, INFINIRT_CAP_MODULES),
    SLOT(module_unload, INFINIRT_CAP_MODULES),
    SLOT(module_get_kernel, INFINIRT_CAP_MODULES),
    SLOT(launch_kernel, INFINIRT_CAP_MODULES),
    SLOT(capture_begin, INFINIRT_CAP_CAPTURE),
    SLOT(capture_end, INFINIRT_CAP_CAPTURE),
    SLOT(graph_destroy, INFINIRT_CAP_CAPTURE),
    SLOT(graph_instantiate, INFINIRT_CAP_CAPTURE),
    SLOT(exec_launch, INFINIRT_CAP_CAPTURE),
    SLOT(exec_destroy, INFINIRT_CAP_CAPTURE),
    SLOT(exec_update, INFINIRT_CAP_GRAPH_UPDATE),
    SLOT(part_begin, INFINIRT_CAP_GRAPH_PATCH),
    SLOT(part_end, INFINIRT_CAP_GRAPH_PATCH),
    SLOT(part_destroy, INFINIRT_CAP_GRAPH_PATCH),
    SLOT(patch_begin, INFINIRT_CAP_GRAPH_PATCH),
    SLOT(patch_end, INFINIRT_CAP_GRAPH_PATCH),
    SLOT(loop_create, INFINIRT_CAP_GRAPH_LOOPS),
    SLOT(loop_launch, INFINIRT_CAP_GRAPH_LOOPS),
    SLOT(loop_destroy, INFINIRT_CAP_GRAPH_LOOPS),
};

static bool has_slot(const infinirtPlugin_t *ops, size_t index) {
    void (*function)(void) = NULL;
    memcpy(&function, (const char *)ops + slots[index].offset, sizeof function);
    return function != NULL;
}

infiniStatus_t rt_plugin_table_copy(const infinirtPlugin_t *theirs, infinirtPlugin_t *ours) {
    const infiniStatus_t refused = INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED;
    RT_REQUIRE(theirs, refused, "it gave no table");
    RT_REQUIRE(theirs->abi == INFINIRT_PLUGIN_ABI, refused,
               "it was built for plugin ABI %u, and this library has ABI %d", theirs->abi,
               INFINIRT_PLUGIN_ABI);
    memset(ours, 0, sizeof *ours);
    memcpy(ours, theirs, RT_MIN(theirs->struct_size & ~(sizeof(void *) - 1), sizeof *ours));
    for (size_t i = 0; i < RT_COUNT(slots); i++) {
        RT_REQUIRE(slots[i].capability || has_slot(ours, i), refused,
                   "its table lacks the required slot `%s`", slots[i].name);
    }
    RT_REQUIRE(!ours->enter == !ours->leave, refused, "it has only one of `enter` and `leave`");
    return RT_OK;
}

void rt_plugin_table_obey_settings(infinirtPlugin_t *ops, infinirtDeviceProperties_t *properties) {
    if (rt_settings.no_virtual_memory) {
        properties->capabilities &= ~(uint64_t)INFINIRT_CAP_VIRTUAL_MEMORY;
        ops->map = NULL;
    }
}

void rt_plugin_table_reconcile(infinirtPlugin_t *ops, infinirtDeviceProperties_t *properties) {
    for (size_t i = 0; i < RT_COUNT(slots); i++) {
        if (!has_slot(ops, i)) {
            properties->capabilities &= ~slots[i].capability;
        }
    }
    if (!properties->map_granularity) {
        properties->capabilities &= ~(uint64_t)INFINIRT_CAP_VIRTUAL_MEMORY;
    }
    if (!(properties->capabilities & INFINIRT_CAP_CAPTURE)) {
        properties->capabilities &=
            ~(uint64_t)(INFINIRT_CAP_GRAPH_UPDATE | INFINIRT_CAP_GRAPH_PATCH |
                        INFINIRT_CAP_GRAPH_LOOPS);
    }
    for (size_t i = 0; i < RT_COUNT(slots); i++) {
        if (slots[i].capability & ~properties->capabilities) {
            memset((char *)ops + slots[i].offset, 0, sizeof(void (*)(void)));
        }
    }
}
