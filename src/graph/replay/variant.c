#include "graph/replay/variant.h"

#include "work/launch.h"

static void destroy_native(rt_cleanup *cleanup) {
    rt_native *native = (rt_native *)cleanup;
    for (size_t i = 0; i < native->segments.count; i++) {
        if (native->segments.items[i].exec) {
            RT_CALL(native->device, exec_destroy, native->segments.items[i].exec);
        }
        rt_release(native->segments.items[i].holdings);
    }
    rt_release(native->block);
    rt_release(native->texts);
    free(native->segments.items);
    free((void *)native->host_reasons);
    free(native);
}

rt_native *rt_native_create(rt_device *device) {
    rt_native *native = calloc(1, sizeof *native);
    if (native) {
        native->cleanup.run = destroy_native;
        native->device = device;
    }
    return native;
}

static void destroy_variant(rt_cleanup *cleanup) {
    rt_variant *variant = (rt_variant *)cleanup;
    if (variant->native) {
        destroy_native(&variant->native->cleanup);
    }
    rt_bindings_end(&variant->bindings);
    rt_release(variant->program);
    free(variant->pointers);
    free(variant);
}

rt_variant *rt_variant_create(rt_program *program) {
    rt_variant *variant = calloc(1, sizeof *variant);
    if (variant) {
        variant->cleanup.run = destroy_variant;
        variant->program = rt_retain(program);
    }
    return variant;
}

infiniStatus_t rt_variant_find_stale(rt_variant *variant, uint64_t epoch) {
    const rt_program *program = variant->program;
    RT_TRY(rt_bindings_require_live(&variant->bindings));
    /* Freed memory is no harm where every use of it is bound to something else. */
    size_t suspects = rt_holdings_first_stale(program->holdings) ? program->uses.count : 0;
    for (size_t i = 0; i < suspects; i++) {
        const rt_use *use = &program->uses.items[i];
        if (use->kind == RT_USE_WATCHED &&
            rt_watch_is_stale(&program->holdings->watches.items[use->owner]) &&
            !rt_bindings_find(&variant->bindings, use->address)) {
            const rt_op *op = rt_program_user(program, i);
            return rt_fail_on(
                program->device, INFINI_STATUS_STALE_MEMORY,
                "operation \"%s\", buffer %zu: %p has been freed since it was recorded", op->name,
                i - op->first_use, (void *)use->address);
        }
    }
    variant->live_at = epoch;
    return RT_OK;
}

infiniStatus_t rt_variant_resolve(rt_variant *variant, char *temp_base) {
    const rt_program *program = variant->program;
    if (!variant->pointers && !(variant->pointers = RT_NEW_ITEMS(void *, program->uses.count))) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        uintptr_t shift = 0;
        if (use->kind == RT_USE_TEMP) {
            const rt_temp *temp = &program->temps.items[use->owner];
            shift = (uintptr_t)temp_base + temp->offset - temp->placeholder;
        } else {
            const rt_binding *binding = rt_bindings_find(&variant->bindings, use->address);
            shift = binding ? binding->actual - binding->recorded : 0;
        }
        variant->pointers[i] = (void *)(use->address + shift);
    }
    variant->temp_base = temp_base;
    return RT_OK;
}

infiniStatus_t rt_variant_call(const rt_variant *variant, size_t op, const rt_running *on) {
    const rt_op *recorded = &variant->program->ops.items[op];
    infinirtOp_t descriptor = rt_op_descriptor(recorded);
    return rt_op_call(&descriptor, variant->pointers + recorded->first_use, recorded->args, on);
}
