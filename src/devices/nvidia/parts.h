/* The nodes that one operation added to a graph while it was captured. */
#ifndef NVIDIA_PARTS_H
#define NVIDIA_PARTS_H

#include "executables.h"
#include "shapes.h"

/* How a kernel was launched. Setting a node's parameters leaves these as they were. */
typedef struct {
    unsigned cluster[3];
    int cooperative;
} launch_attributes;

typedef struct {
    CUgraphNodeType type;
    launch_attributes attributes;
    /* A dependent launch may start before the kernels that it follows have ended, and then waits
     * for them by itself. No other kernel is known to, so none may take its place. */
    bool starts_early;
    void *function, *library_kernel;
} node_facts;

/* The latest patch of a part in one executable. */
typedef struct patch {
    executable *exec;
    retired_graph *graph;
    struct patch *next;
} patch;

typedef struct {
    /* Until part_end: a node that the operation follows, or NULL, and the graph as it was then. */
    CUgraphNode anchor;
    node_list old_followers;
    size_t old_node_count;

    shape shape;
    node_facts *facts; /* for each of the shape's nodes */
    patch *patches;
} part;

infiniStatus_t nvidia_part_begin(void *device, void *stream, void **out);
infiniStatus_t nvidia_part_end(void *device, void *stream, void **in_out);
void nvidia_part_destroy(void *device, void *self);

infiniStatus_t read_launch_attributes(const nvidia_device *device, CUgraphNode node,
                                      launch_attributes *attributes);

#endif
