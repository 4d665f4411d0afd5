/* Check mode's replay. Where the usual replay would rely on a promise, the operations first run
 * that way, their writes are undone, and they run again in order from the host. What each one wrote
 * must be the same both times. Only operations that have made a promise and declared all that
 * they change run twice. */
#include "graph/replay/run.h"

#include "work/check.h"

typedef struct {
    const rt_run *run;
    rt_stream *stream;
    const rt_op *ops;
    uint32_t first, end; /* the operations under test, which are also these steps */
    uint64_t *digests;   /* for each use: what the run under test left there */
} trial;

typedef struct {
    rt_extent *extents;
    size_t count;
    char *bytes;
} snapshot;

static const rt_use *uses_of(const trial *test) { return test->run->program->uses.items; }

static bool is_written(const rt_use *use) {
    return use->access & INFINIRT_ACCESS_WRITE && use->size;
}

static infiniStatus_t copy_snapshot(const trial *test, const snapshot *saved, bool restore) {
    char *bytes = saved->bytes;
    for (size_t i = 0; i < saved->count; i++) {
        void *declared = (void *)saved->extents[i].begin;
        size_t size = saved->extents[i].end - saved->extents[i].begin;
        RT_TRY(restore ? rt_check_write(test->stream, declared, bytes, size)
                       : rt_check_read(test->stream, bytes, declared, size));
        bytes += size;
    }
    return RT_OK;
}

static infiniStatus_t take_snapshot(const trial *test, snapshot *saved) {
    size_t first = test->ops[test->first].first_use;
    size_t end = test->ops[test->end - 1].first_use + test->ops[test->end - 1].use_count;
    if (!(saved->extents = RT_NEW_ITEMS(rt_extent, end - first))) {
        return rt_fail_no_memory();
    }
    for (size_t i = first; i < end; i++) {
        uintptr_t begin = (uintptr_t)test->run->pointers[i];
        if (is_written(&uses_of(test)[i])) {
            saved->extents[saved->count++] =
                (rt_extent){begin, begin + uses_of(test)[i].size, true};
        }
    }
    rt_extents_sort(saved->extents, saved->count);
    saved->count = rt_extents_merge(saved->extents, saved->count);
    size_t size = 1;
    for (size_t i = 0; i < saved->count; i++) {
        size += saved->extents[i].end - saved->extents[i].begin;
    }
    saved->bytes = malloc(size);
    return saved->bytes ? copy_snapshot(test, saved, false) : rt_fail_no_memory();
}

static infiniStatus_t digest_use(const trial *test, size_t use, uint64_t *digest) {
    *digest = 0;
    return is_written(&uses_of(test)[use]) ? rt_check_digest(test->stream, test->run->pointers[use],
                                                             uses_of(test)[use].size, digest)
                                           : RT_OK;
}

/* In check mode each operation is a segment of its own. */
static void *exec_of(const trial *test, uint32_t op) {
    const rt_executable *executable = test->run->executable;
    return executable && executable->host_reasons ? executable->segments.items[op].exec : NULL;
}

static infiniStatus_t run_as_promised(const trial *test, uint32_t index) {
    rt_stream *stream = test->stream;
    void *exec = exec_of(test, index);
    RT_TRY(exec ? RT_CALL(stream->device, exec_launch, exec, stream->native)
                : rt_run_op(test->run, index));
    const rt_op *op = &test->ops[index];
    for (size_t use = op->first_use; use < op->first_use + op->use_count; use++) {
        RT_TRY(digest_use(test, use, &test->digests[use]));
    }
    return RT_OK;
}

static infiniStatus_t run_steps(const trial *test, uint32_t first, uint32_t end) {
    for (uint32_t i = RT_MAX(first, test->first); i < RT_MIN(end, test->end); i++) {
        RT_TRY(run_as_promised(test, test->run->program->steps[i].op));
    }
    return RT_OK;
}

typedef struct {
    const trial *test;
    const rt_stage *stage;
} stage_trial;

/* Each branch stands for its mirror image, so that a hidden dependency shows even when they all
 * stay on one thread. */
static infiniStatus_t run_branches_backwards(const void *context, uint32_t first, uint32_t end) {
    const stage_trial *at = context;
    const uint32_t *bounds = at->stage->bounds;
    for (size_t branch = 0, mirror = at->stage->branch_count; mirror--; branch++) {
        if (bounds[branch] >= first && bounds[branch] < end) {
            RT_TRY(run_steps(at->test, bounds[mirror], bounds[mirror + 1]));
        }
    }
    return RT_OK;
}

/* `stage` is the first that may hold the steps, and is moved along. */
static infiniStatus_t run_out_of_order(const trial *test, rt_stage **stage) {
    for (;; ++*stage) {
        stage_trial at = {test, *stage};
        uint32_t end = (*stage)->bounds[(*stage)->branch_count];
        if (end > test->first) {
            RT_TRY(test->stream->kind != RT_STREAM_VENDOR
                       ? rt_run_branches(*stage, run_branches_backwards, &at)
                       : run_branches_backwards(&at, 0, end));
        }
        if (end >= test->end) {
            return RT_OK;
        }
    }
}

static infiniStatus_t run_plainly(const trial *test, uint32_t index) {
    const rt_op *op = &test->ops[index];
    if (op->flags & RT_OP_BUILT_IN) {
        return rt_run_op(test->run, index);
    }
    infinirtBuffer_t *buffers = RT_NEW_ITEMS(infinirtBuffer_t, op->use_count);
    if (!buffers) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < op->use_count; i++) {
        const rt_use *use = &uses_of(test)[op->first_use + i];
        buffers[i] = (infinirtBuffer_t){NULL, use->size, use->access};
    }
    infiniStatus_t status = rt_op_call_checked(op->name, op->run, buffers, op->use_count,
                                               test->run->pointers + op->first_use, op->args);
    free(buffers);
    return status;
}

/* `*finding` is the first use that differs, plus one. The run goes on, to leave a whole result. */
static infiniStatus_t run_and_compare(const trial *test, size_t *finding) {
    for (uint32_t index = test->first; index < test->end; index++) {
        RT_TRY(run_plainly(test, index));
        const rt_op *op = &test->ops[index];
        for (size_t use = op->first_use; !*finding && use < op->first_use + op->use_count; use++) {
            uint64_t digest = 0;
            RT_TRY(digest_use(test, use, &digest));
            *finding = digest != test->digests[use] ? use + 1 : 0;
        }
    }
    return RT_OK;
}

static infiniStatus_t run_twice(const trial *test, rt_stage **stage, size_t *finding) {
    snapshot saved = {0};
    infiniStatus_t status = take_snapshot(test, &saved);
    if (status == RT_OK) {
        status = run_out_of_order(test, stage);
    }
    if (status == RT_OK) {
        status = copy_snapshot(test, &saved, true);
    }
    free(saved.extents);
    free(saved.bytes);
    return status == RT_OK ? run_and_compare(test, finding) : status;
}

/* Undoing a 2D copy would also undo whatever other streams write between its rows. What lies behind
 * an EXCLUSIVE name, such as a generator's state or a message sent, cannot be undone at all. */
static bool can_be_undone(const trial *test, const rt_op *op) {
    bool declares = false;
    for (const rt_use *use = uses_of(test) + op->first_use, *end = use + op->use_count; use < end;
         use++) {
        if (use->kind == RT_USE_NAME || (use->has_gaps && is_written(use))) {
            return false;
        }
        declares |= use->kind != RT_USE_VALUE;
    }
    return declares;
}

/* Sets `end` to that of a run of concurrent operations, or of one other, and says whether a usual
 * replay of them relies on a promise that can be tested. */
static bool next_region(trial *test) {
    const rt_op *ops = test->ops;
    bool relies = false;
    bool is_testable = true;
    test->end = test->first;
    do {
        relies |= test->run->program->plan->nodes[test->end].lane != 0 || exec_of(test, test->end);
        is_testable &= can_be_undone(test, &ops[test->end++]);
    } while (test->end < test->run->program->ops.count &&
             ops[test->first].flags & ops[test->end].flags & INFINIRT_OP_CONCURRENT);
    return relies && is_testable;
}

static infiniStatus_t run_regions(trial *test, size_t *finding) {
    rt_stage *stage = test->run->program->plan->stages;
    for (; test->first < test->run->program->ops.count; test->first = test->end) {
        if (next_region(test)) {
            RT_TRY(run_twice(test, &stage, finding));
            continue;
        }
        for (uint32_t index = test->first; index < test->end; index++) {
            RT_TRY(run_plainly(test, index));
        }
    }
    return RT_OK;
}

infiniStatus_t rt_run_checked(const rt_run *run) {
    const rt_program *program = run->program;
    trial test = {run,
                  rt_thread.frame->stream,
                  program->ops.items,
                  0,
                  0,
                  RT_NEW_ITEMS(uint64_t, program->uses.count)};
    size_t finding = 0;
    infiniStatus_t status = test.digests ? run_regions(&test, &finding) : rt_fail_no_memory();
    free(test.digests);
    if (status != RT_OK || !finding) {
        return status;
    }
    const rt_op *op = &program->ops.items[rt_program_user(program, finding - 1)];
    return rt_fail(INFINI_STATUS_CHECK_FAILED,
                   "operation \"%s\", buffer %zu: a prepared or parallel replay writes other bytes "
                   "than a plain run does, so a CAPTURABLE or CONCURRENT promise is false",
                   op->name, finding - 1 - op->first_use);
}
