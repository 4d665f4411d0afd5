#include "memory/tree.h"

#include "base/compiler.h"

typedef _Atomic(rt_tree_node *) tree_link;

static rt_tree_node *get(tree_link *link) {
    return atomic_load_explicit(link, memory_order_relaxed);
}

static void set(tree_link *link, rt_tree_node *node) {
    atomic_store_explicit(link, node, memory_order_release);
}

static int is_before(const rt_tree_node *node, uintptr_t key, uintptr_t tie) {
    uintptr_t own = rt_tree_key(node);
    return own < key || (own == key && node->tie < tie);
}

static int child_height(rt_tree_node *node, int side) {
    rt_tree_node *child = get(&node->child[side]);
    return child ? child->height : 0;
}

static void measure(rt_tree_node *node) {
    node->height = 1 + RT_MAX(child_height(node, 0), child_height(node, 1));
}

/* Lifts the child on `side` into its parent's place. */
static void rotate(tree_link *link, int side) {
    rt_tree_node *parent = get(link);
    rt_tree_node *child = get(&parent->child[side]);
    set(&parent->child[side], get(&child->child[!side]));
    set(&child->child[!side], parent);
    set(link, child);
    measure(parent);
    measure(child);
}

/* Works up the path until a subtree is as high as it was. */
static void rebalance(tree_link **path, int depth) {
    while (depth-- > 0) {
        rt_tree_node *node = get(path[depth]);
        int old_height = node->height;
        int lean = child_height(node, 1) - child_height(node, 0);
        if (lean < -1 || lean > 1) {
            int side = lean > 0;
            rt_tree_node *child = get(&node->child[side]);
            if (child_height(child, !side) > child_height(child, side)) {
                rotate(&node->child[side], !side);
            }
            rotate(path[depth], side);
        } else {
            measure(node);
        }
        if (get(path[depth])->height == old_height) {
            return;
        }
    }
}

/* Fills `path` with the links down to where `node` is or belongs, and returns that link's index. */
static int descend(rt_tree *tree, const rt_tree_node *node, tree_link **path) {
    uintptr_t key = rt_tree_key(node);
    int depth = 0;
    path[0] = &tree->root;
    for (rt_tree_node *at = get(path[0]); at && at != node; at = get(path[depth])) {
        path[++depth] = &at->child[is_before(at, key, node->tie)];
    }
    return depth;
}

void rt_tree_insert(rt_tree *tree, rt_tree_node *node, uintptr_t key, uintptr_t tie) {
    atomic_store_explicit(&node->key, key, memory_order_release);
    node->tie = tie;
    node->height = 1;
    set(&node->child[0], NULL);
    set(&node->child[1], NULL);
    tree_link *path[RT_TREE_MAX_DEPTH];
    int depth = descend(tree, node, path);
    set(path[depth], node);
    rebalance(path, depth);
}

void rt_tree_remove(rt_tree *tree, rt_tree_node *node) {
    tree_link *path[RT_TREE_MAX_DEPTH];
    int place = descend(tree, node, path);
    rt_tree_node *heir = get(&node->child[1]);
    if (!heir) {
        set(path[place], get(&node->child[0]));
        rebalance(path, place);
        return;
    }
    int depth = place + 1;
    path[depth] = &node->child[1];
    for (rt_tree_node *left = get(&heir->child[0]); left; left = get(&heir->child[0])) {
        path[++depth] = &heir->child[0];
        heir = left;
    }
    set(path[depth], get(&heir->child[1]));
    set(&heir->child[0], get(&node->child[0]));
    set(&heir->child[1], get(&node->child[1]));
    heir->height = node->height;
    set(path[place], heir);
    path[place + 1] = &heir->child[1];
    rebalance(path, depth);
}

rt_tree_node *rt_tree_ceiling(rt_tree *tree, uintptr_t key, uintptr_t tie) {
    rt_tree_node *best = NULL;
    for (rt_tree_node *node = get(&tree->root); node;) {
        int right = is_before(node, key, tie);
        best = right ? best : node;
        node = get(&node->child[right]);
    }
    return best;
}
