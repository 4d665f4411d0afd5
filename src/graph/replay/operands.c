/* The pointers and values that a replay gives its operations. */
#include "graph/replay/bindings.h"

static void resolve_all(rt_operands *operands, const rt_program *program) {
    for (size_t i = 0; i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        uintptr_t address = use->address;
        if (use->kind == RT_USE_TEMP) {
            const rt_temp *temp = &program->temps.items[use->owner];
            address += (uintptr_t)operands->temp_base + temp->offset - temp->placeholder;
        } else if (use->kind == RT_USE_VALUE) {
            address = (uintptr_t)operands->values + program->values.items[use->owner].offset;
        }
        operands->pointers[i] = (void *)address;
    }
}

static void shift(void **pointers, const rt_binding_set *set, const rt_binding *binding,
                  uintptr_t by) {
    const rt_sorted_use *end = set->index->uses + binding->end;
    for (const rt_sorted_use *use = set->index->uses + binding->first; use < end; use++) {
        pointers[use->use] = (void *)(use->address + by);
    }
}

static bool map_same_uses(const rt_binding_set *a, const rt_binding_set *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        same = a->items[i].first == b->items[i].first && a->items[i].end == b->items[i].end;
    }
    return same;
}

infiniStatus_t rt_operands_change(rt_operands *operands, const rt_program *program,
                                  rt_binding_set *set, char *temp_base) {
    rt_binding_set *old = operands->bound;
    if (!old) { /* the values follow the pointers */
        size_t offset = rt_align_up((program->uses.count + 1) * sizeof(void *), 16);
        if (!(operands->pointers = malloc(offset + program->value_bytes))) {
            return rt_fail_no_memory();
        }
        operands->values = (char *)operands->pointers + offset;
    }
    const bool is_fresh = !old || operands->temp_base != temp_base;
    const bool only_moves = !is_fresh && map_same_uses(old, set);
    operands->temp_base = temp_base;
    if (is_fresh) {
        resolve_all(operands, program);
    }
    for (size_t i = 0; !is_fresh && !only_moves && i < old->count; i++) {
        shift(operands->pointers, old, &old->items[i], 0);
    }
    for (size_t i = 0; i < set->count; i++) {
        const uintptr_t by = set->items[i].actual - set->items[i].recorded;
        if (!only_moves || by != old->items[i].actual - old->items[i].recorded) {
            shift(operands->pointers, set, &set->items[i], by);
        }
    }
    operands->bound = rt_retain(set);
    rt_release(old);
    return RT_OK;
}

void rt_operands_end(rt_operands *operands) {
    free((void *)operands->pointers);
    rt_release(operands->bound);
}

void rt_read_values(char *copies, const rt_program *program, const rt_binding_set *set,
                    void *const *sources) {
    for (size_t i = 0; i < program->values.count; i++) {
        const rt_value *value = &program->values.items[i];
        const void *source = sources ? sources[i] : (void *)rt_bound_address(set, value->address);
        char *copy = copies + value->offset;
        /* A call of memcpy would take longer than the operation that uses the value. */
        if (value->size == sizeof(uint32_t)) {
            memcpy(copy, source, sizeof(uint32_t));
        } else if (value->size == sizeof(uint64_t)) {
            memcpy(copy, source, sizeof(uint64_t));
        } else if (value->size) {
            memcpy(copy, source, value->size);
        }
    }
}
