/* An executable graph, and the graphs that patches have replaced in it.
 *
 * A library may tie what its kernels read to the graph that they were captured in, as NCCL does.
 * Setting a node does not carry such ties over. So the graph of each patch is kept while the
 * executable holds its work, and is then retired: kept until the launches made so far have ended.
 */
#ifndef NVIDIA_EXECUTABLES_H
#define NVIDIA_EXECUTABLES_H

#include "nvidia.h"

typedef struct retired_graph {
    CUgraph graph;
    struct retired_graph *next;
} retired_graph;

typedef struct {
    CUgraphExec handle;
    _Atomic size_t references; /* the core's, and one for each part that has been patched in it */
    /* Retired graphs: those with no fence behind them yet, those before `fence`, and those whose
     * launches have ended. */
    retired_graph *unfenced, *fenced, *idle;
    size_t unfenced_count;
    CUevent fence;
} executable;

/* Takes `replaced`, which came from malloc or is NULL, and makes at most two driver calls to
 * destroy graphs that were retired earlier. Call it in relaxed mode. */
void executable_retire(executable *exec, retired_graph *replaced);

/* The last reference destroys the retired graphs. */
void executable_release(executable *exec);

#endif
