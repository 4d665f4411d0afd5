#include "graph/plan/plan.h"

#include "base/settings.h"
#include "graph/plan/dataflow.h"
#include "graph/plan/placement.h"

static void destroy(rt_object *object) {
    rt_plan *plan = (rt_plan *)object;
    rt_dataflow_destroy(plan->dataflow);
    free(plan->nodes);
    free(plan->edges.items);
    free(plan->room);
    free(plan->order);
    free(plan->branch_bounds);
    free(plan->stages);
    free(plan);
}

static infiniStatus_t require_within_limit(const rt_program *program) {
    RT_REQUIRE(!program->temp_limit || program->temp_bytes <= program->temp_limit,
               INFINI_STATUS_OUT_OF_MEMORY,
               "the temporaries need %zu bytes even in program order, and the limit is %zu",
               program->temp_bytes, program->temp_limit);
    return RT_OK;
}

/* Temporaries first share memory only where the order allows it anyway. If that takes too much they
 * share more, and the order is found again with them where they then lie. */
static infiniStatus_t plan_anew(rt_program *program) {
    rt_plan *plan = program->plan = calloc(1, sizeof *plan);
    if (!plan) {
        return rt_fail_no_memory();
    }
    rt_object_init(&plan->object, destroy);
    rt_clocks clocks = {0};
    rt_placed placed = rt_find_dependencies(program, &clocks)
                           ? rt_place_temps(program, &clocks, true)
                           : RT_PLACE_FAILED;
    free(clocks.ticks);
    clocks.ticks = NULL;
    plan->orders_temps = placed == RT_PLACE_NEEDS_ORDER;
    bool planned = placed != RT_PLACE_FAILED &&
                   (!plan->orders_temps || rt_find_dependencies(program, &clocks));
    free(clocks.ticks);
    if (planned && (rt_is_cpu(program->device) || rt_settings.check)) {
        planned = rt_schedule(plan, program->ops.count);
    }
    return planned ? require_within_limit(program) : rt_fail_no_memory();
}

/* Uses that start at one address, and meet no others, all conflict alike whatever their sizes, up
 * to where the next begin. Any other use may only shrink, which removes conflicts and adds none. */
static size_t *find_room(const rt_program *program) {
    size_t count = 0;
    rt_sorted_use *sorted =
        rt_program_sort_uses(program, 1U << RT_USE_MEMORY | 1U << RT_USE_TEMP, &count);
    size_t *room = sorted ? RT_NEW_ITEMS(size_t, program->uses.count) : NULL;
    const rt_use *uses = program->uses.items;
    uintptr_t covered = 0;
    for (size_t first = 0, end = 0; room && first < count; first = end) {
        const uintptr_t address = sorted[first].address;
        const bool starts_clear = covered <= address;
        for (; end < count && sorted[end].address == address; end++) {
            covered = RT_MAX(covered, address + uses[sorted[end].use].size);
        }
        const rt_use *use = &uses[sorted[first].use], *next = &uses[sorted[end % count].use];
        const bool has_neighbour =
            end < count && (use->kind != RT_USE_TEMP || next->owner == use->owner);
        const uintptr_t limit = has_neighbour ? next->address : UINTPTR_MAX;
        for (size_t i = first; i < end; i++) {
            size_t size = uses[sorted[i].use].size;
            room[sorted[i].use] = size && starts_clear && covered <= limit ? limit - address : size;
        }
    }
    free(sorted);
    return room;
}

/* `planned` has its plan's own sizes if the room has yet to be found. */
static const size_t *room_of(const rt_program *planned) {
    size_t *room = planned->plan->room, *none = NULL;
    if (!room && (room = find_room(planned)) &&
        !atomic_compare_exchange_strong(&planned->plan->room, &none, room)) {
        free(room);
        return none;
    }
    return room;
}

static bool is_same_place(const rt_program *program, const rt_use *use, const rt_program *earlier,
                          const rt_use *was) {
    if (use->kind != was->kind || use->access != was->access) {
        return false;
    }
    if (use->kind != RT_USE_TEMP) {
        return use->address == was->address || use->kind == RT_USE_VALUE;
    }
    return use->owner == was->owner &&
           use->address - program->temps.items[use->owner].placeholder ==
               was->address - earlier->temps.items[was->owner].placeholder;
}

enum { SAME = 0, MEMORY_RESIZED = 1, TEMPS_RESIZED = 2, DIFFERENT = 4 };

static unsigned compare(const rt_program *program, const rt_program *earlier) {
    if (program->ops.count != earlier->ops.count || program->uses.count != earlier->uses.count ||
        program->temps.count != earlier->temps.count ||
        program->temp_limit != earlier->temp_limit) {
        return DIFFERENT;
    }
    for (size_t i = 0; i < program->ops.count; i++) {
        const rt_op *op = &program->ops.items[i], *was = &earlier->ops.items[i];
        if (op->use_count != was->use_count || op->flags != was->flags) {
            return DIFFERENT;
        }
    }
    unsigned changes = SAME;
    const size_t *room = NULL;
    const size_t use_count = program->uses.count;
    const bool same_uses = !use_count || memcmp(program->uses.items, earlier->uses.items,
                                                use_count * sizeof(rt_use)) == 0;
    for (size_t i = 0; !same_uses && i < use_count; i++) {
        const rt_use *use = &program->uses.items[i], *was = &earlier->uses.items[i];
        if (!is_same_place(program, use, earlier, was)) {
            return DIFFERENT;
        }
        if (use->size != was->size && use->kind != RT_USE_VALUE) {
            if (!(room = room ? room : room_of(earlier)) || use->size > room[i]) {
                return DIFFERENT;
            }
            changes |= use->kind == RT_USE_TEMP ? TEMPS_RESIZED : MEMORY_RESIZED;
        }
    }
    for (size_t i = 0; i < program->temps.count; i++) {
        changes |=
            program->temps.items[i].size != earlier->temps.items[i].size ? TEMPS_RESIZED : SAME;
    }
    return changes;
}

/* False if the temporaries no longer fit the plan's order, or memory ran out. */
static bool reuse_plan(rt_program *program, const rt_program *earlier, unsigned changes) {
    program->plan = rt_retain(earlier->plan);
    if (!(changes & TEMPS_RESIZED)) {
        for (size_t i = 0; i < program->temps.count; i++) {
            program->temps.items[i].offset = earlier->temps.items[i].offset;
        }
        program->temp_bytes = earlier->temp_bytes;
        return true;
    }
    rt_clocks clocks = {0};
    bool fits =
        rt_recall_clocks(program, &clocks) && rt_place_temps(program, &clocks, false) == RT_PLACED;
    free(clocks.ticks);
    if (!fits) {
        rt_release(program->plan);
        program->plan = NULL;
    }
    return fits;
}

infiniStatus_t rt_program_seal(rt_program *program, const rt_program *earlier, bool *same_buffers) {
    unsigned changes = earlier ? compare(program, earlier) : DIFFERENT;
    *same_buffers = changes == SAME;
    if (changes == DIFFERENT || !reuse_plan(program, earlier, changes)) {
        RT_TRY(plan_anew(program));
    }
    const uint32_t *order = program->plan->order;
    if (order && !(program->steps = malloc((program->ops.count + 1) * sizeof *program->steps))) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; order && i < program->ops.count; i++) {
        const rt_op *op = &program->ops.items[order[i]];
        program->steps[i] = (rt_step){op->run, op->args, op->first_use, order[i]};
    }
    return RT_OK;
}
