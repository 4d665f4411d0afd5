#include "graph/replay/bindings.h"

#include "graph/record/builder.h"
#include "graph/record/placeholder.h"

static int by_recorded(const void *left, const void *right) {
    uintptr_t a = ((const rt_binding *)left)->recorded;
    uintptr_t b = ((const rt_binding *)right)->recorded;
    return (a > b) - (a < b);
}

/* The first binding that ends after `address`, or NULL. */
static const rt_binding *first_after(const rt_bindings *bindings, uintptr_t address) {
    size_t first = 0;
    for (size_t end = bindings->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (bindings->sorted[middle].recorded + bindings->sorted[middle].size <= address) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first < bindings->count ? &bindings->sorted[first] : NULL;
}

const rt_binding *rt_bindings_find(const rt_bindings *bindings, uintptr_t address) {
    const rt_binding *binding = first_after(bindings, address);
    return binding && binding->recorded <= address ? binding : NULL;
}

static bool is_cut(const rt_bindings *bindings, rt_extent range) {
    const rt_binding *binding = first_after(bindings, range.begin);
    return binding && binding->recorded < range.end &&
           (binding->recorded > range.begin || binding->recorded + binding->size < range.end);
}

static infiniStatus_t name_cut_buffer(const rt_bindings *bindings, const rt_program *program) {
    size_t index = 0;
    for (const rt_use *use = program->uses.items;
         !use->size || !is_cut(bindings, (rt_extent){use->address, use->address + use->size});
         use++) {
        index++;
    }
    const rt_op *op = rt_program_user(program, index);
    return rt_fail(INFINI_STATUS_BAD_PARAM, "a binding cuts through buffer %zu of operation \"%s\"",
                   index - op->first_use, op->name);
}

static bool find_extents(rt_program *program) {
    rt_extent *extents = RT_NEW_ITEMS(rt_extent, program->uses.count);
    size_t count = 0;
    for (size_t i = 0; extents && i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        if (use->kind != RT_USE_TEMP && use->size) {
            extents[count++] = (rt_extent){use->address, use->address + use->size};
        }
    }
    program->extents = extents;
    program->extent_count = extents ? rt_extents_merge(extents, count) : 0;
    return extents != NULL;
}

/* The dependencies were found from the recorded addresses, so they hold only if each extent moves
 * whole and meets no other. */
static infiniStatus_t require_same_overlaps(const rt_bindings *bindings, rt_program *program) {
    if (!program->extents && !find_extents(program)) {
        return rt_fail_no_memory();
    }
    size_t count = program->extent_count;
    for (size_t i = 0; i < count; i++) {
        if (is_cut(bindings, program->extents[i])) {
            return name_cut_buffer(bindings, program);
        }
    }
    rt_extent *moved = RT_NEW_ITEMS(rt_extent, count);
    if (!moved) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < count; i++) {
        const rt_binding *binding = rt_bindings_find(bindings, program->extents[i].begin);
        uintptr_t shift = binding ? binding->actual - binding->recorded : 0;
        moved[i] = (rt_extent){program->extents[i].begin + shift, program->extents[i].end + shift};
    }
    bool overlap = rt_extents_merge(moved, count) != count;
    free(moved);
    RT_REQUIRE(!overlap, INFINI_STATUS_BAD_PARAM,
               "the bindings make declared buffers overlap that did not when they were recorded");
    return RT_OK;
}

/* A recorded copy has been promised pinned memory; pageable memory would be read too late or, in a
 * native graph, at an address that is gone. */
static infiniStatus_t require_pinned_hosts(const rt_bindings *bindings, const rt_program *program) {
    for (size_t i = 0; i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        const rt_binding *binding =
            use->host_side ? rt_bindings_find(bindings, use->address) : NULL;
        if (binding) {
            RT_TRY(rt_require_pinned_range(use->address - binding->recorded + binding->actual,
                                           use->size));
        }
    }
    return RT_OK;
}

infiniStatus_t rt_bindings_make(rt_bindings *bindings, rt_program *program,
                                const infinirtBinding_t *given, size_t count) {
    *bindings = (rt_bindings){RT_NEW_ITEMS(infinirtBinding_t, count), count,
                              RT_NEW_ITEMS(rt_binding, count), 0};
    if (!bindings->given || !bindings->sorted) {
        return rt_fail_no_memory();
    }
    memcpy(bindings->given, given, count * sizeof *given);
    for (size_t i = 0; i < count; i++) {
        rt_binding binding = {(uintptr_t)given[i].recorded, (uintptr_t)given[i].actual,
                              given[i].size, false};
        if (!binding.size) {
            continue;
        }
        RT_REQUIRE(binding.recorded && binding.actual, INFINI_STATUS_NULL_POINTER,
                   "binding %zu has a NULL address", i);
        RT_REQUIRE(binding.size <= ~RT_MAX(binding.recorded, binding.actual),
                   INFINI_STATUS_BAD_PARAM,
                   "binding %zu: a size of %zu overflows the address space", i, binding.size);
        RT_REQUIRE(!rt_placeholder_find(program, binding.recorded), INFINI_STATUS_BAD_PARAM,
                   "binding %zu is of a temporary, which has no memory of its own to replace", i);
        bindings->sorted[bindings->count++] = binding;
    }
    qsort(bindings->sorted, bindings->count, sizeof *bindings->sorted, by_recorded);
    for (size_t i = 1; i < bindings->count; i++) {
        const rt_binding *lower = &bindings->sorted[i - 1];
        RT_REQUIRE(lower->recorded + lower->size <= bindings->sorted[i].recorded,
                   INFINI_STATUS_BAD_PARAM, "two bindings both map %p",
                   (void *)bindings->sorted[i].recorded);
    }
    RT_TRY(require_same_overlaps(bindings, program));
    return require_pinned_hosts(bindings, program);
}

void rt_bindings_end(rt_bindings *bindings) {
    free(bindings->given);
    free(bindings->sorted);
}

infiniStatus_t rt_bindings_require_live(rt_bindings *bindings) {
    for (size_t i = 0; i < bindings->count; i++) {
        rt_binding *binding = &bindings->sorted[i];
        rt_allocation_view view = rt_allocation_watch((void *)binding->actual);
        bool ours = view.kind == RT_ALLOCATION_DEVICE || view.kind == RT_ALLOCATION_HOST;
        RT_REQUIRE(ours || (view.kind == RT_ALLOCATION_NONE && !binding->was_ours),
                   INFINI_STATUS_STALE_MEMORY,
                   "%p is bound to %p, which has been freed or is a temporary",
                   (void *)binding->recorded, (void *)binding->actual);
        RT_REQUIRE(!ours || binding->actual + binding->size <= view.base + view.size,
                   INFINI_STATUS_BAD_PARAM,
                   "the binding to %p runs past its allocation of %zu bytes",
                   (void *)binding->actual, view.size);
        binding->was_ours = ours;
    }
    return RT_OK;
}
