/* A replay on a stream that is not running: it becomes part of the recording or capture there. */
#include "graph/record/capture.h"
#include "graph/replay/recording.h"
#include "memory/pool/pool.h"

enum { MAX_DEPTH = 32, MAX_NESTED_OPS = 1 << 22, MAX_NESTED_BUFFERS = 1 << 23 };

/* Calls `fn` with each operation as it would be launched, with its buffers at these `pointers`. */
static infiniStatus_t for_each_work(const rt_program *program, void *const *pointers,
                                    infiniStatus_t (*fn)(void *, const rt_work *), void *context) {
    RT_ARRAY(infinirtBuffer_t) buffers = {0};
    const rt_copy_use *copy = program->copy_uses.items;
    infiniStatus_t status = RT_OK;
    for (size_t index = 0; index < program->ops.count && status == RT_OK; index++) {
        const rt_op *op = &program->ops.items[index];
        if (!RT_RESERVE(buffers, op->use_count + 1U)) {
            status = rt_fail_no_memory();
            break;
        }
        const bool is_copy = op->flags & RT_OP_BUILT_IN && op->use_count;
        rt_side sides[2];
        for (uint32_t i = 0; i < op->use_count; i++) {
            const rt_use *use = &program->uses.items[op->first_use + i];
            buffers.items[i] =
                (infinirtBuffer_t){pointers[op->first_use + i], use->size, use->access};
            if (is_copy) {
                sides[i] = copy++->side;
            }
        }
        status = fn(context, &(rt_work){.op = &(infinirtOp_t){op->name, op->run, NULL, op->flags},
                                        .buffers = buffers.items,
                                        .buffer_count = op->use_count,
                                        .args = op->args,
                                        .sides = is_copy ? sides : NULL});
    }
    free(buffers.items);
    return status;
}

static infiniStatus_t run_loop(void *const *buffers, const void *args, infinirtStream_t handle);

/* Each place where a loop stands has a recording of its own, for the native graphs that suit its
 * bindings and temporaries there. */
static infiniStatus_t store_loop(rt_resources *resources, rt_program *body, rt_loop_args loop,
                                 const void **args) {
    if (!RT_RESERVE(resources->kept, 2)) { /* one stays free, for the nested program */
        return rt_fail_no_memory();
    }
    RT_TRY(rt_recording_create(body, false, &loop.body));
    RT_APPEND(resources->kept) = &loop.body->object;
    loop.index = loop.index ? rt_retain(loop.index) : rt_address_index_create(body);
    loop.body->instance->index = loop.index;
    *args = rt_resources_store(resources, &loop, sizeof loop);
    return loop.index && *args ? RT_OK : rt_fail_no_memory();
}

static infiniStatus_t borrow(void *context, const rt_work *inner) {
    rt_builder *builder = context;
    rt_work work = *inner;
    if (work.op->run == run_loop) {
        const rt_loop_args *loop = work.args;
        RT_TRY(store_loop(builder->program->resources, loop->body->instance->program, *loop,
                          &work.args));
    }
    return rt_builder_borrow(builder, &work);
}

static infiniStatus_t add_parts(rt_program *outer, const rt_program *inner) {
    if (!inner->ops.count) {
        return RT_OK;
    }
    if (!RT_RESERVE(outer->parts, inner->parts.count + 1)) {
        return rt_fail_no_memory();
    }
    const uint32_t first = (uint32_t)outer->ops.count;
    RT_APPEND(outer->parts) = (rt_part){first, first + (uint32_t)inner->ops.count};
    for (size_t i = 0; i < inner->parts.count; i++) {
        RT_APPEND(outer->parts) =
            (rt_part){first + inner->parts.items[i].first, first + inner->parts.items[i].end};
    }
    return RT_OK;
}

/* Each of the inner temporaries becomes one of the outer program's. */
static infiniStatus_t add_operations(rt_builder *builder, const rt_request *request) {
    const rt_program *inner = request->instance->program;
    const size_t first_temp = builder->program->temps.count;
    void **pointers = RT_NEW_ITEMS(void *, inner->uses.count);
    infiniStatus_t status = pointers ? add_parts(builder->program, inner) : rt_fail_no_memory();
    for (size_t i = 0; status == RT_OK && i < inner->temps.count; i++) {
        status = rt_builder_begin_temp(builder, inner->temps.items[i].size,
                                       pointers + inner->uses.count);
    }
    for (size_t i = 0; status == RT_OK && i < inner->uses.count; i++) {
        const rt_use *use = &inner->uses.items[i];
        uintptr_t address = use->address;
        if (use->kind == RT_USE_TEMP) {
            address += builder->program->temps.items[first_temp + use->owner].placeholder -
                       inner->temps.items[use->owner].placeholder;
        } else if (use->kind != RT_USE_NAME) {
            address = rt_bound_address(request->set, address);
        }
        pointers[i] = (void *)address;
    }
    status = status == RT_OK ? for_each_work(inner, pointers, borrow, builder) : status;
    free((void *)pointers);
    return status;
}

/* A loop is one operation. Its buffers are the flag, the body's temporaries, the extents of the
 * body's memory, the body's values, and the names that the body gives. */
enum { LOOP_FLAG, LOOP_TEMPS, LOOP_EXTENTS };

infiniStatus_t rt_with_loop_request(const rt_loop_args *loop, void *const *buffers,
                                    infiniStatus_t (*fn)(rt_recording *, rt_request *, void *),
                                    void *context) {
    const rt_address_index *index = loop->index;
    RT_ARRAY(infinirtBinding_t) bindings = {0};
    for (size_t i = 0; i < index->extent_count; i++) {
        const rt_extent *extent = &index->extents[i];
        if ((uintptr_t)buffers[LOOP_EXTENTS + i] != extent->begin) {
            if (!RT_RESERVE(bindings, 1)) {
                free(bindings.items);
                return rt_fail_no_memory();
            }
            RT_APPEND(bindings) = (infinirtBinding_t){
                (void *)extent->begin, extent->end - extent->begin, buffers[LOOP_EXTENTS + i]};
        }
    }
    rt_request request = {.call = "a recorded loop",
                          .bindings = bindings.items,
                          .binding_count = bindings.count,
                          .flag = buffers[LOOP_FLAG],
                          .max_passes = loop->max_passes,
                          .is_loop_body = true,
                          .temp_base = buffers[LOOP_TEMPS],
                          .values = buffers + LOOP_EXTENTS + index->extent_count};
    infiniStatus_t status = fn(loop->body, &request, context);
    free(bindings.items);
    return status;
}

static infiniStatus_t replay_body(rt_recording *body, rt_request *request, void *stream) {
    return rt_replay(body, request, stream);
}

static infiniStatus_t run_loop(void *const *buffers, const void *args, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return rt_with_loop_request(args, buffers, replay_body, stream);
}

const rt_loop_args *rt_loop_of(const rt_op *op) { return op->run == run_loop ? op->args : NULL; }

static size_t declare_loop(infinirtBuffer_t *buffers, const rt_program *body,
                           const rt_address_index *index) {
    size_t count = LOOP_EXTENTS;
    for (const rt_extent *extent = index->extents; extent < index->extents + index->extent_count;
         extent++) {
        buffers[count++] = (infinirtBuffer_t){(void *)extent->begin, extent->end - extent->begin,
                                              INFINIRT_ACCESS_READ |
                                                  (extent->written ? INFINIRT_ACCESS_WRITE : 0)};
    }
    for (size_t i = 0; i < body->values.count; i++) {
        buffers[count++] = (infinirtBuffer_t){(void *)body->values.items[i].address,
                                              body->values.items[i].size, INFINIRT_ACCESS_VALUE};
    }
    for (size_t i = 0; i < body->uses.count; i++) {
        if (body->uses.items[i].kind == RT_USE_NAME) {
            buffers[count++] = (infinirtBuffer_t){(void *)body->uses.items[i].address, 0,
                                                  INFINIRT_ACCESS_EXCLUSIVE};
        }
    }
    return count;
}

static infiniStatus_t add_loop(rt_builder *builder, const rt_request *request) {
    rt_program *body = request->instance->program;
    const void *args = NULL;
    RT_TRY(store_loop(builder->program->resources, body,
                      (rt_loop_args){.max_passes = request->max_passes}, &args));
    infinirtOp_t op = {"loop", run_loop, NULL, INFINIRT_OP_CONCURRENT};
    for (size_t i = 0; i < body->ops.count; i++) {
        op.flags &= body->ops.items[i].flags;
    }
    infinirtBuffer_t *buffers = RT_NEW_ITEMS(infinirtBuffer_t, LOOP_EXTENTS + body->uses.count);
    infiniStatus_t status = buffers ? RT_OK : rt_fail_no_memory();
    if (status == RT_OK) {
        buffers[LOOP_FLAG] =
            (infinirtBuffer_t){(void *)request->flag, sizeof *request->flag, INFINIRT_ACCESS_READ};
        buffers[LOOP_TEMPS] = (infinirtBuffer_t){NULL, body->temp_bytes, INFINIRT_ACCESS_WRITE};
        status = body->temp_bytes
                     ? rt_builder_begin_temp(builder, body->temp_bytes, &buffers[LOOP_TEMPS].ptr)
                     : RT_OK;
    }
    if (status == RT_OK) {
        size_t count = declare_loop(buffers, body, ((const rt_loop_args *)args)->index);
        status = rt_builder_borrow(
            builder,
            &(rt_work){.op = &op, .buffers = buffers, .buffer_count = count, .args = args});
    }
    free(buffers);
    return status;
}

static infiniStatus_t splice(rt_builder *builder, const void *context) {
    const rt_request *request = context;
    rt_program *inner = request->instance->program, *outer = builder->program;
    RT_REQUIRE(inner->depth < MAX_DEPTH, INFINI_STATUS_BAD_PARAM, "recordings nest at most %d deep",
               MAX_DEPTH);
    const size_t inner_ops = inner->ops.count + inner->looped_ops;
    RT_REQUIRE(outer->ops.count + outer->looped_ops + inner_ops <= MAX_NESTED_OPS &&
                   outer->parts.count + inner->parts.count < MAX_NESTED_OPS &&
                   outer->temps.count + inner->temps.count <= MAX_NESTED_OPS,
               INFINI_STATUS_BAD_PARAM,
               "nesting may bring a recording to at most %d operations, parts or temporaries",
               MAX_NESTED_OPS);
    RT_REQUIRE(outer->uses.count + inner->uses.count <= MAX_NESTED_BUFFERS, INFINI_STATUS_BAD_PARAM,
               "nesting may bring a recording to at most %d declared buffers", MAX_NESTED_BUFFERS);
    if (!RT_RESERVE(outer->resources->kept, 1)) {
        return rt_fail_no_memory();
    }
    const rt_builder_mark mark = rt_builder_mark_now(builder);
    const size_t kept = outer->resources->kept.count;
    infiniStatus_t status =
        request->flag ? add_loop(builder, request) : add_operations(builder, request);
    /* Even after a failure, since the watches that stay behind point at its names. */
    if (!kept || outer->resources->kept.items[kept - 1] != &inner->object) {
        RT_APPEND(outer->resources->kept) = rt_retain(inner);
    }
    if (status != RT_OK) {
        rt_builder_roll_back(builder, mark);
        return status;
    }
    outer->depth = RT_MAX(outer->depth, inner->depth + 1);
    outer->looped_ops += request->flag ? inner_ops : inner->looped_ops;
    return RT_OK;
}

static infiniStatus_t require_capturable(void *unused, const rt_work *work) {
    (void)unused;
    rt_work with_values = *work;
    for (size_t i = 0; i < work->buffer_count; i++) {
        with_values.has_values |= work->buffers[i].access == INFINIRT_ACCESS_VALUE;
    }
    return rt_require_capturable(&with_values);
}

/* Our own capture refuses a launch of the graph once memory that an operation uses has been freed.
 */
static infiniStatus_t watch_buffers(void *context, const rt_work *work) {
    rt_capture *capture = context;
    for (size_t i = 0; i < work->buffer_count; i++) {
        if (rt_allocation_find(work->buffers[i].ptr).kind != RT_ALLOCATION_FREED) {
            RT_TRY(RT_WHILE_OPEN(capture,
                                 rt_watch_buffer(capture->resources, work->op->name, work, i)));
        }
    }
    return RT_OK;
}

typedef struct {
    rt_deferred deferred;
    rt_program *program;
} program_hold;

static void end_hold(rt_deferred *deferred) {
    rt_release(((program_hold *)deferred)->program);
    free(deferred);
}

static infiniStatus_t give_to_graph(rt_program *program, rt_stream *stream) {
    program_hold *hold = malloc(sizeof *hold);
    if (!hold) {
        return rt_fail_no_memory();
    }
    *hold = (program_hold){{.run = end_hold, .kind = RT_BOOKKEEPING}, rt_retain(program)};
    infiniStatus_t status = rt_defer_with_graph(stream, &hold->deferred, NULL);
    if (status != RT_OK) {
        end_hold(&hold->deferred);
    }
    return status;
}

static infiniStatus_t call_all(const rt_request *request, void *const *pointers, rt_stream *stream,
                               rt_capture *capture) {
    rt_program *program = request->instance->program;
    RT_TRY(for_each_work(program, pointers, require_capturable, NULL));
    RT_TRY(give_to_graph(program, stream));
    RT_TRY(capture && !capture->internal ? for_each_work(program, pointers, watch_buffers, capture)
                                         : RT_OK);
    rt_frame frame = rt_frame_on(stream);
    frame.recording = request->recording;
    rt_frame_push(&frame);
    infiniStatus_t status = RT_OK;
    for (const rt_op *op = program->ops.items;
         status == RT_OK && op < program->ops.items + program->ops.count; op++) {
        status = rt_op_call(op->name, op->run, pointers + op->first_use, op->args);
    }
    rt_frame_pop(&frame);
    return status;
}

/* The operations are called in their recorded order, with temporaries that belong to the graph. */
static infiniStatus_t call_under_capture(const rt_request *request, rt_stream *stream,
                                         rt_capture *capture) {
    const rt_program *program = request->instance->program;
    RT_REQUIRE(!request->flag && !request->is_timed, INFINI_STATUS_INVALID_STATE,
               "the stream is being captured, and %s cannot be", request->call);
    for (size_t i = 0; i < request->set->count; i++) {
        RT_REQUIRE(!rt_is_placeholder(request->set->items[i].actual), INFINI_STATUS_STALE_MEMORY,
                   "%p is bound to a temporary of a recording",
                   (void *)request->set->items[i].recorded);
    }
    void *temps = NULL;
    rt_operands operands = {0};
    RT_TRY(rt_pool_allocate(&temps, program->temp_bytes, stream, true));
    infiniStatus_t status = rt_operands_set(&operands, program, request->set, temps);
    if (status == RT_OK) {
        status =
            RT_ON_DEVICE(stream->device, call_all(request, operands.pointers, stream, capture));
    }
    rt_operands_end(&operands);
    infiniStatus_t freed = rt_pool_free(temps, stream);
    return status != RT_OK ? status : freed;
}

infiniStatus_t rt_nest(const rt_request *request, rt_stream *stream) {
    const rt_sink *sink = rt_stream_sink(stream);
    if (sink && sink->build) {
        return sink->build(stream, splice, request);
    }
    if (sink) {
        return RT_WITH_CAPTURE(stream, request->call, call_under_capture(request, stream, capture));
    }
    rt_mode mode = RT_RUNNING;
    RT_TRY(rt_stream_mode(stream, &mode));
    RT_REQUIRE(mode == RT_CAPTURED_BY_ANOTHER, INFINI_STATUS_INVALID_STATE,
               "another thread ended the stream's recording or capture");
    return call_under_capture(request, stream, NULL);
}
