#include "graph/record/builder.h"

#include "base/settings.h"
#include "graph/plan/placement.h"
#include "graph/plan/schedule.h"
#include "graph/record/placeholder.h"

enum { MAX_OPS = 1 << 25 };

infiniStatus_t rt_builder_begin(rt_builder *builder, rt_device *device) {
    *builder = (rt_builder){.program = rt_program_create(device)};
    rt_dependencies_begin(&builder->dependencies, device);
    return builder->program ? RT_OK : rt_fail_no_memory();
}

infiniStatus_t rt_require_pinned_range(uintptr_t address, size_t size) {
    rt_allocation_view view = rt_allocation_find((void *)address);
    RT_REQUIRE(view.kind != RT_ALLOCATION_NONE && address + size <= view.base + view.size,
               INFINI_STATUS_INVALID_STATE,
               "a recorded copy cannot use pageable host memory (%p), which may be gone or "
               "changed by the replay; use infinirtMallocHost or infinirtHostRegister",
               (void *)address);
    return RT_OK;
}

static bool is_host_side(const rt_work *work, size_t buffer) {
    return buffer < 32 && work->host_sides >> buffer & 1;
}

infiniStatus_t rt_require_pinned(const rt_work *work) {
    for (size_t i = 0; work->host_sides && i < work->buffer_count; i++) {
        if (is_host_side(work, i)) {
            RT_TRY(rt_require_pinned_range((uintptr_t)work->buffers[i].ptr, work->buffers[i].size));
        }
    }
    return RT_OK;
}

infiniStatus_t rt_use_watch(rt_holdings *holdings, const char *name, size_t index, rt_use *use) {
    if (!use->size) {
        return RT_OK;
    }
    rt_allocation_view view = rt_allocation_watch((void *)use->address);
    RT_REQUIRE(view.kind != RT_ALLOCATION_FREED, INFINI_STATUS_STALE_MEMORY,
               "operation \"%s\", buffer %zu: its memory has been freed", name, index);
    RT_REQUIRE(view.kind != RT_ALLOCATION_PLACEHOLDER, INFINI_STATUS_STALE_MEMORY,
               "operation \"%s\", buffer %zu: it is a temporary of another recording", name, index);
    if (view.kind == RT_ALLOCATION_NONE) {
        return RT_OK;
    }
    use->kind = RT_USE_WATCHED;
    return rt_holdings_watch(holdings, &view, name, &use->owner);
}

static infiniStatus_t use_temp(rt_builder *builder, const char *name, size_t index,
                               const rt_temp *temp, rt_use *use) {
    infiniStatus_t misuse =
        rt_settings.check ? INFINI_STATUS_CHECK_FAILED : INFINI_STATUS_BAD_PARAM;
    RT_REQUIRE(!temp->ended || !use->size, misuse,
               "operation \"%s\", buffer %zu: the temporary is used after it ended", name, index);
    RT_REQUIRE(use->address + use->size <= temp->placeholder + temp->size, misuse,
               "operation \"%s\", buffer %zu: it runs past its temporary of %zu bytes", name, index,
               temp->size);
    RT_REQUIRE(!rt_settings.check || !(use->access & INFINIRT_ACCESS_READ) ||
                   !rt_dependencies_find(&builder->dependencies, use->address, use->size, false),
               misuse, "operation \"%s\", buffer %zu: the temporary is read before it is written",
               name, index);
    use->kind = RT_USE_TEMP;
    use->owner = (uint32_t)(temp - builder->program->temps.items);
    return RT_OK;
}

infiniStatus_t rt_builder_add(rt_builder *builder, const rt_work *work) {
    rt_program *program = builder->program;
    RT_REQUIRE(program->ops.count < MAX_OPS, INFINI_STATUS_OUT_OF_MEMORY,
               "a recording holds at most %d operations", MAX_OPS);
    rt_op op = {.run = work->op->run,
                .release = work->op->release,
                .name = rt_holdings_name(program->holdings, work->op->name),
                .args = rt_holdings_store(program->holdings, work->args, work->args_size),
                .first_use = (uint32_t)program->uses.count,
                .use_count = (uint16_t)work->buffer_count,
                .flags = (uint8_t)work->op->flags};
    if (builder->out_of_memory || !op.name || !op.args || !RT_RESERVE(program->ops, 1) ||
        !RT_RESERVE(program->uses, work->buffer_count)) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < work->buffer_count; i++) {
        const infinirtBuffer_t *buffer = &work->buffers[i];
        rt_use *use = &program->uses.items[op.first_use + i];
        *use = (rt_use){(uintptr_t)buffer->ptr,  buffer->size,   0,
                        (uint8_t)buffer->access, RT_USE_FOREIGN, is_host_side(work, i)};
        const rt_temp *temp = rt_placeholder_find(program, use->address);
        RT_TRY(temp ? use_temp(builder, op.name, i, temp, use)
                    : rt_use_watch(program->holdings, op.name, i, use));
    }
    if (!rt_dependencies_add(&builder->dependencies, program, &op)) {
        builder->out_of_memory = true;
        return rt_fail_no_memory();
    }
    program->uses.count += work->buffer_count;
    RT_APPEND(program->ops) = op;
    return RT_OK;
}

infiniStatus_t rt_builder_seal(rt_builder *builder) {
    rt_program *program = builder->program;
    rt_dependencies_forget_ranges(&builder->dependencies);
    bool sealed = !builder->out_of_memory && rt_place_temps(program, &builder->dependencies);
    rt_dependencies_end(&builder->dependencies);
    if (sealed && (rt_is_cpu(program->device) || rt_settings.check)) {
        sealed = rt_schedule(program);
    }
    return sealed ? RT_OK : rt_fail_no_memory();
}

void rt_builder_abandon(rt_builder *builder) { rt_dependencies_end(&builder->dependencies); }
