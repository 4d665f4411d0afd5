/* An intrusive AVL tree, ordered by `key` and then by `tie`. Writers exclude each other. A reader
 * may call rt_tree_floor meanwhile if nodes are immortal: it always ends, but may be wrong. */
#ifndef RT_TREE_H
#define RT_TREE_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rt_tree_node {
    _Atomic uintptr_t key;
    _Atomic(struct rt_tree_node *) child[2];
    uintptr_t tie;
    int height;
} rt_tree_node;

typedef struct {
    _Atomic(rt_tree_node *) root;
} rt_tree;

/* No AVL tree that fits in memory is deeper. */
enum { RT_TREE_MAX_DEPTH = 80 };

/* No other node has this key and tie. */
void rt_tree_insert(rt_tree *tree, rt_tree_node *node, uintptr_t key, uintptr_t tie);
void rt_tree_remove(rt_tree *tree, rt_tree_node *node);
/* The first node at or after this key and tie, or NULL. */
rt_tree_node *rt_tree_ceiling(rt_tree *tree, uintptr_t key, uintptr_t tie);

static inline uintptr_t rt_tree_key(const rt_tree_node *node) {
    return atomic_load_explicit(&node->key, memory_order_acquire);
}

/* The last node whose key is at most `key`, or NULL. */
static inline rt_tree_node *rt_tree_floor(rt_tree *tree, uintptr_t key) {
    rt_tree_node *best = NULL;
    rt_tree_node *node = atomic_load_explicit(&tree->root, memory_order_acquire);
    for (int depth = 0; node && depth < RT_TREE_MAX_DEPTH; depth++) {
        int right = rt_tree_key(node) <= key;
        best = right ? node : best;
        node = atomic_load_explicit(&node->child[right], memory_order_acquire);
    }
    return best;
}

#endif
