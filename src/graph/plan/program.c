#include "graph/plan/program.h"

#include "graph/record/placeholder.h"
#include "graph/replay/arena.h"
#include "graph/replay/flow.h"

static void destroy(rt_object *object) {
    rt_program *program = (rt_program *)object;
    for (size_t i = 0; i < program->ops.count; i++) {
        if (program->ops.items[i].release) {
            program->ops.items[i].release(program->ops.items[i].args);
        }
    }
    if (program->arena) {
        rt_arena_leave(program->arena);
    }
    rt_placeholders_end(program);
    rt_release(program->holdings);
    free(program->ops.items);
    free(program->uses.items);
    free(program->edges.items);
    free(program->extents);
    free(program->steps);
    free(program->branch_bounds);
    free(program->stages);
    rt_flow_destroy(program->flow);
    free(program);
}

rt_program *rt_program_create(rt_device *device) {
    rt_program *program = calloc(1, sizeof *program);
    if (!program || !(program->holdings = rt_holdings_create(device))) {
        free(program);
        return NULL;
    }
    rt_object_init(&program->object, destroy);
    program->device = device;
    return program;
}

const rt_op *rt_program_user(const rt_program *program, size_t use) {
    const rt_op *op = program->ops.items;
    while (op->first_use + op->use_count <= use) {
        op++;
    }
    return op;
}
