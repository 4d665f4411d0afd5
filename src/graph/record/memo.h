/* What a stream remembers of its last recording, so that recording the same step again looks up no
 * address. It keeps nothing of that recording alive. */
#ifndef RT_MEMO_H
#define RT_MEMO_H

#include "graph/plan/program.h"

/* What was found for the buffer in this place of the recording. */
typedef struct {
    uintptr_t address;
    uint32_t watch;   /* an index plus one; 0 for memory that was not ours */
    uint32_t version; /* of the registry then, since that memory may have become ours */
} rt_memo_entry;

typedef struct rt_memo {
    RT_ARRAY(rt_memo_entry) entries;
    rt_resources *watches; /* that the entries refer to; all live at `free_epoch` */
    uint64_t free_epoch;
    size_t op_count;
} rt_memo;

/* Takes the memo of the program's stream, and gives its watches to the program, which has none yet.
 * NULL if the program has to do without. */
rt_memo *rt_memo_take(rt_program *program);
/* Gives it back once the program is complete. */
void rt_memo_return(rt_memo *memo, const rt_program *program);

static inline bool rt_memo_recall(const rt_memo *memo, size_t use, uintptr_t address,
                                  uint32_t *watch) {
    if (use >= memo->entries.count || memo->entries.items[use].address != address ||
        memo->free_epoch != RT_PEEK(rt_free_epoch)) {
        return false;
    }
    *watch = memo->entries.items[use].watch;
    return *watch || memo->entries.items[use].version == (uint32_t)RT_PEEK(rt_registry_version);
}

void rt_memo_note(rt_memo *memo, size_t use, rt_memo_entry entry);

#endif
