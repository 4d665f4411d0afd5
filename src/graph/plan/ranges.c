#include "graph/plan/ranges.h"

bool rt_ranges_reserve(rt_ranges *ranges) {
    if (!RT_RESERVE(ranges->nodes, 4)) {
        return false;
    }
    if (!ranges->root) {
        RT_APPEND(ranges->nodes) = (rt_fragment){0};
        RT_APPEND(ranges->nodes) = (rt_fragment){.end = UINTPTR_MAX};
        ranges->root = 1;
    }
    return true;
}

static bool holds(const rt_fragment *node, uintptr_t address) {
    return address - node->begin < node->end - node->begin;
}

/* Top-down; the subtree holds `address`. Returns its new root. */
static uint32_t splay(rt_fragment *nodes, uint32_t root, uintptr_t address) {
    uint32_t sides[2] = {0, 0};
    uint32_t *hooks[2] = {&sides[0], &sides[1]};
    while (!holds(&nodes[root], address)) {
        int way = address >= nodes[root].end;
        uint32_t next = nodes[root].child[way];
        if (!holds(&nodes[next], address) && (address >= nodes[next].end) == way) {
            nodes[root].child[way] = nodes[next].child[!way];
            nodes[next].child[!way] = root;
            root = next;
            next = nodes[root].child[way];
        }
        *hooks[!way] = root;
        hooks[!way] = &nodes[root].child[way];
        root = next;
    }
    for (int side = 0; side < 2; side++) {
        *hooks[side] = nodes[root].child[side];
        nodes[root].child[side] = sides[side];
    }
    return root;
}

rt_fragment *rt_ranges_at(rt_ranges *ranges, uintptr_t address) {
    ranges->root = splay(ranges->nodes.items, ranges->root, address);
    return &ranges->nodes.items[ranges->root];
}

rt_fragment *rt_ranges_cut(rt_ranges *ranges, uintptr_t address) {
    rt_fragment *nodes = ranges->nodes.items;
    uint32_t upper = ranges->first_free ? ranges->first_free : (uint32_t)ranges->nodes.count++;
    ranges->first_free = ranges->first_free ? nodes[upper].child[0] : 0;
    rt_fragment *lower = &nodes[ranges->root];
    nodes[upper] = *lower;
    nodes[upper].begin = lower->end = address;
    nodes[upper].child[0] = ranges->root;
    lower->child[1] = 0;
    ranges->root = upper;
    return &nodes[upper];
}

rt_fragment rt_ranges_absorb_next(rt_ranges *ranges) {
    rt_fragment *nodes = ranges->nodes.items;
    rt_fragment *root = &nodes[ranges->root];
    uint32_t next = splay(nodes, root->child[1], root->end);
    rt_fragment absorbed = nodes[next];
    root->end = absorbed.end;
    root->child[1] = absorbed.child[1];
    nodes[next].child[0] = ranges->first_free;
    ranges->first_free = next;
    return absorbed;
}
