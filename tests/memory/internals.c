/* The tree, size classes, the registry's view of lifetimes, and fork. */
#include <sys/wait.h>

#include "memory/helpers.h"
#include "memory/pool/cache.h"

TEST(the_tree_stays_ordered_and_shallow) {
    enum { NODES = 1000 };
    static rt_tree_node nodes[NODES];
    bool present[NODES] = {0};
    static rt_tree tree;
    unsigned seed = 1;
    for (size_t round = 0; round < 30 * NODES; round++) {
        size_t index = round < NODES ? round : (size_t)rand_r(&seed) % NODES;
        if (present[index]) {
            rt_tree_remove(&tree, &nodes[index]);
        } else {
            rt_tree_insert(&tree, &nodes[index], index / 3, index % 3);
        }
        present[index] = !present[index];
        assert_true(tree.root->height <= 20); /* 2 log2(NODES) */

        size_t wanted = (size_t)rand_r(&seed) % NODES, next = wanted;
        while (next < NODES && !present[next]) {
            next++;
        }
        assert_ptr_equal(rt_tree_ceiling(&tree, wanted / 3, wanted % 3),
                         next < NODES ? &nodes[next] : NULL);
    }
}

TEST(size_classes_hold_their_sizes_with_little_waste) {
    unsigned last_class = 0;
    size_t last_extent = 256;
    for (size_t size = 1; size <= (size_t)1 << RT_LARGEST_SIZE_BITS; size += 1 + size / 1000) {
        size_t extent = 0;
        unsigned class = rt_size_class(size, &extent);
        assert_in_range(class, last_class, RT_BIN_COUNT - 1);
        assert_in_range(extent, size, size + RT_MAX(size / 8, 255));
        assert_int_equal(extent % RT_BLOCK_ALIGNMENT, 0);
        if (size <= RT_LARGEST_SMALL_BLOCK) {
            assert_int_equal(class == last_class, extent == last_extent);
        }
        last_class = class;
        last_extent = extent;
    }
}

TEST(only_a_watched_free_raises_the_epoch) {
    for (int kind = 0; kind < 4; kind++) {
        for (int watched = 0; watched < 2; watched++) {
            char *ptr = kind < 2    ? take(KIB, NULL)
                        : kind == 2 ? device_memory(KIB)
                                    : pinned_memory(KIB);
            rt_allocation_view view =
                watched ? rt_allocation_watch(ptr + 9) : rt_allocation_find(ptr);
            uint64_t epoch = rt_free_epoch;
            assert_true(rt_allocation_is_live(view.allocation, view.serial));
            assert_ok(kind ? infinirtFree(ptr) : infinirtFreeAsync(ptr, NULL));
            assert_int_equal(rt_free_epoch > epoch, watched);
            char *again = take(KIB, NULL);
            assert_false(rt_allocation_is_live(view.allocation, view.serial));
            assert_ok(infinirtFreeAsync(again, NULL));
        }
    }
}

static void *churn(void *stop) {
    for (size_t i = 0; !*(atomic_int *)stop; i++) {
        char *direct = device_memory(100), *block = take(256 * (1 + i % 2000), NULL);
        assert_ok(infinirtFreeAsync(block, NULL));
        assert_ok(infinirtFreeAsync(direct, NULL));
    }
    return NULL;
}

TEST(lookups_are_right_while_the_registry_changes) {
    enum { KEPT = 64 };
    atomic_int stop = 0;
    pthread_t thread;
    char *kept[KEPT];
    for (size_t i = 0; i < KEPT; i++) {
        kept[i] = i % 2 ? take(KIB, NULL) : device_memory(KIB);
    }
    assert_int_equal(pthread_create(&thread, NULL, churn, &stop), 0);
    for (size_t i = 0; i < 100000; i++) {
        assert_ptr_equal(rt_allocation_base(rt_allocation_at(kept[i % KEPT] + i % KIB)),
                         kept[i % KEPT]);
    }
    stop = 1;
    pthread_join(thread, NULL);
    for (size_t i = 0; i < KEPT; i++) {
        assert_ok(infinirtFree(kept[i]));
    }
}

/* Once warm it calls no malloc, whose own locks a sanitizer leaves held in a forked child. */
static void *churn_pool(void *stop) {
    while (!*(atomic_int *)stop) {
        assert_ok(infinirtFreeAsync(take(KIB, NULL), NULL));
        pool_stats();
    }
    return NULL;
}

static bool child_can_allocate(char *inherited) {
    void *block = NULL;
    return !infinirtMallocAsync(&block, 4 * MIB, NULL) && !infinirtMemset(block, 1, KIB) &&
           !infinirtFreeAsync(block, NULL) && !infinirtFreeAsync(inherited, NULL) &&
           !infinirtMemPoolTrim(0);
}

TEST(a_forked_child_allocates_whatever_the_parent_was_doing) {
    barrier at;
    infinirtStream_t stream = new_queue();
    char *inherited = take(KIB, NULL);
    stall(stream, &at);
    assert_ok(infinirtFreeAsync(take(4 * MIB, stream), stream));
    atomic_int stop = 0;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, churn_pool, &stop), 0);
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (child == 0) {
            _exit(child_can_allocate(inherited) ? 0 : 1);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    stop = 1;
    pthread_join(thread, NULL);
    resume(&at);
    finish(stream);
    assert_ok(infinirtFreeAsync(inherited, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_stays_ordered_and_shallow),
        cmocka_unit_test(size_classes_hold_their_sizes_with_little_waste),
        POOL_TEST(only_a_watched_free_raises_the_epoch),
        POOL_TEST(lookups_are_right_while_the_registry_changes),
        POOL_TEST(a_forked_child_allocates_whatever_the_parent_was_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
