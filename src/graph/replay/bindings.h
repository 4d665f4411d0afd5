/* Sets of bindings, which map recorded ranges to other memory, and the pointers that follow. */
#ifndef RT_BINDINGS_H
#define RT_BINDINGS_H

#include "graph/plan/program.h"

enum { RT_FEW_BINDINGS = 16 };

/* A program's memory by address, so that a binding costs only as much as it touches. */
typedef struct {
    rt_object object;
    rt_sorted_use *uses;
    size_t use_count;
    rt_extent *extents;
    size_t extent_count;
} rt_address_index;

/* NULL if memory ran out. */
rt_address_index *rt_address_index_create(const rt_program *program);

typedef struct {
    uintptr_t recorded, actual;
    size_t size;
    uint32_t first, end;       /* the uses that it maps, in the index */
    rt_allocation *allocation; /* of `actual`, or NULL if that is not ours */
    uint64_t serial;
} rt_binding;

/* Constant, but for what its recording keeps in it under its lock. */
typedef struct rt_binding_set {
    rt_object object;
    const rt_address_index *index; /* NULL if the set is empty */
    uint64_t hash;

    uint64_t live_at; /* rt_free_epoch, plus one, when nothing that it uses had been freed */
    uint64_t used_at;
    bool is_kept; /* until the recording is updated */
    struct rt_executable *native;
    struct rt_binding_set *next_in_bucket;

    size_t count;
    rt_binding items[]; /* by recorded address, without the empty ones */
} rt_binding_set;

/* Room for a small set, so that looking one up needs no allocation. */
typedef union {
    rt_binding_set set;
    char bytes[sizeof(rt_binding_set) + RT_FEW_BINDINGS * sizeof(rt_binding)];
} rt_binding_room;

/* Sorts a user's bindings into `room`, or else into memory that the caller frees, even after a
 * failure. The result is only for comparing and copying. */
infiniStatus_t rt_binding_set_read(const infinirtBinding_t *given, size_t count,
                                   rt_binding_room *room, rt_binding_set **set);
/* A set that has yet to be checked against a program. NULL if memory ran out. */
rt_binding_set *rt_binding_set_copy(const rt_binding_set *read);
bool rt_binding_sets_equal(const rt_binding_set *a, const rt_binding_set *b);

/* Refuses bindings that cut through a declared buffer, make a written one overlap another, give a
 * copy another kind of memory, or lead to freed memory. `also_allowed` is for what an outer
 * recording vouches for: its placeholders, or blocks that were freed into its keeping. */
infiniStatus_t rt_binding_set_check(rt_binding_set *set, const rt_program *program,
                                    const rt_address_index *index, rt_allocation_kind also_allowed);
/* A binding whose memory has been freed since that check, or NULL. */
const rt_binding *rt_binding_set_first_freed(const rt_binding_set *set);
/* Refuses it if the program would touch recorded memory that has been freed. */
infiniStatus_t rt_binding_set_require_live(const rt_binding_set *set, const rt_program *program);

/* Refuses it, for as long as that lasts, if the program would touch memory that is not committed.
 */
infiniStatus_t rt_binding_set_require_committed(const rt_binding_set *set,
                                                const rt_program *program);

/* The binding that holds `address`, or NULL. */
const rt_binding *rt_binding_find(const rt_binding_set *set, uintptr_t address);

static inline uintptr_t rt_bound_address(const rt_binding_set *set, uintptr_t address) {
    const rt_binding *binding = set->count ? rt_binding_find(set, address) : NULL;
    return binding ? address - binding->recorded + binding->actual : address;
}

/* What a program's operations are given. Starts zeroed. */
typedef struct {
    void **pointers; /* for each use */
    char *values;    /* the copies that the pointers of values lead to */
    char *temp_base;
    rt_binding_set *bound;
} rt_operands;

infiniStatus_t rt_operands_change(rt_operands *operands, const rt_program *program,
                                  rt_binding_set *set, char *temp_base);

/* After the first call it touches only the pointers that the two sets map. */
static inline infiniStatus_t rt_operands_set(rt_operands *operands, const rt_program *program,
                                             rt_binding_set *set, char *temp_base) {
    return RT_LIKELY(operands->bound == set && operands->temp_base == temp_base)
               ? RT_OK
               : rt_operands_change(operands, program, set, temp_base);
}

void rt_operands_end(rt_operands *operands);

/* Copies the program's values as they are now: from `sources` if that is not NULL, which has a
 * pointer for each, and otherwise from their bound addresses. */
void rt_read_values(char *copies, const rt_program *program, const rt_binding_set *set,
                    void *const *sources);

/* A CPU queue's task runs behind the host, which may since have freed the task's buffers in stream
 * order. So the memory that it binds is taken on trust, as in its copies, and not remembered. */
static inline bool rt_bindings_are_trusted(const rt_program *program) {
    return rt_is_cpu(program->device) && rt_inside_queued_work();
}

#endif
