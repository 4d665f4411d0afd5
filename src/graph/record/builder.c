#include "graph/record/builder.h"

#include "base/settings.h"

enum {
    MAX_OPS = 1 << 25,
    PLACEHOLDER_SPACING = 256,
    FIRST_RANGE = 64 << 20,
    MOST_ROWS_TRACKED = 4096
};
static const size_t max_temp_bytes = (size_t)1 << 40;

infiniStatus_t rt_builder_begin(rt_builder *builder, rt_stream *stream) {
    *builder = (rt_builder){.program = rt_program_create(stream)};
    return builder->program ? RT_OK : rt_fail_no_memory();
}

static void forget_writes(rt_builder *builder) {
    free(builder->written.nodes.items);
    builder->written = (rt_ranges){0};
    builder->tracked_ops = 0;
}

rt_program *rt_builder_end(rt_builder *builder) {
    if (builder->memo) {
        rt_memo_return(builder->memo, builder->program);
    }
    forget_writes(builder);
    free(builder->placeholders.items);
    return builder->program;
}

rt_builder_mark rt_builder_mark_now(const rt_builder *builder) {
    const rt_program *program = builder->program;
    return (rt_builder_mark){program->ops.count,         program->uses.count,
                             program->copy_uses.count,   program->values.count,
                             program->value_users.count, program->value_bytes,
                             program->parts.count};
}

/* Watches and temporaries that no use refers to do no harm, so they stay. */
void rt_builder_roll_back(rt_builder *builder, rt_builder_mark mark) {
    rt_program *program = builder->program;
    program->ops.count = mark.ops;
    program->uses.count = mark.uses;
    program->copy_uses.count = mark.copy_uses;
    program->values.count = mark.values;
    program->value_users.count = mark.value_users;
    program->value_bytes = mark.value_bytes;
    program->parts.count = mark.parts;
    if (builder->tracked_ops > mark.ops) {
        forget_writes(builder);
    }
}

/* The addresses come round again only after hundreds of millions of recordings. */
static bool add_placeholder_range(rt_builder *builder, size_t needed) {
    static _Atomic uint64_t handed_out;
    const uint64_t space = UINT64_C(1) << RT_PLACEHOLDER_BITS;
    if (!RT_RESERVE(builder->placeholders, 1)) {
        return false;
    }
    size_t doubled = (size_t)FIRST_RANGE << RT_MIN(builder->placeholders.count, 14);
    size_t size = RT_MAX(doubled, rt_align_up(needed, FIRST_RANGE));
    uint64_t start = space;
    while (start + size > space) {
        start = atomic_fetch_add(&handed_out, size) % space;
    }
    RT_APPEND(builder->placeholders) = (rt_placeholder_range){
        RT_PLACEHOLDER_TAG * space + start, size, 0, (uint32_t)builder->program->temps.count};
    return true;
}

infiniStatus_t rt_builder_begin_temp(rt_builder *builder, size_t size, void **ptr) {
    RT_REQUIRE(size <= max_temp_bytes, INFINI_STATUS_OUT_OF_MEMORY,
               "a temporary of %zu bytes; the limit is 1 TiB", size);
    /* The gap keeps a pointer just past one temporary from meaning the next. */
    size_t spaced = rt_align_up(size + 1, PLACEHOLDER_SPACING);
    size_t count = builder->placeholders.count;
    bool has_room = count && builder->placeholders.items[count - 1].used + spaced <=
                                 builder->placeholders.items[count - 1].size;
    if (!RT_RESERVE(builder->program->temps, 1) ||
        (!has_room && !add_placeholder_range(builder, spaced))) {
        return rt_fail_no_memory();
    }
    rt_placeholder_range *range = &builder->placeholders.items[builder->placeholders.count - 1];
    *ptr = (void *)(range->base + range->used);
    RT_APPEND(builder->program->temps) = (rt_temp){.placeholder = (uintptr_t)*ptr, .size = size};
    range->used += spaced;
    return RT_OK;
}

/* The temporary that starts at or last before `address`; NULL if the address is not the program's.
 */
static rt_temp *find_temp(const rt_builder *builder, uintptr_t address) {
    const rt_program *program = builder->program;
    size_t end = program->temps.count;
    for (size_t i = builder->placeholders.count; i--;) {
        const rt_placeholder_range *range = &builder->placeholders.items[i];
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

infiniStatus_t rt_builder_end_temp(rt_builder *builder, void *ptr) {
    rt_temp *temp = find_temp(builder, (uintptr_t)ptr);
    RT_REQUIRE(temp && temp->placeholder == (uintptr_t)ptr && !temp->ended, INFINI_STATUS_BAD_PARAM,
               "%p is not the start of a live temporary of this recording", ptr);
    temp->ended = true;
    return RT_OK;
}

static bool note_write(rt_ranges *written, uintptr_t begin, uintptr_t end, uint32_t op) {
    if (!rt_ranges_reserve(written)) {
        return false;
    }
    if (end != UINTPTR_MAX && rt_ranges_at(written, end)->begin != end) {
        rt_ranges_cut(written, end);
    }
    rt_fragment *fragment = rt_ranges_at(written, begin);
    fragment = fragment->begin == begin ? fragment : rt_ranges_cut(written, begin);
    while (fragment->end != end) {
        rt_ranges_absorb_next(written);
    }
    fragment->writer = op + 1;
    return true;
}

/* A temporary counts as written from the first row to the last: a strided reader declares it so. */
static bool note_writes_of(rt_builder *builder, uint32_t use, uint32_t op) {
    const rt_program *program = builder->program;
    const rt_use *range = &program->uses.items[use];
    size_t width = range->size, pitch = range->size;
    if (range->has_gaps && range->kind == RT_USE_MEMORY) {
        const rt_copy_use *copy = &program->copy_uses.items[program->copy_uses.count - 1];
        while (copy->use != use) {
            copy--;
        }
        if (range->size / copy->side.pitch < MOST_ROWS_TRACKED) {
            width = copy->side.width;
            pitch = copy->side.pitch;
        }
    }
    bool noted = true;
    for (size_t row = 0; noted && row < range->size; row += pitch) {
        noted =
            note_write(&builder->written, range->address + row, range->address + row + width, op);
    }
    return noted;
}

/* `*writer` is the index, plus one, of the first operation found to write in the range; or 0.
 * `*is_whole` says that all of it has been written. */
static infiniStatus_t find_writes(rt_builder *builder, uintptr_t address, size_t size,
                                  uint32_t *writer, bool *is_whole) {
    const rt_program *program = builder->program;
    for (; builder->tracked_ops < program->ops.count; builder->tracked_ops++) {
        const rt_op *op = &program->ops.items[builder->tracked_ops];
        for (uint32_t use = op->first_use; use < op->first_use + op->use_count; use++) {
            if (program->uses.items[use].access & INFINIRT_ACCESS_WRITE &&
                !note_writes_of(builder, use, (uint32_t)builder->tracked_ops)) {
                return rt_fail_no_memory();
            }
        }
    }
    *writer = 0;
    *is_whole = builder->written.root || !size;
    for (uintptr_t end = address + RT_MIN(size, ~address);
         builder->written.root && address < end && (*is_whole || !*writer);) {
        const rt_fragment *fragment = rt_ranges_at(&builder->written, address);
        *writer = *writer ? *writer : fragment->writer;
        *is_whole &= fragment->writer != 0;
        address = fragment->end;
    }
    return RT_OK;
}

infiniStatus_t rt_builder_require_unwritten(rt_builder *builder, const void *ptr, size_t size) {
    uint32_t writer = 0;
    bool is_whole = false;
    RT_TRY(find_writes(builder, (uintptr_t)ptr, size, &writer, &is_whole));
    RT_REQUIRE(!writer, INFINI_STATUS_INVALID_STATE,
               "operation \"%s\" writes %p, and has not run: its stream is still recording",
               builder->program->ops.items[writer - 1].name, ptr);
    return RT_OK;
}

infiniStatus_t rt_require_pinned_range(uintptr_t address, size_t size) {
    rt_allocation_view view = rt_allocation_find((void *)address);
    RT_REQUIRE(view.kind == RT_ALLOCATION_NONE || address + size <= view.base + view.size,
               INFINI_STATUS_INVALID_STATE,
               "a recorded copy cannot cross the end of a pinned range, at %p, into other or "
               "pageable memory",
               (void *)(view.base + view.size));
    RT_REQUIRE(view.kind != RT_ALLOCATION_NONE, INFINI_STATUS_INVALID_STATE,
               "a recorded copy cannot use pageable host memory (%p), which may be gone or "
               "changed by the replay; use infinirtMallocHost or infinirtHostRegister",
               (void *)address);
    return RT_OK;
}

infiniStatus_t rt_require_pinned(const rt_work *work) {
    for (size_t i = 0; work->sides && i < work->buffer_count; i++) {
        if (work->sides[i].is_host_side) {
            RT_TRY(rt_require_pinned_range((uintptr_t)work->buffers[i].ptr, work->buffers[i].size));
        }
    }
    return RT_OK;
}

static infiniStatus_t watch_buffer(rt_resources *resources, const char *name, size_t index,
                                   const infinirtBuffer_t *buffer, uint32_t *watch) {
    *watch = 0;
    if (!buffer->size) {
        return RT_OK;
    }
    rt_allocation_view view = rt_allocation_watch(buffer->ptr);
    RT_REQUIRE(view.kind != RT_ALLOCATION_FREED, INFINI_STATUS_STALE_MEMORY,
               "operation \"%s\", buffer %zu: its memory has been freed", name, index);
    RT_REQUIRE(view.kind != RT_ALLOCATION_PLACEHOLDER, INFINI_STATUS_STALE_MEMORY,
               "operation \"%s\", buffer %zu: it is a temporary of another recording", name, index);
    return view.kind == RT_ALLOCATION_NONE ? RT_OK
                                           : rt_resources_watch(resources, &view, name, watch);
}

infiniStatus_t rt_watch_buffer(rt_resources *resources, const char *name, const rt_work *work,
                               size_t index) {
    const infinirtBuffer_t *buffer = &work->buffers[index];
    uint32_t watch = 0;
    RT_TRY(watch_buffer(resources, name, index, buffer, &watch));
    const rt_allocation *allocation = watch ? resources->watches.items[watch - 1].allocation : NULL;
    if (allocation && rt_allocation_is_reserved(allocation)) {
        if (!RT_RESERVE(resources->reserved_uses, 1)) {
            return rt_fail_no_memory();
        }
        const rt_side side = work->sides ? work->sides[index] : (rt_side){0};
        RT_APPEND(resources->reserved_uses) = (rt_reserved_use){
            allocation, {(uintptr_t)buffer->ptr, buffer->size, side.width, side.pitch}, name};
    }
    return RT_OK;
}

static infiniStatus_t use_temp(rt_builder *builder, const char *name, size_t index,
                               const rt_temp *temp, rt_use *use) {
    infiniStatus_t misuse =
        rt_settings.check ? INFINI_STATUS_CHECK_FAILED : INFINI_STATUS_BAD_PARAM;
    RT_REQUIRE(!temp->ended || !use->size, misuse,
               "operation \"%s\", buffer %zu: the temporary is used after it ended", name, index);
    RT_REQUIRE(use->address + use->size <= temp->placeholder + temp->size, misuse,
               "operation \"%s\", buffer %zu: it runs past its temporary of %zu bytes", name, index,
               temp->size);
    uint32_t writer = 0;
    bool is_whole = true;
    if (RT_UNLIKELY(rt_settings.check) && use->access & INFINIRT_ACCESS_READ) {
        RT_TRY(find_writes(builder, use->address, use->size, &writer, &is_whole));
    }
    RT_REQUIRE(is_whole || (use->has_gaps && writer), misuse,
               "operation \"%s\", buffer %zu: the temporary is read before it is written", name,
               index);
    use->kind = RT_USE_TEMP;
    use->owner = (uint32_t)(temp - builder->program->temps.items);
    return RT_OK;
}

/* The use's `owner` is its watch on the way in. */
static infiniStatus_t use_value(rt_builder *builder, rt_use *use) {
    rt_program *program = builder->program;
    uint32_t *recent = &builder->recent_values[rt_hash(use->address, 5)];
    const bool is_known = *recent - 1 < program->values.count;
    const rt_value *known = is_known ? &program->values.items[*recent - 1] : NULL;
    if (!RT_RESERVE(program->value_users, 1)) {
        return rt_fail_no_memory();
    }
    if (!is_known || known->address != use->address || known->size != use->size ||
        known->watch != use->owner) {
        if (!RT_RESERVE(program->values, 1)) {
            return rt_fail_no_memory();
        }
        RT_APPEND(program->values) =
            (rt_value){use->address, (uint32_t)use->size, use->owner, program->value_bytes};
        program->value_bytes += rt_align_up(use->size, 16);
        *recent = (uint32_t)program->values.count;
    }
    use->kind = RT_USE_VALUE;
    use->owner = *recent - 1;
    RT_APPEND(program->value_users) = (rt_value_user){use->owner, (uint32_t)program->ops.count};
    return RT_OK;
}

/* Finds out what the use is, and watches its memory. */
static infiniStatus_t look_up(rt_builder *builder, const rt_work *work, const char *name,
                              size_t index, rt_use *use, bool borrowed) {
    rt_program *program = builder->program;
    const infinirtBuffer_t *buffer = &work->buffers[index];
    if (buffer->access == INFINIRT_ACCESS_EXCLUSIVE) {
        use->kind = RT_USE_NAME;
        return RT_OK;
    }
    const bool is_value = buffer->access == INFINIRT_ACCESS_VALUE;
    const rt_temp *temp =
        rt_is_placeholder(use->address) && !is_value ? find_temp(builder, use->address) : NULL;
    if (temp) {
        return use_temp(builder, name, index, temp, use);
    }
    /* What the lending program has freed into its own keeping stays valid. */
    if (!borrowed || rt_allocation_find(buffer->ptr).kind != RT_ALLOCATION_FREED) {
        const uint32_t version = (uint32_t)rt_registry_version;
        RT_TRY(watch_buffer(program->resources, name, index, buffer, &use->owner));
        if (builder->memo && buffer->size) {
            rt_memo_note(builder->memo, (size_t)(use - program->uses.items),
                         (rt_memo_entry){use->address, use->owner, version});
        }
    }
    return is_value ? use_value(builder, use) : RT_OK;
}

static void note_side(rt_program *program, rt_use *use, const rt_side *side) {
    use->has_gaps = side->width < side->pitch && side->width < use->size;
    RT_APPEND(program->copy_uses) = (rt_copy_use){(uint32_t)(use - program->uses.items), *side};
}

/* The uses are counted only once all have been accepted. */
RT_ALWAYS_INLINE infiniStatus_t add_uses(rt_builder *builder, const rt_work *work, const char *name,
                                         bool borrowed) {
    rt_program *program = builder->program;
    const size_t first = program->uses.count, count = work->buffer_count;
    const rt_memo *memo = builder->memo;
    rt_use *use = program->uses.items + first;
    for (size_t i = 0; i < count; i++, use++) {
        const infinirtBuffer_t buffer = work->buffers[i];
        uint32_t watch = 0;
        const bool is_known = memo && buffer.size && rt_is_memory_access(buffer.access) &&
                              rt_memo_recall(memo, first + i, (uintptr_t)buffer.ptr, &watch);
        *use = (rt_use){.address = (uintptr_t)buffer.ptr,
                        .size = buffer.size,
                        .owner = watch,
                        .access = (uint8_t)buffer.access};
        if (RT_UNLIKELY(work->sides)) {
            note_side(program, use, &work->sides[i]);
        }
        RT_TRY(is_known ? RT_OK : look_up(builder, work, name, i, use, borrowed));
    }
    return RT_OK;
}

RT_COLD static infiniStatus_t make_room(rt_builder *builder, const rt_work *work) {
    rt_program *program = builder->program;
    RT_REQUIRE(program->ops.count < MAX_OPS, INFINI_STATUS_OUT_OF_MEMORY,
               "a recording holds at most %d operations", MAX_OPS);
    if (!builder->has_begun) {
        builder->has_begun = true;
        builder->memo = rt_memo_take(program);
    }
    bool has_room = RT_RESERVE(program->ops, 1) &&
                    RT_RESERVE(program->uses, work->buffer_count + 1) &&
                    (!work->sides || RT_RESERVE(program->copy_uses, work->buffer_count));
    program->ops.capacity = RT_MIN(program->ops.capacity, MAX_OPS);
    return has_room ? RT_OK : rt_fail_no_memory();
}

/* Takes back what the uses of an operation that is not recorded after all have left. */
RT_COLD static void drop_unfinished(rt_program *program) {
    while (program->copy_uses.count &&
           program->copy_uses.items[program->copy_uses.count - 1].use >= program->uses.count) {
        program->copy_uses.count--;
    }
    while (program->value_users.count &&
           program->value_users.items[program->value_users.count - 1].op >= program->ops.count) {
        program->value_users.count--;
    }
}

RT_ALWAYS_INLINE infiniStatus_t add(rt_builder *builder, const rt_work *work, bool borrowed) {
    rt_program *program = builder->program;
    rt_resources *resources = program->resources;
    if (RT_UNLIKELY(program->ops.count == program->ops.capacity ||
                    program->uses.count + work->buffer_count > program->uses.capacity ||
                    (work->sides && program->copy_uses.count + work->buffer_count >
                                        program->copy_uses.capacity))) {
        RT_TRY(make_room(builder, work));
    }
    const char *name = borrowed ? work->op->name : rt_resources_name(resources, work->op->name);
    void *args =
        borrowed ? (void *)work->args
                 : rt_resources_store(resources, work->args, work->is_trial ? 0 : work->args_size);
    const size_t value_count = program->values.count;
    infiniStatus_t status =
        name && args ? add_uses(builder, work, name, borrowed) : rt_fail_no_memory();
    if (RT_UNLIKELY(status != RT_OK || work->is_trial)) {
        program->values.count = value_count;
        drop_unfinished(program);
        return status;
    }
    RT_APPEND(program->ops) = (rt_op){work->op->run,
                                      work->op->release,
                                      name,
                                      args,
                                      (uint32_t)program->uses.count,
                                      (uint32_t)work->buffer_count,
                                      work->op->flags};
    program->uses.count += work->buffer_count;
    program->has_releases |= work->op->release != NULL;
    return RT_OK;
}

infiniStatus_t rt_builder_add(rt_builder *builder, const rt_work *work) {
    return add(builder, work, false);
}

infiniStatus_t rt_builder_borrow(rt_builder *builder, const rt_work *work) {
    return add(builder, work, true);
}
