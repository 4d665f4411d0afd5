#include "graph/record/memo.h"

#include "base/settings.h"

/* Streams are immortal, so what each keeps is bounded. */
enum { MOST_ENTRIES = 1 << 16 };

static void destroy(rt_memo *memo) {
    if (memo) {
        free(memo->entries.items);
        rt_release(memo->watches);
        free(memo);
    }
}

/* Watches that no buffer has used for a while must not pile up. */
static bool still_holds(const rt_memo *memo, uint64_t free_epoch) {
    return memo->watches->watches.count <= memo->entries.count &&
           (memo->free_epoch == free_epoch || !rt_resources_first_stale(memo->watches));
}

rt_memo *rt_memo_take(rt_program *program) {
    if (rt_settings.check) { /* which takes every watch for a use */
        return NULL;
    }
    const uint64_t free_epoch = rt_free_epoch;
    rt_memo *memo = atomic_exchange(&program->stream->memo, NULL);
    if (memo && !still_holds(memo, free_epoch)) {
        destroy(memo);
        memo = NULL;
    }
    if (!memo && (memo = calloc(1, sizeof *memo))) {
        memo->watches = rt_resources_create(program->device);
    }
    if (!memo || !memo->watches || !RT_RESERVE(program->ops, memo->op_count) ||
        !RT_RESERVE(program->uses, memo->entries.count) ||
        !rt_resources_copy_watches(program->resources, memo->watches)) {
        destroy(memo);
        return NULL;
    }
    memo->free_epoch = free_epoch;
    return memo;
}

void rt_memo_return(rt_memo *memo, const rt_program *program) {
    memo->op_count = RT_MIN(program->ops.count, MOST_ENTRIES);
    memo->entries.count = RT_MIN(memo->entries.count, program->uses.count);
    const rt_resources *watches = program->resources;
    bool is_kept = memo->free_epoch == rt_free_epoch && watches->watches.count <= MOST_ENTRIES &&
                   (watches->watches.count == memo->watches->watches.count ||
                    rt_resources_copy_watches(memo->watches, watches));
    destroy(is_kept ? atomic_exchange(&program->stream->memo, memo) : memo);
}

void rt_memo_note(rt_memo *memo, size_t use, rt_memo_entry entry) {
    while (use >= memo->entries.count && use < MOST_ENTRIES && RT_RESERVE(memo->entries, 1)) {
        RT_APPEND(memo->entries) = (rt_memo_entry){0};
    }
    if (use < memo->entries.count) {
        memo->entries.items[use] = entry;
    }
}
