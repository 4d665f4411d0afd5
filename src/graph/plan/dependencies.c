#include "graph/plan/dependencies.h"

/* A read that spans more fragments counts as a write, which merges them. That adds a little order,
 * and keeps many wide reads after many narrow writes from taking quadratic time. */
enum { MAX_FRAGMENTS_READ = 64 };

void rt_dependencies_begin(rt_dependencies *state, const rt_device *device) {
    unsigned lanes = rt_is_cpu(device) ? RT_MIN(2 * rt_thread_count(), RT_MAX_LANES) : 0;
    *state = (rt_dependencies){.lanes = RT_MAX(lanes, RT_GPU_LANES)};
}

void rt_dependencies_forget_ranges(rt_dependencies *state) {
    free(state->ranges.nodes.items);
    free(state->readers.items);
    *state = (rt_dependencies){.lanes = state->lanes, .clocks = state->clocks};
}

void rt_dependencies_end(rt_dependencies *state) {
    rt_dependencies_forget_ranges(state);
    free(state->clocks.items);
}

/* The operation that is being added. */
typedef struct {
    rt_dependencies *state;
    const rt_op *ops;
    rt_tick tick;
    rt_tick needs[RT_MAX_LANES]; /* for each lane, the latest operation that it conflicts with */
} arrival;

static void need(arrival *op, rt_tick other) {
    if (other && other != op->tick) {
        rt_tick *latest = &op->needs[op->ops[other - 1].lane];
        *latest = RT_MAX(*latest, other);
    }
}

/* Room for every list that two cuts and one read can make. */
static bool reserve_readers(rt_dependencies *state) {
    if (!RT_RESERVE(state->readers, 2 * state->lanes + MAX_FRAGMENTS_READ + 4)) {
        return false;
    }
    state->readers.count += !state->readers.count;
    return true;
}

static uint32_t new_reader(rt_dependencies *state, rt_tick tick, uint32_t next) {
    uint32_t index = state->first_free_reader;
    if (index) {
        state->first_free_reader = state->readers.items[index].next;
    } else {
        index = (uint32_t)state->readers.count++;
    }
    state->readers.items[index] = (rt_reader){tick, next};
    return index;
}

static void drop_reader(rt_dependencies *state, uint32_t *link) {
    uint32_t index = *link;
    *link = state->readers.items[index].next;
    state->readers.items[index].next = state->first_free_reader;
    state->first_free_reader = index;
}

/* The fragment that starts at `address`, cut from its neighbour if need be. */
static rt_fragment *start_at(rt_dependencies *state, uintptr_t address) {
    rt_fragment *fragment = rt_ranges_at(&state->ranges, address);
    if (fragment->begin != address) {
        fragment = rt_ranges_cut(&state->ranges, address);
        for (uint32_t *link = &fragment->readers; *link; link = &state->readers.items[*link].next) {
            rt_reader shared = state->readers.items[*link];
            *link = new_reader(state, shared.tick, shared.next);
        }
    }
    return fragment;
}

/* Readers that precede the newest one are implied by it, so a list has about one for each lane. */
static void add_reader(arrival *op, rt_fragment *fragment) {
    rt_dependencies *state = op->state;
    need(op, fragment->writer);
    if (fragment->readers) {
        rt_reader *newest = &state->readers.items[fragment->readers];
        if (newest->tick == op->tick) {
            return;
        }
        const rt_tick *clock = rt_clock_of(state, newest->tick - 1);
        for (uint32_t *link = &newest->next; *link;) {
            rt_reader *older = &state->readers.items[*link];
            if (clock[op->ops[older->tick - 1].lane] >= older->tick) {
                drop_reader(state, link);
            } else {
                link = &older->next;
            }
        }
    }
    fragment->readers = new_reader(state, op->tick, fragment->readers);
}

static void supersede(arrival *op, rt_fragment *fragment) {
    need(op, fragment->writer);
    while (fragment->readers) {
        need(op, op->state->readers.items[fragment->readers].tick);
        drop_reader(op->state, &fragment->readers);
    }
}

static bool try_to_read(arrival *op, rt_fragment *fragment, uintptr_t end) {
    for (int count = 0; count < MAX_FRAGMENTS_READ; count++) {
        add_reader(op, fragment);
        if (fragment->end == end) {
            return true;
        }
        fragment = rt_ranges_at(&op->state->ranges, fragment->end);
    }
    return false;
}

static void add_use(arrival *op, const rt_use *use) {
    rt_dependencies *state = op->state;
    uintptr_t end = use->address + use->size;
    rt_fragment *fragment = start_at(state, use->address);
    if (fragment->end != end && end != UINTPTR_MAX) {
        start_at(state, end);
        fragment = rt_ranges_at(&state->ranges, use->address);
    }
    bool writes = use->access & INFINIRT_ACCESS_WRITE;
    if (!writes) {
        if (try_to_read(op, fragment, end)) {
            return;
        }
        fragment = rt_ranges_at(&state->ranges, use->address);
    }
    supersede(op, fragment);
    while (fragment->end != end) {
        rt_fragment absorbed = rt_ranges_absorb_next(&state->ranges);
        supersede(op, &absorbed);
        writes |= absorbed.written;
    }
    fragment->writer = op->tick;
    fragment->written |= writes;
}

/* What precedes the operations that `op` needs. */
static void implied_clock(const arrival *op, unsigned lane_count, rt_tick *clock) {
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (op->needs[lane]) {
            const rt_tick *theirs = rt_clock_of(op->state, op->needs[lane] - 1);
            for (unsigned i = 0; i < lane_count; i++) {
                clock[i] = RT_MAX(clock[i], theirs[i]);
            }
        }
    }
}

/* Best is a lane that ends with a direct predecessor, then one that ends with any predecessor, then
 * an empty one. Failing those, the lane that has been quiet longest. */
static unsigned choose_lane(const arrival *op, unsigned lane_count, const rt_tick *implied) {
    const rt_tick *tails = op->state->tails;
    unsigned finished = lane_count;
    unsigned quietest = 0;
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (implied[lane] == tails[lane]) {
            finished = RT_MIN(finished, lane);
        } else if (op->needs[lane] == tails[lane]) {
            return lane;
        }
        quietest = tails[lane] < tails[quietest] ? lane : quietest;
    }
    return finished < op->state->lanes ? finished : quietest;
}

bool rt_dependencies_add(rt_dependencies *state, rt_program *program, rt_op *op) {
    if (!RT_RESERVE(state->clocks, state->lanes) || !RT_RESERVE(program->edges, state->lanes)) {
        return false;
    }
    unsigned lane_count = program->lane_count;
    arrival added;
    added.state = state;
    added.ops = program->ops.items;
    added.tick = (rt_tick)program->ops.count + 1;
    memset(added.needs, 0, state->lanes * sizeof(rt_tick));
    for (uint32_t i = 0; i < op->use_count; i++) {
        const rt_use *use = &program->uses.items[op->first_use + i];
        if (!rt_ranges_reserve(&state->ranges) || !reserve_readers(state)) {
            return false;
        }
        if (use->size) {
            add_use(&added, use);
        }
    }
    bool concurrent = op->flags & INFINIRT_OP_CONCURRENT;
    if (concurrent) {
        need(&added, state->last_barrier);
    } else {
        memcpy(added.needs, state->tails, lane_count * sizeof(rt_tick));
        state->last_barrier = added.tick;
    }

    rt_tick *clock =
        memset(&state->clocks.items[state->clocks.count], 0, state->lanes * sizeof *clock);
    state->clocks.count += state->lanes;
    implied_clock(&added, lane_count, clock);
    op->lane = (uint8_t)(concurrent ? choose_lane(&added, lane_count, clock) : 0);
    if (RT_MAX(clock[op->lane], added.needs[op->lane]) != state->tails[op->lane]) {
        added.needs[op->lane] = state->tails[op->lane];
        implied_clock(&added, lane_count, clock);
    }
    op->first_edge = (uint32_t)program->edges.count;
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (added.needs[lane] > clock[lane]) {
            clock[lane] = added.needs[lane];
            RT_APPEND(program->edges) = clock[lane] - 1;
            op->edge_count++;
        }
    }
    state->tails[op->lane] = added.tick;
    program->lane_count = RT_MAX(lane_count, op->lane + 1U);
    return true;
}

const rt_fragment *rt_dependencies_find(rt_dependencies *state, uintptr_t address, size_t size,
                                        bool written) {
    static const rt_fragment untouched = {.end = UINTPTR_MAX};
    for (uintptr_t end = address + RT_MIN(size, ~address); address < end;) {
        const rt_fragment *fragment =
            state->ranges.root ? rt_ranges_at(&state->ranges, address) : &untouched;
        if (fragment->written == written) {
            return fragment;
        }
        address = fragment->end;
    }
    return NULL;
}
