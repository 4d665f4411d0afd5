/* Limits are read from made-up /proc and /sys/fs/cgroup trees. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "support/testing.h"

static char root[64];

static int enter_new_folder(void **state) {
    (void)state;
    snprintf(root, sizeof root, "/tmp/infinirt-cgroup-XXXXXX");
    return !mkdtemp(root) || chdir(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *at) {
    (void)status, (void)kind, (void)at;
    return remove(path);
}

static int remove_folder(void **state) {
    (void)state;
    return chdir("/") || nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char folder[128];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void assert_memory(uint64_t expected_free, uint64_t expected_total) {
    uint64_t free_bytes = 60000, total_bytes = 100000;
    rt_cgroup_limit_memory(".", &free_bytes, &total_bytes);
    assert_int_equal(free_bytes, expected_free);
    assert_int_equal(total_bytes, expected_total);
}

static void mount_version_2(void) {
    put("cgroup", "0::/pod/app\n");
    put("mountinfo", "20 1 0:5 / /proc rw - proc proc rw\n"
                     "30 1 0:26 / my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
}

TEST(without_groups_the_host_figures_stand) {
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 64);
    put("cgroup", "nonsense\n0::/\n");
    put("mountinfo", "nonsense\n1 - cgroup2\n1 2 - cgroup2 x y\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 64);
    assert_memory(60000, 100000);
}

TEST(the_tightest_quota_of_any_ancestor_holds) {
    mount_version_2();
    put("my groups/pod/app/cpu.max", "max 100000\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 64);
    put("my groups/pod/cpu.max", "450000 100000\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 4);
    assert_int_equal(rt_cgroup_limit_cpus(".", 3), 3);
    put("my groups/pod/app/cpu.max", "5000 50000\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 1);
}

TEST(reclaimable_cache_counts_as_free) {
    mount_version_2();
    put("my groups/pod/app/memory.max", "max\n");
    assert_memory(60000, 100000);
    put("my groups/pod/app/memory.max", "8000\n");
    put("my groups/pod/app/memory.current", "7000\n");
    put("my groups/pod/app/memory.stat",
        "anon 1000\nfile 5900\nshmem 900\ninactive_file 3000\nactive_file 2000\n"
        "slab_reclaimable 100\n");
    assert_memory(6100, 8000);

    /* A sibling has used up the parent's limit. */
    put("my groups/pod/memory.max", "20000\n");
    put("my groups/pod/memory.current", "20500\n");
    assert_memory(0, 8000);
}

TEST(a_container_sees_its_version_1_group_as_the_mount) {
    put("cgroup", "0::/\n5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f\n");
    put("mountinfo", "29 1 0:1 / unified rw - cgroup2 cgroup2 rw\n"
                     "30 1 0:2 /docker/1f cpuset ro - cgroup cgroup rw,cpuset\n"
                     "31 1 0:3 /docker/1 wrong ro - cgroup cgroup rw,cpu,cpuacct\n"
                     "32 1 0:3 /docker/1f cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                     "33 1 0:4 /docker/1f memory ro - cgroup cgroup rw,memory\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    put("memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 64);
    assert_memory(60000, 100000);

    put("cpu/cpu.cfs_quota_us", "200000\n");
    put("memory/memory.limit_in_bytes", "4000\n");
    put("memory/memory.usage_in_bytes", "3500\n");
    put("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 2000\ntotal_active_file 500\n");
    assert_int_equal(rt_cgroup_limit_cpus(".", 64), 2);
    assert_memory(3000, 4000);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(without_groups_the_host_figures_stand),
        IN_FOLDER(the_tightest_quota_of_any_ancestor_holds),
        IN_FOLDER(reclaimable_cache_counts_as_free),
        IN_FOLDER(a_container_sees_its_version_1_group_as_the_mount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
