#include "graph/plan/lifetimes.h"

static void add_use(rt_lifetimes *lifetimes, size_t index, const rt_tick *clock, unsigned lane,
                    uint32_t op) {
    bool first = lifetimes->items[index].first_op == op;
    rt_tick *after = &lifetimes->after[index * lifetimes->lanes];
    for (unsigned i = 0; i < lifetimes->lanes; i++) {
        after[i] = first ? clock[i] : RT_MIN(after[i], clock[i]);
    }
    lifetimes->last[index * lifetimes->lanes + lane] = op + 1;
    lifetimes->items[index].last_op = op;
}

bool rt_lifetimes_find(const rt_program *program, const rt_clocks *clocks,
                       rt_lifetimes *lifetimes) {
    size_t count = program->temps.count;
    size_t alignment = rt_is_cpu(program->device) ? 64 : 256;
    *lifetimes = (rt_lifetimes){.items = RT_NEW_ITEMS(rt_lifetime, count),
                                .lanes = program->plan->lane_count,
                                .after = RT_NEW_ITEMS(rt_tick, count * program->plan->lane_count),
                                .last = RT_NEW_ITEMS(rt_tick, count * program->plan->lane_count),
                                .by_end = RT_NEW_ITEMS(uint32_t, count),
                                .distance = RT_NEVER_ADD_ORDER};
    uint32_t *item_of = RT_NEW_ITEMS(uint32_t, count); /* its index plus one */
    if (!lifetimes->items || !lifetimes->after || !lifetimes->last || !lifetimes->by_end ||
        !item_of) {
        free(item_of);
        return false;
    }
    for (uint32_t index = 0; index < program->ops.count; index++) {
        const rt_op *op = &program->ops.items[index];
        for (uint32_t i = 0; i < op->use_count; i++) {
            const rt_use *use = &program->uses.items[op->first_use + i];
            if (use->kind != RT_USE_TEMP || !use->size) {
                continue;
            }
            if (!item_of[use->owner]) {
                size_t size = rt_align_up(program->temps.items[use->owner].size +
                                              program->device->ops.block_padding,
                                          alignment);
                lifetimes->items[lifetimes->count++] =
                    (rt_lifetime){size, 0, use->owner, index, index};
                item_of[use->owner] = (uint32_t)lifetimes->count;
            }
            add_use(lifetimes, item_of[use->owner] - 1, rt_clock_of(clocks, index),
                    program->plan->nodes[index].lane, index);
        }
    }
    /* Going backwards, each temporary is first met at its last use. */
    for (size_t i = program->uses.count, left = lifetimes->count; i--;) {
        const rt_use *use = &program->uses.items[i];
        if (use->kind == RT_USE_TEMP && use->size && item_of[use->owner]) {
            lifetimes->by_end[--left] = item_of[use->owner] - 1;
            item_of[use->owner] = 0;
        }
    }
    free(item_of);
    return true;
}

void rt_lifetimes_end(rt_lifetimes *lifetimes) {
    free(lifetimes->items);
    free(lifetimes->after);
    free(lifetimes->last);
    free(lifetimes->by_end);
}

size_t rt_lifetimes_peak(const rt_lifetimes *lifetimes, size_t extra) {
    const rt_lifetime *items = lifetimes->items;
    size_t live = 0;
    size_t peak = 0;
    for (size_t started = 0, ended = 0; started < lifetimes->count; started++) {
        while (items[lifetimes->by_end[ended]].last_op + extra < items[started].first_op) {
            live -= items[lifetimes->by_end[ended++]].size;
        }
        live += items[started].size;
        peak = RT_MAX(peak, live);
    }
    return peak;
}

/* Items that may all have begun before some operation, and that are all used in its lane at or
 * after it, conflict with each other. */
size_t rt_lifetimes_least_unordered(const rt_lifetimes *lifetimes, size_t op_count) {
    size_t *change = RT_NEW_ITEMS(size_t, op_count);
    size_t most = 0;
    for (unsigned lane = 0; change && lane < lifetimes->lanes; lane++) {
        for (size_t item = 0, at = lane; item < lifetimes->count; item++, at += lifetimes->lanes) {
            if (lifetimes->last[at]) {
                change[lifetimes->after[at]] += lifetimes->items[item].size;
                change[lifetimes->last[at]] -= lifetimes->items[item].size;
            }
        }
        for (size_t op = 0, open = 0; op <= op_count; change[op++] = 0) {
            open += change[op];
            most = RT_MAX(most, open);
        }
    }
    free(change);
    return most;
}
