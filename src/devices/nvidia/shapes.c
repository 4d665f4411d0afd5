#include "shapes.h"

#include <stdlib.h>
#include <string.h>

typedef CUresult (*lister)(void *of, CUgraphNode *, CUgraphEdgeData *, size_t *count);

void list_free(node_list *list) {
    free(list->nodes);
    free(list->edges);
    *list = (node_list){0};
}

/* The driver fills what room there is, so a list that comes back full is asked for again. */
static infiniStatus_t fill(node_list *list, const char *call, lister ask, void *of) {
    for (size_t wanted = 8;; wanted = 2 * list->capacity) {
        if (list->capacity < wanted) {
            list_free(list);
            list->nodes = calloc(wanted, sizeof *list->nodes);
            list->edges = calloc(wanted, sizeof *list->edges);
            if (!list->nodes || !list->edges) {
                return plugin_out_of_memory();
            }
            list->capacity = wanted;
        }
        size_t count = list->capacity;
        TRY(vendor_check(call, ask(of, list->nodes, list->edges, &count)));
        if (count < list->capacity) {
            list->count = count;
            return PLUGIN_OK;
        }
    }
}

static CUresult ask_for_roots(CUgraph graph, CUgraphNode *nodes, CUgraphEdgeData *edges UNUSED,
                              size_t *count) {
    return api.cuGraphGetRootNodes(graph, nodes, count);
}

infiniStatus_t list_followers(node_list *list, CUgraph graph, CUgraphNode node) {
    return node ? fill(list, "cuGraphNodeGetDependentNodes", api.cuGraphNodeGetDependentNodes_v2,
                       node)
                : fill(list, "cuGraphGetRootNodes", ask_for_roots, graph);
}

infiniStatus_t list_predecessors(node_list *list, CUgraphNode node) {
    return fill(list, "cuGraphNodeGetDependencies", api.cuGraphNodeGetDependencies_v2, node);
}

typedef struct {
    shape *shape;
    size_t most_nodes, edge_capacity;
    size_t *table, table_size; /* hashed by node: its index plus 1, or 0 */
    bool *has_predecessor, too_many;
    node_list followers;
} walk;

/* Numbers the node if it is new. */
static size_t index_of(walk *self, CUgraphNode node) {
    shape *out = self->shape;
    size_t at = (size_t)((uintptr_t)node * 0x9e3779b97f4a7c15U >> 32) % self->table_size;
    while (self->table[at] && out->nodes[self->table[at] - 1] != node) {
        at = (at + 1) % self->table_size;
    }
    if (!self->table[at]) {
        if (out->node_count == self->most_nodes) {
            self->too_many = true;
            return 0;
        }
        out->nodes[out->node_count++] = node;
        self->table[at] = out->node_count;
    }
    return self->table[at] - 1;
}

static infiniStatus_t add_edge(walk *self, shape_edge edge) {
    shape *out = self->shape;
    if (out->edge_count == self->edge_capacity) {
        self->edge_capacity = 2 * self->edge_capacity + self->most_nodes;
        shape_edge *edges = realloc(out->edges, self->edge_capacity * sizeof *edges);
        if (!edges) {
            return plugin_out_of_memory();
        }
        out->edges = edges;
    }
    out->edges[out->edge_count++] = edge;
    self->has_predecessor[edge.to] = true;
    return PLUGIN_OK;
}

/* Numbers the nodes breadth first. */
static infiniStatus_t walk_from(walk *self, const node_list *first) {
    shape *out = self->shape;
    out->node_count = out->edge_count = 0;
    memset(self->table, 0, self->table_size * sizeof *self->table);
    for (size_t i = 0; i < first->count; ++i) {
        index_of(self, first->nodes[i]);
    }
    node_list *next = &self->followers;
    for (size_t from = 0; from < out->node_count && !self->too_many; ++from) {
        TRY(list_followers(next, NULL, out->nodes[from]));
        for (size_t i = 0; i < next->count; ++i) {
            TRY(add_edge(self, (shape_edge){from, index_of(self, next->nodes[i]), next->edges[i]}));
        }
    }
    return PLUGIN_OK;
}

/* A node in `first` that also follows another of them would not be a root in a graph of its own.
 * The walk is then made again without it, so that both graphs are numbered alike. */
static infiniStatus_t walk_from_roots(walk *self, node_list *first) {
    TRY(walk_from(self, first));
    size_t given = first->count;
    if (self->too_many) {
        return PLUGIN_OK;
    }
    first->count = 0;
    for (size_t i = 0; i < given; ++i) {
        if (!self->has_predecessor[i]) {
            first->nodes[first->count++] = first->nodes[i];
        }
    }
    return first->count < given ? walk_from(self, first) : PLUGIN_OK;
}

infiniStatus_t shape_read(shape *out, node_list *first, size_t node_count, bool *found) {
    *out = (shape){.nodes = calloc(node_count + 1, sizeof *out->nodes)};
    walk self = {.shape = out, .most_nodes = node_count, .table_size = 2 * node_count + 1};
    self.table = calloc(self.table_size, sizeof *self.table);
    self.has_predecessor = calloc(node_count + 1, sizeof *self.has_predecessor);
    infiniStatus_t status = out->nodes && self.table && self.has_predecessor
                                ? walk_from_roots(&self, first)
                                : plugin_out_of_memory();
    *found = !self.too_many && out->node_count == node_count;
    list_free(&self.followers);
    free(self.has_predecessor);
    free(self.table);
    return status;
}

/* A graph of at most one node has no edges, so one call reads it. */
static infiniStatus_t read_tiny_graph(shape *out, CUgraph graph, size_t node_count, bool *found) {
    *out = (shape){.node_count = node_count + 1};
    out->nodes = calloc(out->node_count, sizeof *out->nodes);
    TRY(out->nodes ? CALL(cuGraphGetNodes, graph, out->nodes, &out->node_count)
                   : plugin_out_of_memory());
    *found = out->node_count == node_count;
    return PLUGIN_OK;
}

infiniStatus_t shape_read_graph(shape *out, CUgraph graph, size_t node_count, bool *found) {
    if (node_count <= 1) {
        return read_tiny_graph(out, graph, node_count, found);
    }
    *out = (shape){0};
    node_list roots = {0};
    infiniStatus_t status = list_followers(&roots, graph, NULL);
    if (status == PLUGIN_OK) {
        status = shape_read(out, &roots, node_count, found);
    }
    list_free(&roots);
    return status;
}

bool shape_has_same_edges(const shape *a, const shape *b) {
    return a->edge_count == b->edge_count &&
           (!a->edge_count || memcmp(a->edges, b->edges, a->edge_count * sizeof *a->edges) == 0);
}

void shape_free(shape *self) {
    free(self->nodes);
    free(self->edges);
}
