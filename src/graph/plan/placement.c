/* Temporaries are stacked from the bottom up: of those that could go lowest, the one with the most
 * bytes times lifetime goes next. If the stack ends well above the live peak, the ones that stuck
 * out gain priority, and it is built again. */
#include "graph/plan/placement.h"

enum {
    /* What listing conflicts may cost: this much for each temporary, and a fixed allowance. */
    TESTS_EACH = 48,
    TESTS_ALLOWED = 1 << 24,
    CONFLICTS_EACH = 16,
    CONFLICTS_ALLOWED = 1 << 20,
    /* What further rounds may cost in all, in conflicts visited. */
    RETRY_ALLOWANCE = 1 << 23,
    FRUITLESS_ROUNDS = 256,
    OCTAVE = 256
};

typedef struct {
    size_t floor;      /* the top of the placed items that it conflicts with */
    uint32_t priority; /* a logarithm, in steps of 1/OCTAVE */
    /* It is compared with each of its conflicts in a circle, starting anew whenever it rises. */
    uint32_t cursor, uncompared;
    enum { WAITING, ON_PATH, PLACED } stage;
} block;

typedef struct {
    rt_lifetimes *lifetimes;
    uint32_t *first_conflict, *conflicts; /* item i's are from first_conflict[i] to that of i + 1 */
    block *blocks;
    uint32_t *path; /* items that each wait for the next to be placed */
} packing;

typedef struct {
    uint32_t earlier, later;
} pair;
typedef RT_ARRAY(pair) pair_list;

typedef enum { LISTED, TOO_MANY, NO_MEMORY } listing;

/* For each item, what precedes it and all the items after it. */
static rt_tick *find_horizons(const rt_lifetimes *lifetimes) {
    size_t size = lifetimes->count * lifetimes->lanes;
    rt_tick *horizons = RT_NEW_ITEMS(rt_tick, size);
    for (size_t i = size; horizons && i--;) {
        size_t next = i + lifetimes->lanes;
        horizons[i] =
            next < size ? RT_MIN(lifetimes->after[i], horizons[next]) : lifetimes->after[i];
    }
    return horizons;
}

static listing list_pairs(const rt_lifetimes *lifetimes, pair_list *pairs) {
    rt_tick *horizons = find_horizons(lifetimes);
    uint32_t *open = RT_NEW_ITEMS(uint32_t, lifetimes->count);
    listing result = horizons && open ? LISTED : NO_MEMORY;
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
                if (!rt_lifetime_is_far_behind(lifetimes, open[i], item) &&
                    !rt_lifetime_ended_by(lifetimes, open[i],
                                          &horizons[item * (size_t)lifetimes->lanes])) {
                    open[kept++] = open[i];
                }
            }
            open[kept] = item;
            open_count = kept + 1;
        }
    }
    free(horizons);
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

static uint32_t conflict_count(const packing *state, uint32_t item) {
    return state->first_conflict[item + 1] - state->first_conflict[item];
}

/* An unplaced item that it conflicts with and must let go first, or else the item itself. */
static uint32_t first_in_line(const packing *state, uint32_t item) {
    block *own = &state->blocks[item];
    for (; own->uncompared; own->uncompared--) {
        uint32_t rival = state->conflicts[state->first_conflict[item] + own->cursor];
        const block *other = &state->blocks[rival];
        if (other->stage != PLACED &&
            (other->floor != own->floor ? other->floor < own->floor
                                        : other->priority + (rival < item) > own->priority)) {
            return rival;
        }
        own->cursor = own->cursor + 1 < conflict_count(state, item) ? own->cursor + 1 : 0;
    }
    return item;
}

/* Returns where it ends. */
static size_t place(const packing *state, uint32_t item) {
    size_t end = state->blocks[item].floor + state->lifetimes->items[item].size;
    state->blocks[item].stage = PLACED;
    for (uint32_t i = state->first_conflict[item]; i < state->first_conflict[item + 1]; i++) {
        block *other = &state->blocks[state->conflicts[i]];
        if (other->stage != PLACED && other->floor < end) {
            other->floor = end;
            other->uncompared = conflict_count(state, state->conflicts[i]);
        }
    }
    return end;
}

/* Returns the stack's height. An item that is first in line among its conflicts ends up where one
 * queue of all items would put it, and this way the work stays local. */
static size_t stack(const packing *state) {
    block *blocks = state->blocks;
    uint32_t count = (uint32_t)state->lifetimes->count;
    for (uint32_t i = 0; i < count; i++) {
        blocks[i] = (block){.priority = blocks[i].priority, .uncompared = conflict_count(state, i)};
    }
    size_t height = 0;
    for (uint32_t start = 0; start < count; start++) {
        for (uint32_t item = start, depth = 0; blocks[start].stage != PLACED;) {
            uint32_t next = first_in_line(state, item);
            if (next == item) {
                size_t end = place(state, item);
                height = RT_MAX(height, end);
                next = depth ? state->path[depth - 1] : start;
            } else if (blocks[next].stage == WAITING) {
                blocks[item].stage = ON_PATH;
                state->path[depth++] = item;
            }
            while (blocks[next].stage == ON_PATH) {
                blocks[state->path[--depth]].stage = WAITING;
            }
            item = next;
        }
    }
    return height;
}

/* Close enough, and with no need for libm. */
static uint32_t logarithm(size_t value) {
    int whole = 63 - __builtin_clzll(value);
    return (uint32_t)whole * OCTAVE + (uint32_t)(value * OCTAVE >> whole);
}

static size_t pack(packing *state, size_t good_enough, bool may_retry) {
    rt_lifetime *items = state->lifetimes->items;
    size_t count = state->lifetimes->count;
    block *blocks = state->blocks = RT_NEW_ITEMS(block, count);
    state->path = RT_NEW_ITEMS(uint32_t, count);
    if (!blocks || !state->path) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        blocks[i].priority =
            logarithm(items[i].size) + logarithm(items[i].last_op - items[i].first_op + 1);
    }
    size_t retries = may_retry ? RETRY_ALLOWANCE / (1 + count + state->first_conflict[count]) : 0;
    /* Branches hold more than the recorded order shows, so there the bound may be out of reach. */
    unsigned patience = state->lifetimes->lanes > 1 ? 2 : FRUITLESS_ROUNDS;
    size_t best = SIZE_MAX;
    uint32_t noise = 1;
    for (unsigned fruitless = 0; fruitless < patience; fruitless++) {
        size_t height = stack(state);
        if (height < best) {
            best = height;
            fruitless = 0;
            for (size_t i = 0; i < count; i++) {
                items[i].offset = blocks[i].floor;
            }
        }
        if (best <= good_enough || !retries--) {
            break;
        }
        /* Chance keeps the rounds from going in circles. */
        for (size_t i = 0; i < count; i++) {
            noise = noise * 1664525U + 1013904223U;
            bool sticks_out = blocks[i].floor + items[i].size > good_enough;
            blocks[i].priority += (noise >> 16) % (sticks_out ? 4 * OCTAVE : 1 + 2 * fruitless);
        }
    }
    return best;
}

/* Returns the bytes, or 0 if memory ran out. */
static size_t lay_out(const rt_program *program, rt_lifetimes *lifetimes, size_t good_enough,
                      bool may_retry) {
    packing state = {.lifetimes = lifetimes};
    listing result = list_conflicts(&state);
    size_t bytes = result == LISTED     ? pack(&state, good_enough, may_retry)
                   : result == TOO_MANY ? rt_place_in_slots(program, lifetimes)
                                        : 0;
    free(state.first_conflict);
    free(state.conflicts);
    free(state.blocks);
    free(state.path);
    return bytes;
}

/* The longest that each item can keep its memory after its last use, within the budget. */
static size_t longest_distance(const rt_lifetimes *lifetimes, size_t budget, size_t op_count) {
    size_t fits = 0, too_long = 1;
    while (too_long < op_count && rt_lifetimes_peak(lifetimes, too_long) <= budget) {
        fits = too_long;
        too_long *= 2;
    }
    while (too_long - fits > 1 + fits / 16) {
        size_t middle = (fits + too_long) / 2;
        *(rt_lifetimes_peak(lifetimes, middle) <= budget ? &fits : &too_long) = middle;
    }
    return fits;
}

/* Order between operations that are far apart in the program costs the least parallelism. So memory
 * is reused as late as the limit allows, leaving more room for gaps at each try. */
static size_t lay_out_within(const rt_program *program, rt_lifetimes *lifetimes, size_t peak,
                             size_t limit) {
    for (size_t spare = limit - RT_MIN(peak, limit), tries = 0; lifetimes->distance; spare /= 2) {
        size_t distance =
            ++tries < 4 ? longest_distance(lifetimes, peak + spare, program->ops.count) : 0;
        if (distance != lifetimes->distance) {
            lifetimes->distance = distance;
            size_t bytes = lay_out(program, lifetimes, limit, true);
            /* Stacking can waste a whole item where many have one size, as experts' do. */
            bytes = bytes > limit ? rt_place_in_order(lifetimes) : bytes;
            if (bytes <= limit) {
                return bytes;
            }
        }
    }
    size_t bytes = rt_place_in_order(lifetimes);
    size_t packed = bytes > limit ? lay_out(program, lifetimes, limit, true) : bytes;
    return packed <= bytes ? packed : rt_place_in_order(lifetimes);
}

static rt_placed place_used(rt_program *program, rt_lifetimes *lifetimes, bool is_new_plan) {
    enum { LEAST_ALLOWANCE = 1 << 20 };
    size_t peak = rt_lifetimes_peak(lifetimes, 0);
    size_t limit = program->temp_limit ? program->temp_limit : peak + RT_MAX(peak, LEAST_ALLOWANCE);
    size_t bytes =
        lifetimes->lanes > 1 ? rt_lifetimes_least_unordered(lifetimes, program->ops.count) : 0;
    bytes = bytes > limit ? bytes : lay_out(program, lifetimes, peak + peak / 11, is_new_plan);
    bool needs_order = bytes > limit;
    if (needs_order && is_new_plan) {
        bytes = lay_out_within(program, lifetimes, peak, limit);
    }
    for (size_t i = 0; i < lifetimes->count; i++) {
        program->temps.items[lifetimes->items[i].temp].offset = lifetimes->items[i].offset;
    }
    program->temp_bytes = bytes;
    return !bytes ? RT_PLACE_FAILED : needs_order ? RT_PLACE_NEEDS_ORDER : RT_PLACED;
}

rt_placed rt_place_temps(rt_program *program, const rt_clocks *clocks, bool is_new_plan) {
    if (!program->temps.count) {
        return RT_PLACED;
    }
    rt_lifetimes lifetimes;
    rt_placed placed = !rt_lifetimes_find(program, clocks, &lifetimes) ? RT_PLACE_FAILED
                       : lifetimes.count ? place_used(program, &lifetimes, is_new_plan)
                                         : RT_PLACED;
    rt_lifetimes_end(&lifetimes);
    return placed;
}
