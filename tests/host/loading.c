/* The library as Python wheels load it: by dlopen, renamed, and more than once. */
#include <dirent.h>
#include <pthread.h>

#include "host/busy.h"
#include "host/child.h"
#include "host/library_copy.h"

static size_t count_entries(const char *path) {
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && readdir(folder)) {
        count++;
    }
    assert_true(folder && closedir(folder) == 0);
    return count;
}

static atomic_int host_calls;

static void count_call(void *user) {
    (void)user;
    host_calls++;
}

static infinirtStream_t start_work_in(void *library) {
    infinirtStream_t stream = NULL;
    void *block = NULL;
    assert_ok(FUNCTION_IN(library, infinirtSetDevice)(tested_device(), 0));
    assert_ok(
        FUNCTION_IN(library, infinirtStreamCreateWithFlags)(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(FUNCTION_IN(library, infinirtMallocAsync)(&block, BYTES, stream));
    assert_ok(FUNCTION_IN(library, infinirtMemsetAsync)(block, 1, BYTES, stream));
    assert_ok(FUNCTION_IN(library, infinirtLaunchHostFunc)(count_call, NULL, stream));
    assert_ok(FUNCTION_IN(library, infinirtFreeAsync)(block, stream));
    return stream;
}

/* The thread ends after the dlclose, with its thread-local destructors still to run. */
static void *open_use_and_close(void *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    assert_ok(FUNCTION_IN(library, infinirtDeviceSynchronize)());
    infinirtStream_t stream = start_work_in(library);
    assert_ok(FUNCTION_IN(library, infinirtStreamDestroy)(stream));
    assert_int_equal(FUNCTION_IN(library, infinirtStreamDestroy)(stream), INFINI_STATUS_BAD_PARAM);
    assert_int_equal(dlclose(library), 0);
    return NULL;
}

static void open_and_close_repeatedly(void) {
    char path[] = LIBRARY_COPY_TEMPLATE;
    copy_library(path);
    size_t descriptors = 0;
    for (int round = 0; round < 100; round++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, open_use_and_close, path), 0);
        pthread_join(thread, NULL);
        descriptors = round ? descriptors : count_entries("/proc/self/fd");
    }
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    assert_ok(FUNCTION_IN(library, infinirtSetDevice)(tested_device(), 0));
    assert_ok(FUNCTION_IN(library, infinirtDeviceSynchronize)());
    assert_int_equal(host_calls, 100);
    /* The first count may include a file of the cgroup's that a new worker was reading. */
    assert_in_range(count_entries("/proc/self/fd"), 0, descriptors);
    assert_true(count_entries("/proc/self/task") < 50);
    start_work_in(library);
    assert_int_equal(dlclose(library), 0);
}

TEST(a_hundred_rounds_of_dlopen_and_dlclose_with_work_queued) {
    assert_child_passes(open_and_close_repeatedly);
}

static void expect_message(void *library, const char *text) {
    const char *message = FUNCTION_IN(library, infinirtGetLastErrorMessage)();
    if (!strstr(message, text)) {
        fail_msg("\"%s\" lacks \"%s\"", message, text);
    }
}

static void use_three_copies(void) {
    void *copies[] = {open_library_copy(), open_library_copy()};
    infinirtStream_t streams[2];
    infinirtEvent_t events[2];
    for (int i = 0; i < 2; i++) {
        streams[i] = start_work_in(copies[i]);
        assert_ok(FUNCTION_IN(copies[i], infinirtEventCreate)(&events[i]));
    }
    assert_ok(infinirtSetDevice(tested_device(), 0));
    use_everything();
    for (int i = 0; i < 2; i++) {
        assert_ok(FUNCTION_IN(copies[i], infinirtStreamSynchronize)(streams[i]));
        assert_int_equal(FUNCTION_IN(copies[i], infinirtEventDestroy)(events[1 - i]),
                         INFINI_STATUS_BAD_PARAM);
        expect_message(copies[i], "event");
    }
    assert_int_equal(host_calls, 2);
    /* They share a vendor's streams, and one plugin, whose words must reach the copy that called.
     */
    for (int i = 0; i < 2 && !testing_cpu(); i++) {
        infinirtModule_t module = NULL;
        assert_ok(FUNCTION_IN(copies[i], infinirtStreamSynchronize)(streams[1 - i]));
        assert_int_not_equal(FUNCTION_IN(copies[i], infinirtModuleLoad)(&module, "junk", 4), 0);
        expect_message(copies[i], "cuModuleLoad");
    }
}

TEST(renamed_copies_keep_their_own_handles_and_messages) { assert_child_passes(use_three_copies); }

/* Were each to take static TLS, the C library's reserve would hold only about fifteen. */
static void use_many_copies(void) {
    void *library = NULL;
    for (int i = 0; i < 40; i++) {
        library = open_library_copy();
    }
    assert_ok(FUNCTION_IN(library, infinirtStreamSynchronize)(start_work_in(library)));
    assert_int_equal(host_calls, 1);
}

TEST(it_loads_when_static_tls_is_used_up) { assert_child_passes(use_many_copies); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_rounds_of_dlopen_and_dlclose_with_work_queued),
        cmocka_unit_test(renamed_copies_keep_their_own_handles_and_messages),
        cmocka_unit_test(it_loads_when_static_tls_is_used_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
