#include "graph/plan/dependencies.h"

#include "graph/plan/ranges.h"

/* A read that spans more fragments counts as a write, which merges them. That adds a little order,
 * and keeps many wide reads after many narrow writes from taking quadratic time. */
enum { MAX_FRAGMENTS_READ = 64 };

typedef struct {
    rt_tick tick;
    uint32_t next;
} rt_reader;

typedef struct {
    unsigned lanes;
    rt_tick tails[RT_MAX_LANES], last_barrier;
    rt_clocks clocks;
    rt_ranges ranges;
    RT_ARRAY(rt_reader) readers; /* index 0 ends a list */
    uint32_t first_free_reader;
} rt_dependencies;

/* The operation that is being added. */
typedef struct {
    rt_dependencies *state;
    const rt_node *ops;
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
        const rt_tick *clock = rt_clock_of(&state->clocks, newest->tick - 1);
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

static void add_use(arrival *op, rt_extent range) {
    rt_dependencies *state = op->state;
    const uintptr_t end = range.end;
    rt_fragment *fragment = start_at(state, range.begin);
    if (fragment->end != end && end != UINTPTR_MAX) {
        start_at(state, end);
        fragment = rt_ranges_at(&state->ranges, range.begin);
    }
    if (!range.written) {
        if (try_to_read(op, fragment, end)) {
            return;
        }
        fragment = rt_ranges_at(&state->ranges, range.begin);
    }
    supersede(op, fragment);
    while (fragment->end != end) {
        rt_fragment absorbed = rt_ranges_absorb_next(&state->ranges);
        supersede(op, &absorbed);
    }
    fragment->writer = op->tick;
}

/* What precedes the operations that `op` needs. */
static void implied_clock(const arrival *op, unsigned lane_count, rt_tick *clock) {
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (op->needs[lane]) {
            const rt_tick *theirs = rt_clock_of(&op->state->clocks, op->needs[lane] - 1);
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

/* Placed temporaries and names each get addresses of their own, which no memory has. */
static rt_extent range_of(const rt_program *program, const rt_use *use) {
    const uintptr_t space = (uintptr_t)1 << RT_PLACEHOLDER_BITS;
    uintptr_t begin = use->address;
    if (use->kind == RT_USE_NAME) {
        begin = (RT_PLACEHOLDER_TAG + 2) * space + begin % space;
        return (rt_extent){begin, begin + 1, true};
    }
    if (use->kind == RT_USE_TEMP && program->plan->orders_temps) {
        const rt_temp *temp = &program->temps.items[use->owner];
        begin += RT_PLACEHOLDER_TAG * space + temp->offset - temp->placeholder;
    }
    return (rt_extent){begin, begin + (use->kind == RT_USE_VALUE ? 0 : use->size),
                       use->access & INFINIRT_ACCESS_WRITE};
}

static bool add_op(rt_dependencies *state, const rt_program *program, uint32_t index) {
    rt_plan *plan = program->plan;
    const rt_op *recorded = &program->ops.items[index];
    rt_node *op = &plan->nodes[index];
    if (!RT_RESERVE(plan->edges, state->lanes)) {
        return false;
    }
    unsigned lane_count = plan->lane_count;
    arrival added;
    added.state = state;
    added.ops = plan->nodes;
    added.tick = index + 1;
    memset(added.needs, 0, state->lanes * sizeof(rt_tick));
    for (uint32_t i = 0; i < recorded->use_count; i++) {
        rt_extent range = range_of(program, &program->uses.items[recorded->first_use + i]);
        if (!rt_ranges_reserve(&state->ranges) || !reserve_readers(state)) {
            return false;
        }
        if (range.begin != range.end) {
            add_use(&added, range);
        }
    }
    bool concurrent = recorded->flags & INFINIRT_OP_CONCURRENT;
    if (concurrent) {
        need(&added, state->last_barrier);
    } else {
        memcpy(added.needs, state->tails, lane_count * sizeof(rt_tick));
        state->last_barrier = added.tick;
    }

    rt_tick *clock = &state->clocks.ticks[(size_t)index * state->lanes];
    implied_clock(&added, lane_count, clock);
    op->lane = (uint8_t)(concurrent ? choose_lane(&added, lane_count, clock) : 0);
    if (RT_MAX(clock[op->lane], added.needs[op->lane]) != state->tails[op->lane]) {
        added.needs[op->lane] = state->tails[op->lane];
        implied_clock(&added, lane_count, clock);
    }
    op->first_edge = (uint32_t)plan->edges.count;
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (added.needs[lane] > clock[lane]) {
            clock[lane] = added.needs[lane];
            RT_APPEND(plan->edges) = clock[lane] - 1;
            op->edge_count++;
        }
    }
    state->tails[op->lane] = added.tick;
    plan->lane_count = RT_MAX(lane_count, op->lane + 1U);
    return true;
}

static bool make_clocks(const rt_program *program, unsigned lanes, rt_clocks *clocks) {
    *clocks = (rt_clocks){lanes, RT_NEW_ITEMS(rt_tick, program->ops.count * lanes)};
    return clocks->ticks != NULL;
}

bool rt_find_dependencies(const rt_program *program, rt_clocks *clocks) {
    rt_plan *plan = program->plan;
    unsigned lanes = rt_is_cpu(program->device) ? RT_MIN(2 * rt_thread_count(), RT_MAX_LANES) : 0;
    rt_dependencies state = {.lanes = RT_MAX(lanes, RT_GPU_LANES)};
    free(plan->nodes);
    plan->nodes = RT_NEW_ITEMS(rt_node, program->ops.count);
    plan->edges.count = plan->lane_count = 0;
    bool found = make_clocks(program, state.lanes, clocks) && plan->nodes;
    state.clocks = *clocks;
    for (uint32_t index = 0; found && index < program->ops.count; index++) {
        found = add_op(&state, program, index);
    }
    free(state.ranges.nodes.items);
    free(state.readers.items);
    return found;
}

bool rt_recall_clocks(const rt_program *program, rt_clocks *clocks) {
    const rt_plan *plan = program->plan;
    if (!make_clocks(program, plan->lane_count, clocks)) {
        return false;
    }
    for (size_t op = 0; op < program->ops.count; op++) {
        rt_tick *clock = &clocks->ticks[op * clocks->lanes];
        for (unsigned edge = 0; edge < plan->nodes[op].edge_count; edge++) {
            const uint32_t before = plan->edges.items[plan->nodes[op].first_edge + edge];
            for (unsigned lane = 0; lane < clocks->lanes; lane++) {
                rt_tick theirs = lane == plan->nodes[before].lane
                                     ? before + 1
                                     : rt_clock_of(clocks, before)[lane];
                clock[lane] = RT_MAX(clock[lane], theirs);
            }
        }
    }
    return true;
}
