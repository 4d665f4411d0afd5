/* Shared memory between processes that end, are killed, or have no right to it. This process never
 * calls the library, so that each child may start a GPU. */
#include <dirent.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "host/child.h"
#include "memory/helpers.h"

enum { SIZE = (3 << 20) + 1, NOBODY = 65534 };

static struct {
    infinirtSharedHandle_t handle;
    sem_t done, turns[2];
} * common;

enum { EXPORTER, IMPORTER };

/* A child goes one step at a time. */
static void end_step(int role) {
    sem_post(&common->done);
    sem_wait(&common->turns[role]);
}

static void await_step(void) {
    struct timespec limit = {.tv_sec = time(NULL) + CHILD_SECONDS / 2};
    assert_int_equal(sem_timedwait(&common->done, &limit), 0);
}

static pid_t start(void (*scenario)(void)) {
    pid_t child = start_child(scenario);
    await_step();
    return child;
}

static void step(int role) {
    sem_post(&common->turns[role]);
    await_step();
}

static void let_end(int role, pid_t child) {
    sem_post(&common->turns[role]);
    assert_int_equal(wait_for_child(child), 0);
}

static void kill_child(pid_t child) {
    kill(child, SIGKILL);
    assert_int_equal(wait_for_child(child), SIGKILL);
}

static bool on_gpu(void) { return strcmp(tested_name(), "cpu") != 0; }

static size_t open_files(void) {
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder)) {
        count++;
    }
    if (folder) {
        closedir(folder);
    }
    return count;
}

static size_t device_bytes(void) {
    return on_gpu() ? sim_control(tested_name())->live().device_bytes : 0;
}

/* Its steps: export; free; see that nothing is left. */
static void exporter(void) {
    void *memory = NULL, *next = NULL;
    assert_ok(infinirtSetDevice(tested_type(), 0));
    const size_t files = open_files(), bytes = device_bytes();
    assert_ok(infinirtMallocShared(&memory, SIZE, &common->handle));
    assert_ok(infinirtMemset(memory, 7, SIZE));
    end_step(EXPORTER);
    assert_ok(infinirtFree(memory));
    /* It may get the same descriptor and address, and must not be what the old handle opens. */
    assert_ok(infinirtMallocShared(&next, SIZE, &(infinirtSharedHandle_t){0}));
    assert_ok(infinirtMemset(next, 9, SIZE));
    end_step(EXPORTER);
    assert_ok(infinirtFree(next));
    assert_int_equal(open_files(), files);
    assert_int_equal(device_bytes(), bytes);
}

static char *import(void) {
    void *memory = NULL;
    size_t size = 0;
    assert_ok(infinirtMemImport(&memory, &size, &common->handle));
    assert_int_equal(size, SIZE);
    assert_filled(memory, 7, SIZE);
    return memory;
}

static void importer(void) {
    char *memory = import();
    end_step(IMPORTER);
    assert_filled(memory, 7, SIZE);
    assert_fails(infinirtMemset(memory, 0, SIZE + 1), BAD_PARAM, "left in its allocation");
    assert_ok(infinirtFree(memory));
}

static void assert_refused(const infinirtSharedHandle_t *handle, const char *cause) {
    void *memory = &memory;
    size_t size = 1;
    assert_fails(infinirtMemImport(&memory, &size, handle), BAD_PARAM, cause);
    assert_true(!memory && !size);
}

static void late_importer(void) { assert_refused(&common->handle, "has ended"); }

TEST(an_import_outlives_the_free_and_the_handle_does_not) {
    pid_t giver = start(exporter), taker = start(importer);
    step(EXPORTER);
    assert_child_passes(late_importer);
    let_end(IMPORTER, taker);
    let_end(EXPORTER, giver);
}

TEST(a_killed_exporter_ends_its_handle) {
    pid_t giver = start(exporter), taker = start(importer);
    kill_child(giver);
    assert_child_passes(late_importer);
    let_end(IMPORTER, taker);
}

static void exporter_that_sees_its_importer(void) {
    void *memory = NULL;
    assert_ok(infinirtSetDevice(tested_type(), 0));
    const size_t before = device_bytes();
    assert_ok(infinirtMallocShared(&memory, SIZE, &common->handle));
    assert_ok(infinirtMemset(memory, 7, SIZE));
    end_step(EXPORTER);
    assert_ok(infinirtFree(memory));
    assert_true(!on_gpu() || device_bytes() >= before + SIZE);
    end_step(EXPORTER);
    assert_ok(infinirtMemReleaseIdle());
    assert_int_equal(device_bytes(), before);
}

TEST(a_killed_importer_keeps_nothing) {
    pid_t giver = start(exporter_that_sees_its_importer), taker = start(importer);
    step(EXPORTER);
    kill_child(taker);
    let_end(EXPORTER, giver);
}

static void with_exporter(void (*scenario)(void)) {
    pid_t giver = start(exporter);
    assert_child_passes(scenario);
    step(EXPORTER);
    let_end(EXPORTER, giver);
}

/* The process's number stays, so that no handle here names a process that the test did not start.
 */
static void damage_each_bit(void) {
    enum { PROCESS_FIRST = 8, PROCESS_END = 12 };
    assert_ok(infinirtFree(import()));
    const size_t files = open_files();
    for (size_t bit = 0; bit < 8 * sizeof common->handle; bit++) {
        infinirtSharedHandle_t damaged = common->handle;
        damaged.bytes[bit / 8] ^= 1U << bit % 8;
        if (bit / 8 >= PROCESS_FIRST && bit / 8 < PROCESS_END) {
            memcpy(damaged.bytes + PROCESS_FIRST, &(int32_t){getpid()}, sizeof(int32_t));
        }
        assert_refused(&damaged, "damaged");
    }
    assert_int_equal(open_files(), files);
}

TEST(a_damaged_handle_opens_nothing) { with_exporter(damage_each_bit); }

static void import_as_nobody(void) {
    assert_ok(infinirtInit());
    assert_int_equal(setuid(NOBODY), 0);
    assert_refused(&common->handle, "another user's");
    _exit(0); /* a leak checker could not inspect it now */
}

TEST(another_user_is_refused) {
    if (geteuid() != 0) {
        skip();
    }
    with_exporter(import_as_nobody);
}

static void import_with_other_numbers(void) {
    setenv("INFINIRT_SIM_QUIRKS", "reversed_devices", 1);
    infinirtPointerAttributes_t where = {.struct_size = sizeof where};
    char *memory = import();
    assert_ok(infinirtPointerGetAttributes(memory, &where));
    assert_int_equal(where.device_type, tested_type());
    assert_int_equal(where.device_id, on_gpu());
    assert_ok(infinirtFree(memory));
}

TEST(the_import_finds_the_same_card) { with_exporter(import_with_other_numbers); }

static int set_up(void **state) {
    (void)state;
    common = mmap(NULL, sizeof *common, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return common == MAP_FAILED || sem_init(&common->done, 1, 0) ||
           sem_init(&common->turns[EXPORTER], 1, 0) || sem_init(&common->turns[IMPORTER], 1, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_import_outlives_the_free_and_the_handle_does_not, set_up),
        cmocka_unit_test_setup(a_killed_exporter_ends_its_handle, set_up),
        cmocka_unit_test_setup(a_killed_importer_keeps_nothing, set_up),
        cmocka_unit_test_setup(a_damaged_handle_opens_nothing, set_up),
        cmocka_unit_test_setup(another_user_is_refused, set_up),
        cmocka_unit_test_setup(the_import_finds_the_same_card, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
