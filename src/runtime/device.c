/* Opening, choosing and describing devices. */
#include "runtime/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"
#include "runtime/entry.h"
#include "runtime/guard.h"
#include "runtime/loader.h"
#include "runtime/stream.h"

rt_device rt_cpu = {.name = "cpu:0"};
static _Atomic(rt_device *) open_gpus;

static infiniStatus_t fail_after_fork(void) {
    return rt_fail(INFINI_STATUS_INVALID_STATE,
                   "the vendor's library was started before fork, and cannot be used in the child");
}

static infiniStatus_t refuse_to_enter(void *device, uintptr_t *previous) {
    (void)device;
    (void)previous;
    return fail_after_fork();
}

RT_IN_FORKED_CHILD(close_gpus) {
    for (rt_device *device = atomic_load(&open_gpus); device; device = device->next_open) {
        device->ops.enter = refuse_to_enter;
        device->is_inherited = true;
        device->ops.stream_device = NULL;
        device->ops.stream_id = NULL;
        atomic_store(&device->deferred.count, 0); /* that work is the parent's to run */
    }
}

static infiniStatus_t find_type(infiniDevice_t number, int id, rt_device_type **found) {
    RT_TRY(rt_type_load(number, found));
    const rt_device_type *type = *found;
    RT_REQUIRE(type->device_count, type->status, "no %s device: %s%s%s", type->name, type->reason,
               type->search_log[0] ? ". Tried:\n" : "", type->search_log);
    RT_REQUIRE(id >= 0 && id < type->device_count, INFINI_STATUS_DEVICE_NOT_FOUND,
               "there is no %s:%d; the ids run from 0 to %d", type->name, id,
               type->device_count - 1);
    return RT_OK;
}

static infiniStatus_t describe(const rt_device_type *type, int id,
                               infinirtDeviceProperties_t *properties) {
    if (type->number != INFINI_DEVICE_CPU && type->process != getpid()) {
        return fail_after_fork();
    }
    *properties = (infinirtDeviceProperties_t){.struct_size = sizeof *properties};
    RT_TRY(type->ops.describe(id, properties));
    properties->name[sizeof properties->name - 1] = '\0';
    return RT_OK;
}

static infiniStatus_t open_device(rt_device_type *type, int id, rt_device *device) {
    device->type = type->number;
    device->id = id;
    device->ops = type->ops;
    /* The CPU's `open` gives what the core needs, and spares start-up the rest. */
    RT_TRY(rt_is_cpu(device) ? RT_OK : describe(type, id, &device->properties));
    if (!device->default_stream) {
        rt_timeline_init_device(&device->timeline);
        RT_TRY(rt_stream_create_default(device));
    }
    RT_TRY(type->ops.open(id, &device->properties, &device->self));
    rt_plugin_table_obey_settings(&device->ops, &device->properties);
    if (!rt_is_cpu(device)) {
        snprintf(device->name, sizeof device->name, "%s:%d", type->name, id);
        rt_plugin_table_reconcile(&device->ops, &device->properties);
        const rt_device *sibling = NULL;
        for (int other = 0; other < type->device_count && !sibling; other++) {
            sibling = type->devices[other];
        }
        RT_TRY(rt_guard_attach(device, sibling));
        device->next_open = atomic_load(&open_gpus);
        atomic_store(&open_gpus, device);
    }
    atomic_store(&type->devices[id], device);
    return RT_OK;
}

static infiniStatus_t open_once(rt_device_type *type, int id) {
    if (atomic_load(&type->devices[id])) {
        return RT_OK;
    }
    if (type->number == INFINI_DEVICE_CPU) {
        return open_device(type, id, &rt_cpu);
    }
    rt_device *device = calloc(1, sizeof *device);
    if (!device) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = open_device(type, id, device);
    if (status != RT_OK) {
        free(device->default_stream);
        free(device->legacy_stream);
        free(device);
        rt_error_set("cannot open %s:%d: %s", type->name, id, rt_error_text());
    }
    return status;
}

infiniStatus_t rt_device_find(infiniDevice_t type, int id, rt_device **device) {
    rt_device_type *found = NULL;
    RT_TRY(find_type(type, id, &found));
    if (RT_UNLIKELY(!atomic_load_explicit(&found->devices[id], memory_order_acquire))) {
        rt_loader_lock();
        infiniStatus_t status = open_once(found, id);
        rt_loader_unlock();
        RT_TRY(status);
    }
    *device = atomic_load_explicit(&found->devices[id], memory_order_acquire);
    return RT_OK;
}

infiniStatus_t rt_cpu_open(void) {
    rt_device *cpu = NULL;
    return rt_device_find(INFINI_DEVICE_CPU, 0, &cpu);
}

static infiniStatus_t get_count(infiniDevice_t type, int *count) {
    RT_REQUIRE_POINTER(count);
    rt_device_type *found = NULL;
    RT_TRY(rt_type_load(type, &found));
    *count = found->device_count;
    return RT_OK;
}

infiniStatus_t infinirtGetDeviceCount(infiniDevice_t type, int *count) {
    RT_ENTRY(get_count(type, count));
}

static infiniStatus_t get_all_counts(int *counts) {
    RT_REQUIRE_POINTER(counts);
    for (int type = INFINI_DEVICE_CPU; type <= INFINI_DEVICE_ALI; type++) {
        RT_TRY(get_count((infiniDevice_t)type, &counts[type]));
    }
    return RT_OK;
}

infiniStatus_t infinirtGetAllDeviceCount(int *counts) { RT_ENTRY(get_all_counts(counts)); }

static infiniStatus_t get_type_info(infiniDevice_t type, infinirtDeviceTypeInfo_t *info) {
    rt_device_type *found = NULL;
    RT_TRY(rt_type_load(type, &found));
    infinirtDeviceTypeInfo_t value = {.name = found->name,
                                      .device_count = found->device_count,
                                      .reason = found->reason,
                                      .search_log = found->search_log};
    return rt_fill_sized(info, &value, sizeof value);
}

infiniStatus_t infinirtGetDeviceTypeInfo(infiniDevice_t type, infinirtDeviceTypeInfo_t *info) {
    RT_ENTRY(get_type_info(type, info));
}

static infiniStatus_t set_device(infiniDevice_t type, int id) {
    rt_device *device = NULL;
    RT_TRY(rt_device_find(type, id, &device));
    uintptr_t previous = 0;
    infiniStatus_t status = device->ops.enter ? device->ops.enter(device->self, &previous) : RT_OK;
    RT_TRY(rt_device_leave(device, INFINIRT_ALREADY_CURRENT, status));
    rt_thread.device = device;
    return RT_OK;
}

infiniStatus_t infinirtSetDevice(infiniDevice_t type, int id) { RT_ENTRY(set_device(type, id)); }

static infiniStatus_t exchange_device(infiniDevice_t *type, int *id) {
    RT_REQUIRE_POINTER(type);
    RT_REQUIRE_POINTER(id);
    int wanted = *id;
    if (wanted == INFINIRT_VENDOR_CURRENT) {
        rt_device_type *found = NULL;
        RT_TRY(find_type(*type, 0, &found));
        wanted = found->ops.current_device ? found->ops.current_device() : 0;
    }
    rt_device *device = NULL;
    RT_TRY(rt_device_find(*type, wanted, &device));
    RT_TRY(rt_device_identify(rt_current_device(), type, id));
    rt_thread.device = device;
    return RT_OK;
}

infiniStatus_t infinirtExchangeDevice(infiniDevice_t *type, int *id) {
    RT_ENTRY(exchange_device(type, id));
}

/* Callers ask on every operator, so it skips RT_ENTRY: it needs no set-up and is not traced. */
infiniStatus_t infinirtGetDevice(infiniDevice_t *type, int *id) {
    infiniStatus_t status = rt_device_identify(rt_current_device(), type, id);
    return RT_LIKELY(status == RT_OK) ? RT_OK : rt_entry_end(__func__, status, 0);
}

static infiniStatus_t get_properties(infiniDevice_t type, int id,
                                     infinirtDeviceProperties_t *properties) {
    rt_device_type *found = NULL;
    RT_TRY(find_type(type, id, &found));
    const rt_device *device = atomic_load(&found->devices[id]);
    if (device && !rt_is_cpu(device)) {
        return rt_fill_sized(properties, &device->properties, sizeof *properties);
    }
    infinirtDeviceProperties_t value;
    infinirtPlugin_t ops = found->ops;
    RT_TRY(describe(found, id, &value));
    rt_plugin_table_obey_settings(&ops, &value);
    if (type != INFINI_DEVICE_CPU) {
        rt_plugin_table_reconcile(&ops, &value);
    }
    return rt_fill_sized(properties, &value, sizeof value);
}

infiniStatus_t infinirtGetDeviceProperties(infiniDevice_t type, int id,
                                           infinirtDeviceProperties_t *properties) {
    RT_ENTRY(get_properties(type, id, properties));
}
