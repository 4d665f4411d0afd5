/* One replay's mapping of recorded ranges to other memory. */
#ifndef RT_BINDINGS_H
#define RT_BINDINGS_H

#include "graph/plan/program.h"

typedef struct {
    uintptr_t recorded, actual;
    size_t size;
    bool was_ours; /* `actual` was a live allocation of this library's when last looked at */
} rt_binding;

/* Zeroed, it maps nothing. */
typedef struct {
    infinirtBinding_t *given; /* as the user listed them */
    size_t given_count;
    rt_binding *sorted; /* by recorded address, without the empty ones */
    size_t count;
} rt_bindings;

/* Refuses bindings that cut through a declared buffer or make ranges overlap. The program's
 * recording is locked. `bindings` needs rt_bindings_end, even after a failure. */
infiniStatus_t rt_bindings_make(rt_bindings *bindings, rt_program *program,
                                const infinirtBinding_t *given, size_t count);
void rt_bindings_end(rt_bindings *bindings);

/* The binding that holds `address`, or NULL. */
const rt_binding *rt_bindings_find(const rt_bindings *bindings, uintptr_t address);

/* Refuses bindings to freed memory, and watches the rest. */
infiniStatus_t rt_bindings_require_live(rt_bindings *bindings);

#endif
