#include "graph/replay/bindings.h"

#include "base/settings.h"
#include "graph/record/builder.h"
#include "work/transfer.h"

enum { MAX_BINDINGS = 1 << 20 };

static void destroy_index(rt_object *object) {
    rt_address_index *index = (rt_address_index *)object;
    free(index->uses);
    free(index->extents);
    free(index);
}

rt_address_index *rt_address_index_create(const rt_program *program) {
    rt_address_index *index = calloc(1, sizeof *index);
    if (!index) {
        return NULL;
    }
    rt_object_init(&index->object, destroy_index);
    index->uses = rt_program_sort_uses(program, 1U << RT_USE_MEMORY, &index->use_count);
    index->extents = RT_NEW_ITEMS(rt_extent, index->use_count);
    if (!index->uses || !index->extents) {
        rt_release(index);
        return NULL;
    }
    for (size_t i = 0; i < index->use_count; i++) {
        const rt_use *use = &program->uses.items[index->uses[i].use];
        if (use->size) {
            index->extents[index->extent_count++] = (rt_extent){
                use->address, use->address + use->size, use->access & INFINIRT_ACCESS_WRITE};
        }
    }
    index->extent_count = rt_extents_merge(index->extents, index->extent_count);
    return index;
}

/* The index of the first of `count` sorted items for which `is_past`, an expression of `at`, holds.
 */
#define FIRST_WHERE(count, is_past)                                                                \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            const size_t at = (low_ + high_) / 2;                                                  \
            const bool is_past_ = (is_past);                                                       \
            high_ = is_past_ ? at : high_;                                                         \
            low_ = is_past_ ? low_ : at + 1;                                                       \
        }                                                                                          \
        low_;                                                                                      \
    })

static const rt_binding *first_ending_after(const rt_binding_set *set, uintptr_t address) {
    size_t first = FIRST_WHERE(set->count, set->items[at].recorded + set->items[at].size > address);
    return first < set->count ? &set->items[first] : NULL;
}

const rt_binding *rt_binding_find(const rt_binding_set *set, uintptr_t address) {
    const rt_binding *binding = first_ending_after(set, address);
    return binding && binding->recorded <= address ? binding : NULL;
}

static void destroy_set(rt_object *object) { free(object); }

static int by_recorded(const void *left, const void *right) {
    uintptr_t a = ((const rt_binding *)left)->recorded;
    uintptr_t b = ((const rt_binding *)right)->recorded;
    return (a > b) - (a < b);
}

static infiniStatus_t fill_set(rt_binding_set *set, const infinirtBinding_t *given, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const rt_binding binding = {.recorded = (uintptr_t)given[i].recorded,
                                    .actual = (uintptr_t)given[i].actual,
                                    .size = given[i].size};
        if (!binding.size) {
            continue;
        }
        RT_REQUIRE(binding.recorded && binding.actual, INFINI_STATUS_NULL_POINTER,
                   "binding %zu has a NULL address", i);
        RT_REQUIRE(binding.size <= ~RT_MAX(binding.recorded, binding.actual),
                   INFINI_STATUS_BAD_PARAM,
                   "binding %zu: a size of %zu overflows the address space", i, binding.size);
        RT_REQUIRE(!rt_is_placeholder(binding.recorded), INFINI_STATUS_BAD_PARAM,
                   "binding %zu is of a temporary, which has no memory of its own to replace", i);
        size_t place = set->count++;
        for (;
             count <= RT_FEW_BINDINGS && place && set->items[place - 1].recorded > binding.recorded;
             place--) {
            set->items[place] = set->items[place - 1];
        }
        set->items[place] = binding;
        set->hash += rt_hash(binding.recorded * 31 + binding.size, 63) ^ binding.actual;
    }
    if (count > RT_FEW_BINDINGS) {
        qsort(set->items, set->count, sizeof *set->items, by_recorded);
    }
    for (const rt_binding *lower = set->items; lower + 1 < set->items + set->count; lower++) {
        RT_REQUIRE(lower->recorded + lower->size <= lower[1].recorded, INFINI_STATUS_BAD_PARAM,
                   "two bindings both map %p", (void *)lower[1].recorded);
    }
    return RT_OK;
}

infiniStatus_t rt_binding_set_read(const infinirtBinding_t *given, size_t count,
                                   rt_binding_room *room, rt_binding_set **set) {
    RT_REQUIRE(given || !count, INFINI_STATUS_NULL_POINTER, "`bindings` is NULL");
    RT_REQUIRE(count <= MAX_BINDINGS, INFINI_STATUS_BAD_PARAM, "%zu bindings; the limit is %d",
               count, MAX_BINDINGS);
    *set =
        count <= RT_FEW_BINDINGS ? &room->set : malloc(sizeof **set + count * sizeof(rt_binding));
    if (!*set) {
        return rt_fail_no_memory();
    }
    (*set)->hash = (*set)->count = 0;
    return fill_set(*set, given, count);
}

rt_binding_set *rt_binding_set_copy(const rt_binding_set *read) {
    rt_binding_set *made = malloc(sizeof *made + read->count * sizeof(rt_binding));
    if (made) {
        *made = (rt_binding_set){.hash = read->hash, .count = read->count};
        rt_object_init(&made->object, destroy_set);
        memcpy(made->items, read->items, read->count * sizeof(rt_binding));
    }
    return made;
}

bool rt_binding_sets_equal(const rt_binding_set *a, const rt_binding_set *b) {
    bool equal = a->hash == b->hash && a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        equal = memcmp(&a->items[i], &b->items[i], offsetof(rt_binding, first)) == 0;
    }
    return equal;
}

static bool is_cut(const rt_binding_set *set, uintptr_t address, size_t size) {
    const rt_binding *binding = size ? first_ending_after(set, address) : NULL;
    return binding && binding->recorded < address + size &&
           (binding->recorded > address || binding->recorded + binding->size < address + size);
}

static infiniStatus_t name_cut_buffer(const rt_binding_set *set, const rt_program *program) {
    size_t index = 0;
    while (!is_cut(set, program->uses.items[index].address, program->uses.items[index].size)) {
        index++;
    }
    const rt_op *op = &program->ops.items[rt_program_user(program, index)];
    return rt_fail(INFINI_STATUS_BAD_PARAM, "a binding cuts through buffer %zu of operation \"%s\"",
                   index - op->first_use, op->name);
}

static size_t first_extent_after(const rt_address_index *index, uintptr_t address) {
    return FIRST_WHERE(index->extent_count, index->extents[at].end > address);
}

/* Finds the uses that the binding maps, and `*moved`: the span of their bytes where they go. */
static bool locate_binding(rt_binding *binding, const rt_address_index *index, rt_extent *moved) {
    const uintptr_t begin = binding->recorded, end = begin + binding->size;
    binding->first = (uint32_t)FIRST_WHERE(index->use_count, index->uses[at].address >= begin);
    binding->end = (uint32_t)FIRST_WHERE(index->use_count, index->uses[at].address >= end);
    *moved = (rt_extent){0};
    for (size_t i = first_extent_after(index, begin);
         i < index->extent_count && index->extents[i].begin < end; i++) {
        const rt_extent *extent = &index->extents[i];
        if (extent->begin < begin || extent->end > end) {
            return false;
        }
        moved->begin = moved->end ? moved->begin : extent->begin - begin + binding->actual;
        moved->end = extent->end - begin + binding->actual;
        moved->written |= extent->written;
    }
    return true;
}

static bool conflict(const rt_extent *a, const rt_extent *b) {
    return a->begin < b->end && b->begin < a->end && (a->written || b->written);
}

static bool meets_unbound_memory(const rt_binding_set *set, const rt_extent *moved) {
    const rt_address_index *index = set->index;
    for (size_t i = first_extent_after(index, moved->begin);
         i < index->extent_count && index->extents[i].begin < moved->end; i++) {
        if (conflict(moved, &index->extents[i]) && !rt_binding_find(set, index->extents[i].begin)) {
            return true;
        }
    }
    return false;
}

/* The dependencies were found from the recorded addresses, so they hold only if no extent that is
 * written meets another. */
static infiniStatus_t require_no_new_conflict(const rt_binding_set *set) {
    const size_t count = set->index->extent_count;
    rt_extent *moved = RT_NEW_ITEMS(rt_extent, count);
    if (!moved) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < count; i++) {
        moved[i] = set->index->extents[i];
        moved[i].begin = rt_bound_address(set, moved[i].begin);
        moved[i].end += moved[i].begin - set->index->extents[i].begin;
    }
    rt_extents_sort(moved, count);
    bool conflicts = false;
    for (size_t i = 0, used_to = 0, written_to = 0; i < count; i++) {
        conflicts |= moved[i].begin < (moved[i].written ? used_to : written_to);
        used_to = RT_MAX(used_to, moved[i].end);
        written_to = moved[i].written ? RT_MAX(written_to, moved[i].end) : written_to;
    }
    free(moved);
    RT_REQUIRE(!conflicts, INFINI_STATUS_BAD_PARAM,
               "the bindings make a buffer that is written overlap another, which it did not when "
               "they were recorded");
    return RT_OK;
}

/* Comparing whole spans clears most sets without a look at every extent. */
static infiniStatus_t require_same_conflicts(rt_binding_set *set, const rt_program *program) {
    rt_extent spans[RT_FEW_BINDINGS];
    bool may_conflict = set->count > RT_FEW_BINDINGS;
    for (size_t i = 0; i < set->count; i++) {
        rt_extent *span = &spans[i % RT_FEW_BINDINGS];
        if (!locate_binding(&set->items[i], set->index, span)) {
            return name_cut_buffer(set, program);
        }
        may_conflict = may_conflict || meets_unbound_memory(set, span);
        for (size_t other = 0; other < i && !may_conflict; other++) {
            may_conflict = conflict(span, &spans[other]);
        }
    }
    return may_conflict ? require_no_new_conflict(set) : RT_OK;
}

static infiniStatus_t watch_actual(rt_binding *binding, rt_allocation_kind also_allowed) {
    rt_allocation_view view = rt_allocation_watch((void *)binding->actual);
    bool ours = view.kind == RT_ALLOCATION_DEVICE || view.kind == RT_ALLOCATION_HOST;
    RT_REQUIRE(ours || view.kind == RT_ALLOCATION_NONE || view.kind == also_allowed,
               INFINI_STATUS_STALE_MEMORY,
               "%p is bound to %p, which has been freed or is a temporary",
               (void *)binding->recorded, (void *)binding->actual);
    RT_REQUIRE(!ours || binding->actual + binding->size <= view.base + view.size,
               INFINI_STATUS_BAD_PARAM, "the binding to %p runs past its allocation of %zu bytes",
               (void *)binding->actual, view.size);
    binding->allocation = ours ? view.allocation : NULL;
    binding->serial = ours ? view.serial : 0;
    return RT_OK;
}

/* A copy's route was chosen when it was recorded, from where its two sides lived. */
static bool suits_copy(const rt_side *side, const rt_device *stream_device, uintptr_t address) {
    const rt_place *was = &side->place;
    rt_allocation_view view = rt_allocation_find((void *)address);
    if (view.kind == RT_ALLOCATION_NONE) { /* a launch would take it to be what its kind says */
        return !was->ours || was->device == stream_device || side->within_host;
    }
    rt_place now = view.kind == RT_ALLOCATION_PLACEHOLDER || view.kind == RT_ALLOCATION_FREED
                       ? (rt_place){.device = (rt_device *)stream_device}
                       : rt_place_of(&view, true);
    return now.device == was->device &&
           (now.pinned_for == was->pinned_for || side->within_host || rt_is_cpu(stream_device) ||
            (was->pinned_for == INFINI_DEVICE_CPU && was->counts_as_pinned));
}

static infiniStatus_t require_suitable_memory(const rt_binding_set *set,
                                              const rt_program *program) {
    for (size_t i = 0; i < program->copy_uses.count; i++) {
        const rt_copy_use *copy = &program->copy_uses.items[i];
        const rt_use *use = &program->uses.items[copy->use];
        const uintptr_t address = rt_bound_address(set, use->address);
        if (address != use->address) {
            RT_TRY(copy->side.is_host_side ? rt_require_pinned_range(address, use->size) : RT_OK);
            RT_REQUIRE(
                suits_copy(&copy->side, program->device, address), INFINI_STATUS_BAD_PARAM,
                "operation \"%s\" was recorded with memory of %s, and %p is memory of another "
                "device or kind",
                program->ops.items[rt_program_user(program, copy->use)].name,
                copy->side.place.device->name, (void *)address);
        }
    }
    return RT_OK;
}

static bool maps_a_value(const rt_binding *binding, const rt_program *program) {
    size_t i = 0;
    while (i < program->values.count &&
           program->values.items[i].address - binding->recorded >= binding->size) {
        i++;
    }
    return i < program->values.count;
}

/* Reserved memory is still watched, so that a range which is not committed is refused. */
static bool is_trusted(const rt_binding *binding, const rt_program *program) {
    if (!rt_bindings_are_trusted(program) || rt_is_placeholder(binding->actual)) {
        return false;
    }
    rt_allocation_view view = rt_allocation_find((void *)binding->actual);
    return view.kind != RT_ALLOCATION_DEVICE || !view.is_reserved;
}

infiniStatus_t rt_binding_set_check(rt_binding_set *set, const rt_program *program,
                                    const rt_address_index *index,
                                    rt_allocation_kind also_allowed) {
    set->index = index;
    RT_TRY(require_same_conflicts(set, program));
    for (rt_binding *binding = set->items; binding < set->items + set->count; binding++) {
        RT_TRY(is_trusted(binding, program) ? RT_OK : watch_actual(binding, also_allowed));
        RT_REQUIRE(!rt_settings.check || binding->first < binding->end ||
                       maps_a_value(binding, program),
                   INFINI_STATUS_CHECK_FAILED, "the binding of %p matches no declared buffer",
                   (void *)binding->recorded);
    }
    for (size_t i = 0; i < program->values.count; i++) {
        const rt_value *value = &program->values.items[i];
        const uintptr_t address = rt_bound_address(set, value->address);
        if (is_cut(set, value->address, value->size)) {
            return name_cut_buffer(set, program);
        }
        RT_TRY(address == value->address ? RT_OK
                                         : rt_require_host_value((void *)address, value->size));
    }
    return require_suitable_memory(set, program);
}

const rt_binding *rt_binding_set_first_freed(const rt_binding_set *set) {
    for (const rt_binding *binding = set->items; binding < set->items + set->count; binding++) {
        if (binding->allocation && !rt_allocation_is_live(binding->allocation, binding->serial)) {
            return binding;
        }
    }
    return NULL;
}

/* Freed memory is no harm where every use of it is bound to something else. */
infiniStatus_t rt_binding_set_require_live(const rt_binding_set *set, const rt_program *program) {
    const rt_watch *stale = rt_resources_first_stale(program->resources);
    if (stale && !program->plan) {
        return rt_fail_on(program->device, INFINI_STATUS_STALE_MEMORY,
                          "operation \"%s\" uses memory that has been freed since it was captured",
                          stale->first_user);
    }
    for (size_t i = 0; stale && i < program->uses.count; i++) {
        const rt_use *use = &program->uses.items[i];
        const uint32_t watch = use->kind == RT_USE_VALUE ? program->values.items[use->owner].watch
                               : use->kind == RT_USE_MEMORY ? use->owner
                                                            : 0;
        if (watch && rt_watch_is_stale(&program->resources->watches.items[watch - 1]) &&
            !rt_binding_find(set, use->address)) {
            return rt_program_fail_freed(program, i);
        }
    }
    return RT_OK;
}
