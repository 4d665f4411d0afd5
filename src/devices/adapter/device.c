/* Opening devices, and the vendor's current one. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool device_zero_is_open;

static int current_device(void) {
    int index;
    return succeeds(api.GetDevice(&index)) ? index : 0;
}

/* The context that `enter_context` has put aside on this thread. */
static _Thread_local void *displaced_context;

static infiniStatus_t enter_context(void *self, uintptr_t *previous) {
    void *wanted = ((adapter_device *)self)->context, *current;
    *previous = INFINIRT_ALREADY_CURRENT;
    if (!succeeds(api.GetCurrentContext(&current))) {
        current = NULL;
    }
    if (current != wanted) {
        TRY(CALL(SetCurrentContext, wanted));
        displaced_context = current;
        /* A thread cannot be given back "no context". */
        *previous = current ? (uintptr_t)current : INFINIRT_ALREADY_CURRENT;
    }
    return PLUGIN_OK;
}

static void leave_context(void *self UNUSED, uintptr_t previous) {
    displaced_context = NULL;
    succeeds(api.SetCurrentContext((void *)previous));
}

static infiniStatus_t enter(void *self, uintptr_t *previous) {
    int wanted = ((adapter_device *)self)->index, current;
    *previous = INFINIRT_ALREADY_CURRENT;
    bool has_one = succeeds(api.GetDevice(&current));
    if (!has_one || current != wanted) {
        TRY(CALL(SetDevice, wanted));
        *previous = has_one ? (uintptr_t)current : INFINIRT_ALREADY_CURRENT;
    }
    return PLUGIN_OK;
}

/* A thread that never chose a device reports 0, and choosing 0 again would start that device. If
 * the library cannot tell, we choose it anyway: that costs memory, but misplaces nobody's work. */
static bool would_start_device_zero(void) {
    unsigned flags;
    int active;
    return !facts.set_device_is_lazy && !device_zero_is_open && api.DevicePrimaryCtxGetState &&
           succeeds(api.DevicePrimaryCtxGetState(0, &flags, &active)) && !active;
}

static void leave(void *self UNUSED, uintptr_t previous) {
    if (previous != 0 || !would_start_device_zero()) {
        succeeds(api.SetDevice((int)previous));
    }
}

static bool has_contexts(void) { return api.GetCurrentContext && api.SetCurrentContext; }

typedef struct {
    adapter_device *device;
    infinirtDeviceProperties_t *properties;
    infiniStatus_t status;
    failure_text failure;
} opening;

static infiniStatus_t start(opening *o) {
    int code = api.SetDevice(o->device->index);
    if (code != 0) {
        return describe_failure("SetDevice", code, &o->failure);
    }
    code = has_contexts() ? api.GetCurrentContext(&o->device->context) : 0;
    if (code != 0) {
        return describe_failure("GetCurrentContext", code, &o->failure);
    }
    size_t free_bytes, total_bytes;
    if (api.MemGetInfo && succeeds(api.MemGetInfo(&free_bytes, &total_bytes))) {
        o->properties->total_bytes = total_bytes;
    }
    return self_test(o->device, o->properties, &o->failure);
}

static void *start_on_this_thread(void *self) {
    opening *o = self;
    o->status = RELAXED(start(o));
    return NULL;
}

/* On a thread of its own, it cannot touch the caller's device, capture or last error. */
static infiniStatus_t start_on_new_thread(opening *o) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, start_on_this_thread, o);
    if (error) {
        return plugin_fail(INFINI_STATUS_OUT_OF_MEMORY, "no thread for the self-test: %s",
                           strerror(error));
    }
    pthread_join(thread, NULL);
    return o->status == PLUGIN_OK ? PLUGIN_OK : plugin_fail(o->status, "%s", o->failure.text);
}

static infiniStatus_t open_device(int index, infinirtDeviceProperties_t *properties, void **out) {
    adapter_device *device = calloc(1, sizeof *device);
    if (!device) {
        return plugin_out_of_memory();
    }
    device->index = index;
    infiniStatus_t status =
        start_on_new_thread(&(opening){.device = device, .properties = properties});
    if (status != PLUGIN_OK) {
        free(device);
        return status;
    }
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->check_lock, NULL);
    if (index == 0) {
        device_zero_is_open = true;
    }
    *out = device;
    return PLUGIN_OK;
}

/* A device-wide wait covers only the current context, and the caller may have made one of its own.
 * ACL refuses one that has been destroyed since. */
static infiniStatus_t wait_for_callers_context(const adapter_device *device) {
    if (!displaced_context || !succeeds(api.SetCurrentContext(displaced_context))) {
        return PLUGIN_OK;
    }
    infiniStatus_t status = current_device() == device->index ? CALL(DeviceSynchronize) : PLUGIN_OK;
    succeeds(api.SetCurrentContext(device->context));
    return status;
}

static infiniStatus_t synchronize(void *device) {
    infiniStatus_t status = CALL(DeviceSynchronize);
    return after_wait(device, status == PLUGIN_OK ? wait_for_callers_context(device) : status);
}

infinirtPlugin_t *adapter_start(void) {
    static infinirtPlugin_t table = {
        .struct_size = sizeof table,
        .abi = INFINIRT_PLUGIN_ABI,
        .device_count = adapter_device_count,
        .describe = adapter_describe,
        .open = open_device,
        .current_device = current_device,
    };
    table.rules = facts.rules;
    table.block_padding = facts.block_padding;
    table.most_executables = facts.most_executables;
    table.enter = has_contexts() ? enter_context : enter;
    table.leave = has_contexts() ? leave_context : leave;
    table.synchronize = api.DeviceSynchronize ? synchronize : NULL;
    adapter_add_streams(&table);
    adapter_add_events(&table);
    adapter_add_memory(&table);
    adapter_add_graphs(&table);
    adapter_add_kernels(&table);
    return &table;
}
