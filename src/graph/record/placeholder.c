#include "graph/record/placeholder.h"

#include <sys/mman.h>

enum { SPACING = 256, FIRST_RANGE = 64 << 20 };
static const size_t max_temp_bytes = (size_t)1 << 40;

static infiniStatus_t add_range(rt_program *program, size_t needed) {
    if (!RT_RESERVE(program->placeholders, 1)) {
        return rt_fail_no_memory();
    }
    size_t doubled = (size_t)FIRST_RANGE << RT_MIN(program->placeholders.count, 14);
    size_t size = RT_MAX(doubled, rt_align_up(needed, FIRST_RANGE));
    void *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    RT_REQUIRE(base != MAP_FAILED, INFINI_STATUS_OUT_OF_MEMORY,
               "cannot reserve %zu bytes of addresses for temporaries: %m", size);
    infiniStatus_t status = rt_placeholder_register(base, size);
    if (status != RT_OK) {
        munmap(base, size);
        return status;
    }
    RT_APPEND(program->placeholders) =
        (rt_placeholder_range){(uintptr_t)base, size, 0, (uint32_t)program->temps.count};
    return RT_OK;
}

infiniStatus_t rt_placeholder_add(rt_program *program, size_t size, void **ptr) {
    RT_REQUIRE(size <= max_temp_bytes, INFINI_STATUS_OUT_OF_MEMORY,
               "a temporary of %zu bytes; the limit is 1 TiB", size);
    if (!RT_RESERVE(program->temps, 1)) {
        return rt_fail_no_memory();
    }
    /* The gap keeps a pointer just past one temporary from meaning the next. */
    size_t spaced = rt_align_up(size + 1, SPACING);
    size_t count = program->placeholders.count;
    if (!count || program->placeholders.items[count - 1].used + spaced >
                      program->placeholders.items[count - 1].size) {
        RT_TRY(add_range(program, spaced));
    }
    rt_placeholder_range *range = &program->placeholders.items[program->placeholders.count - 1];
    RT_APPEND(program->temps) = (rt_temp){.placeholder = range->base + range->used, .size = size};
    *ptr = (void *)(range->base + range->used);
    range->used += spaced;
    return RT_OK;
}

rt_temp *rt_placeholder_find(const rt_program *program, uintptr_t address) {
    size_t end = program->temps.count;
    for (size_t i = program->placeholders.count; i--;) {
        const rt_placeholder_range *range = &program->placeholders.items[i];
        if (address - range->base >= range->size) {
            end = range->first_temp;
            continue;
        }
        /* Most uses are of a recent temporary, so the search gallops back from the newest. */
        rt_temp *temps = program->temps.items;
        size_t first = end - 1;
        for (size_t step = 1; temps[first].placeholder > address; step *= 2) {
            end = first;
            first -= RT_MIN(step, first - range->first_temp);
        }
        while (end - first > 1) {
            size_t middle = (first + end) / 2;
            *(temps[middle].placeholder <= address ? &first : &end) = middle;
        }
        return &temps[first];
    }
    return NULL;
}

void rt_placeholders_end(rt_program *program) {
    for (size_t i = 0; i < program->placeholders.count; i++) {
        void *base = (void *)program->placeholders.items[i].base;
        rt_placeholder_unregister(base);
        munmap(base, program->placeholders.items[i].size);
    }
    free(program->placeholders.items);
    free(program->temps.items);
}
