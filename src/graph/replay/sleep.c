/* Giving back all the memory that is kept for later, and refusing graphs whose memory is away. */
#include "graph/replay/arena.h"
#include "graph/replay/bindings.h"
#include "memory/pool/pool.h"
#include "runtime/entry.h"
#include "runtime/guard.h"
#include "runtime/wait.h"

static infiniStatus_t require_committed(const rt_program *program, const char *user,
                                        const void *gap) {
    return !gap ? RT_OK
                : rt_fail_on(program->device, INFINI_STATUS_STALE_MEMORY,
                             "operation \"%s\" uses reserved memory that is not committed at %p",
                             user, gap);
}

static bool uses_reserved_memory(const rt_binding_set *set, const rt_resources *resources) {
    bool found = false;
    for (size_t i = 0; i < resources->watches.count && !found; i++) {
        const rt_allocation *allocation = resources->watches.items[i].allocation;
        found = allocation && rt_allocation_is_reserved(allocation);
    }
    for (size_t i = 0; i < set->count && !found; i++) {
        found = set->items[i].allocation && rt_allocation_is_reserved(set->items[i].allocation);
    }
    return found;
}

static infiniStatus_t require_uses_committed(const rt_binding_set *set, const rt_program *program) {
    size_t copy = 0;
    for (size_t i = 0; i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        rt_rows rows = {.address = rt_bound_address(set, use->address), .size = use->size};
        if (copy < program->copy_uses.count && program->copy_uses.items[copy].use == i) {
            rows.width = program->copy_uses.items[copy].side.width;
            rows.pitch = program->copy_uses.items[copy++].side.pitch;
        }
        rt_allocation_view view = rt_allocation_find((void *)rows.address);
        const void *gap = view.is_reserved ? rt_first_uncommitted(view.allocation, rows) : NULL;
        if (gap) {
            return require_committed(program, program->ops.items[rt_program_user(program, i)].name,
                                     gap);
        }
    }
    return RT_OK;
}

infiniStatus_t rt_binding_set_require_committed(const rt_binding_set *set,
                                                const rt_program *program) {
    const rt_resources *resources = program->resources;
    for (size_t i = 0; i < resources->reserved_uses.count; i++) {
        const rt_reserved_use *use = &resources->reserved_uses.items[i];
        RT_TRY(require_committed(program, use->user,
                                 rt_first_uncommitted(use->allocation, use->rows)));
    }
    return uses_reserved_memory(set, resources) ? require_uses_committed(set, program) : RT_OK;
}

static infiniStatus_t release_idle(void) {
    rt_device *device = rt_current_device();
    bool waited = false;
    RT_TRY(rt_device_drain(device, false, &waited));
    if (waited) {
        rt_deferred_sweep(device, RT_VENDOR_FREE);
    }
    if (!waited || !rt_guard_enter(device)) {
        return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                          "the device cannot be waited for during a capture, or from its own work");
    }
    rt_arenas_sleep(device);
    rt_guard_leave(device);
    rt_pool_release_idle(device);
    return RT_OK;
}

infiniStatus_t infinirtMemReleaseIdle(void) { RT_ENTRY(release_idle()); }
