/* The largest temporary goes first, each at the lowest offset that those it conflicts with leave
 * free. If that ends well above the live peak, the ones that stuck out move ahead in the queue and
 * it is tried again. */
#include "graph/placement.h"

#include "graph/extents.h"

enum {
    /* What listing conflicts may cost: this much for each temporary, and a fixed allowance. */
    TESTS_EACH = 48,
    TESTS_ALLOWED = 1 << 24,
    CONFLICTS_EACH = 16,
    CONFLICTS_ALLOWED = 1 << 20,
    /* What further rounds may cost in all, in conflicts visited. */
    RETRY_ALLOWANCE = 1 << 22,
    FRUITLESS_ROUNDS = 64
};

typedef struct {
    float priority;
    uint32_t item;
} queued;

typedef struct {
    rt_lifetimes *lifetimes;
    uint32_t *first_conflict, *conflicts; /* item i's are from first_conflict[i] to that of i + 1 */
    queued *queue;
    size_t *ends; /* of each item placed in this round; 0 for the others */
    rt_extent *taken;
} packing;

typedef struct {
    uint32_t earlier, later;
} pair;
typedef RT_ARRAY(pair) pair_list;

typedef enum { LISTED, TOO_MANY, NO_MEMORY } listing;

/* For each item, what precedes it and all the items after it. */
static rt_tick *find_floors(const rt_lifetimes *lifetimes) {
    size_t size = lifetimes->count * lifetimes->lanes;
    rt_tick *floors = RT_NEW_ITEMS(rt_tick, size);
    for (size_t i = size; floors && i--;) {
        size_t next = i + lifetimes->lanes;
        floors[i] = next < size ? RT_MIN(lifetimes->after[i], floors[next]) : lifetimes->after[i];
    }
    return floors;
}

static listing list_pairs(const rt_lifetimes *lifetimes, pair_list *pairs) {
    rt_tick *floors = find_floors(lifetimes);
    uint32_t *open = RT_NEW_ITEMS(uint32_t, lifetimes->count);
    listing result = floors && open ? LISTED : NO_MEMORY;
    size_t open_count = 0;
    size_t tests = 0;
    for (uint32_t item = 0; result == LISTED && item < lifetimes->count; item++) {
        tests += open_count;
        if (tests > TESTS_ALLOWED + (size_t)TESTS_EACH * item ||
            pairs->count > CONFLICTS_ALLOWED + (size_t)CONFLICTS_EACH * item) {
            result = TOO_MANY;
        } else if (!RT_RESERVE(*pairs, open_count)) {
            result = NO_MEMORY;
        } else {
            size_t kept = 0;
            for (size_t i = 0; i < open_count; i++) {
                if (!rt_lifetime_precedes(lifetimes, open[i], item)) {
                    RT_APPEND(*pairs) = (pair){open[i], item};
                }
                if (!rt_lifetime_ended_by(lifetimes, open[i],
                                          &floors[item * (size_t)lifetimes->lanes])) {
                    open[kept++] = open[i];
                }
            }
            open[kept] = item;
            open_count = kept + 1;
        }
    }
    free(floors);
    free(open);
    return result;
}

static listing list_conflicts(packing *state) {
    size_t count = state->lifetimes->count;
    pair_list pairs = {0};
    listing result = list_pairs(state->lifetimes, &pairs);
    if (result == LISTED) {
        state->first_conflict = RT_NEW_ITEMS(uint32_t, count);
        state->conflicts = RT_NEW_ITEMS(uint32_t, 2 * pairs.count);
        result = state->first_conflict && state->conflicts ? LISTED : NO_MEMORY;
    }
    if (result == LISTED) {
        uint32_t *first = state->first_conflict;
        for (size_t i = 0; i < pairs.count; i++) {
            first[pairs.items[i].earlier]++;
            first[pairs.items[i].later]++;
        }
        for (size_t i = 0; i < count; i++) {
            first[i + 1] += first[i];
        }
        for (size_t i = 0; i < pairs.count; i++) {
            state->conflicts[--first[pairs.items[i].earlier]] = pairs.items[i].later;
            state->conflicts[--first[pairs.items[i].later]] = pairs.items[i].earlier;
        }
    }
    free(pairs.items);
    return result;
}

static int by_priority(const void *left, const void *right) {
    const queued *a = left;
    const queued *b = right;
    if (a->priority != b->priority) {
        return a->priority > b->priority ? -1 : 1;
    }
    return a->item < b->item ? -1 : 1;
}

static size_t lowest_gap(const packing *state, uint32_t item) {
    const rt_lifetime *items = state->lifetimes->items;
    size_t count = 0;
    for (uint32_t i = state->first_conflict[item]; i < state->first_conflict[item + 1]; i++) {
        size_t end = state->ends[state->conflicts[i]];
        if (end) {
            state->taken[count++] = (rt_extent){end - items[state->conflicts[i]].size, end};
        }
    }
    rt_extents_sort(state->taken, count);
    size_t offset = 0;
    for (size_t i = 0; i < count && state->taken[i].begin < offset + items[item].size; i++) {
        offset = RT_MAX(offset, state->taken[i].end);
    }
    return offset;
}

static size_t place_in_queue_order(packing *state) {
    size_t count = state->lifetimes->count;
    qsort(state->queue, count, sizeof *state->queue, by_priority);
    memset(state->ends, 0, count * sizeof *state->ends);
    size_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t item = state->queue[i].item;
        state->ends[item] = lowest_gap(state, item) + state->lifetimes->items[item].size;
        peak = RT_MAX(peak, state->ends[item]);
    }
    return peak;
}

static size_t pack(packing *state) {
    rt_lifetimes *lifetimes = state->lifetimes;
    size_t count = lifetimes->count;
    state->queue = RT_NEW_ITEMS(queued, count);
    state->ends = RT_NEW_ITEMS(size_t, count);
    state->taken = RT_NEW_ITEMS(rt_extent, count);
    if (!state->queue || !state->ends || !state->taken) {
        return 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        state->queue[i] = (queued){(float)lifetimes->items[i].size, i};
    }
    size_t good_enough = rt_lifetimes_peak(lifetimes);
    good_enough += good_enough / 16;
    size_t retries = RETRY_ALLOWANCE / (count + state->first_conflict[count]);
    /* Branches hold more than the recorded order shows, so there the bound may be out of reach. */
    unsigned patience = lifetimes->lanes > 1 ? FRUITLESS_ROUNDS / 16 : FRUITLESS_ROUNDS;
    size_t best = SIZE_MAX;
    for (unsigned fruitless = 0; fruitless < patience; fruitless++) {
        size_t peak = place_in_queue_order(state);
        if (peak < best) {
            best = peak;
            fruitless = 0;
            for (size_t i = 0; i < count; i++) {
                lifetimes->items[i].offset = state->ends[i] - lifetimes->items[i].size;
            }
        }
        if (best <= good_enough || !retries--) {
            break;
        }
        for (size_t i = 0; i < count; i++) {
            state->queue[i].priority *= state->ends[state->queue[i].item] > good_enough ? 1.5F : 1;
        }
    }
    return best;
}

bool rt_place_temps(rt_program *program, const rt_dependencies *dependencies) {
    if (!program->temps.count) {
        return true;
    }
    rt_lifetimes lifetimes;
    packing state = {.lifetimes = &lifetimes};
    bool placed = rt_lifetimes_find(program, dependencies, &lifetimes);
    if (placed && lifetimes.count) {
        listing result = list_conflicts(&state);
        if (result != NO_MEMORY) {
            program->temp_bytes =
                result == LISTED ? pack(&state) : rt_place_in_slots(program, &lifetimes);
        }
        placed = program->temp_bytes > 0;
    }
    for (size_t i = 0; placed && i < lifetimes.count; i++) {
        program->temps.items[lifetimes.items[i].temp].offset = lifetimes.items[i].offset;
    }
    free(state.first_conflict);
    free(state.conflicts);
    free(state.queue);
    free(state.ends);
    free(state.taken);
    rt_lifetimes_end(&lifetimes);
    return placed;
}
