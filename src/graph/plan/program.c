#include "graph/plan/program.h"

#include "base/unwind.h"

static void free_program(rt_deferred *deferred) {
    rt_program *program = RT_CONTAINER(deferred, rt_program, releasing);
    for (size_t i = 0; program->has_releases && i < program->ops.count; i++) {
        if (program->ops.items[i].release) {
            rt_call_release(program->ops.items[i].release, program->ops.items[i].args);
        }
    }
    rt_release(program->resources);
    free(program->ops.items);
    free(program);
}

/* Its memory goes back now, in whatever call this is. Only users' code has to wait. */
static void destroy(rt_object *object) {
    rt_program *program = (rt_program *)object;
    rt_resources_let_go(program->resources);
    rt_release(program->plan);
    free(program->uses.items);
    free(program->copy_uses.items);
    free(program->values.items);
    free(program->value_users.items);
    free(program->parts.items);
    free(program->temps.items);
    free(program->steps);
    program->releasing = (rt_deferred){.run = free_program, .kind = RT_USER_RELEASE};
    if (program->has_releases) {
        rt_defer_due(program->device, &program->releasing);
    } else {
        free_program(&program->releasing);
    }
}

rt_program *rt_program_create(rt_stream *stream) {
    rt_program *program = calloc(1, sizeof *program);
    if (!program || !(program->resources = rt_resources_create(stream->device))) {
        free(program);
        return NULL;
    }
    rt_object_init(&program->object, destroy);
    program->device = stream->device;
    program->stream = stream;
    program->stream_life = stream->life;
    return program;
}

uint32_t rt_program_user(const rt_program *program, size_t use) {
    uint32_t first = 0;
    for (uint32_t end = (uint32_t)program->ops.count; end - first > 1;) {
        uint32_t middle = (first + end) / 2;
        *(program->ops.items[middle].first_use <= use ? &first : &end) = middle;
    }
    return first;
}

infiniStatus_t rt_program_fail_freed(const rt_program *program, size_t use) {
    const rt_op *op = &program->ops.items[rt_program_user(program, use)];
    return rt_fail_on(program->device, INFINI_STATUS_STALE_MEMORY,
                      "operation \"%s\", buffer %zu: %p has been freed since it was recorded",
                      op->name, use - op->first_use, (void *)program->uses.items[use].address);
}

/* For structs that start with an address. */
static int by_address(const void *left, const void *right) {
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

void rt_extents_sort(rt_extent *extents, size_t count) {
    qsort(extents, count, sizeof *extents, by_address);
}

size_t rt_extents_merge(rt_extent *extents, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && extents[i].begin < extents[kept - 1].end) {
            extents[kept - 1].end = RT_MAX(extents[kept - 1].end, extents[i].end);
            extents[kept - 1].written |= extents[i].written;
        } else {
            extents[kept++] = extents[i];
        }
    }
    return kept;
}

rt_sorted_use *rt_program_sort_uses(const rt_program *program, unsigned kinds, size_t *count) {
    rt_sorted_use *sorted = RT_NEW_ITEMS(rt_sorted_use, program->uses.count);
    *count = 0;
    for (uint32_t op = 0; sorted && op < program->ops.count; op++) {
        const uint32_t first = program->ops.items[op].first_use;
        for (uint32_t use = first; use < first + program->ops.items[op].use_count; use++) {
            if (kinds >> program->uses.items[use].kind & 1) {
                sorted[(*count)++] = (rt_sorted_use){program->uses.items[use].address, use, op};
            }
        }
    }
    if (sorted) {
        qsort(sorted, *count, sizeof *sorted, by_address);
    }
    return sorted;
}
