/* Turns a stream's work into a program. Callers serialise their calls. */
#ifndef RT_BUILDER_H
#define RT_BUILDER_H

#include "graph/plan/dependencies.h"

typedef struct {
    rt_program *program;
    rt_dependencies dependencies;
    bool out_of_memory; /* part-way through an operation, so the program is lost */
} rt_builder;

infiniStatus_t rt_builder_begin(rt_builder *builder, rt_device *device);
/* A failure records nothing. */
infiniStatus_t rt_builder_add(rt_builder *builder, const rt_work *work);
/* Ends the builder, and makes its program, which is now the caller's, ready to replay. */
infiniStatus_t rt_builder_seal(rt_builder *builder);
/* Ends the builder. The caller releases its program. */
void rt_builder_abandon(rt_builder *builder);

/* Looks up and watches the memory of a buffer that is no temporary of this graph's. Refuses freed
 * memory, and other graphs' temporaries. `name` is from rt_holdings_name. */
infiniStatus_t rt_use_watch(rt_holdings *holdings, const char *name, size_t index, rt_use *use);

/* Refuses a copy whose host side is pageable. */
infiniStatus_t rt_require_pinned(const rt_work *work);
infiniStatus_t rt_require_pinned_range(uintptr_t address, size_t size);

#endif
