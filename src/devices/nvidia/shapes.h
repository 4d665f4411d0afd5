/* The nodes and edges of a piece of a graph, read in time proportional to that piece. */
#ifndef NVIDIA_SHAPES_H
#define NVIDIA_SHAPES_H

#include "nvidia.h"

/* Nodes, each with the data of the edge that joins it to some other one. Zeroed, it is empty. */
typedef struct {
    CUgraphNode *nodes;
    CUgraphEdgeData *edges;
    size_t count, capacity;
} node_list;

/* Each replaces the list's contents. A NULL node is followed by the graph's roots. */
infiniStatus_t list_followers(node_list *list, CUgraph graph, CUgraphNode node);
infiniStatus_t list_predecessors(node_list *list, CUgraphNode node);
void list_free(node_list *list);

typedef struct {
    size_t from, to;
    CUgraphEdgeData data;
} shape_edge;

/* The same calls give the same order of nodes and of edges, in whichever graph they are captured.
 * Edges are sorted by `from`. */
typedef struct {
    CUgraphNode *nodes;
    shape_edge *edges;
    size_t node_count, edge_count;
} shape;

/* Reads the nodes of `first`, which it may shorten, and all that follow them. `*found` says whether
 * they are exactly `node_count`; it stops reading past that. Free `out` in any case. */
infiniStatus_t shape_read(shape *out, node_list *first, size_t node_count, bool *found);
/* The same for a whole graph. */
infiniStatus_t shape_read_graph(shape *out, CUgraph graph, size_t node_count, bool *found);
/* Both have the same number of nodes. */
bool shape_has_same_edges(const shape *a, const shape *b);
void shape_free(shape *self);

#endif
