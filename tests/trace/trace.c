/* Each case traces a child process in an empty folder, and parses what it left there. */
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>

#include <cJSON.h>

#include "host/child.h"
#include "host/library_copy.h"

static char folder[64];
static cJSON *trace;

static int enter_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/infinirt-trace-XXXXXX");
    return !mkdtemp(folder) || chdir(folder) || setenv("INFINI_RT_TRACE", "trace.json", 1);
}

static int remove_folder(void **state) {
    (void)state;
    glob_t files;
    glob("*", 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        remove(files.gl_pathv[i]);
    }
    globfree(&files);
    cJSON_Delete(trace);
    trace = NULL;
    return chdir("/") || rmdir(folder);
}

static void load(const char *path) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char *text = NULL;
    size_t capacity = 0;
    assert_true(getdelim(&text, &capacity, '\0', file) > 0);
    cJSON_Delete(trace);
    trace = cJSON_ParseWithOpts(text, NULL, true);
    free(text);
    fclose(file);
    assert_true(cJSON_IsArray(cJSON_GetObjectItem(trace, "traceEvents")));
}

static void load_the_other_trace(void) {
    glob_t files;
    assert_int_equal(glob("trace.*.json", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    load(files.gl_pathv[0]);
    globfree(&files);
}

static void trace_child(void (*scenario)(void)) {
    assert_child_passes(scenario);
    load("trace.json");
}

static const char *text_of(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return text ? text : "";
}

static double number_of(const cJSON *object, const char *key) {
    assert_true(cJSON_IsNumber(cJSON_GetObjectItem(object, key)));
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static const cJSON *args_of(const cJSON *event) { return cJSON_GetObjectItem(event, "args"); }

/* The first match behind `after`, which may be NULL. */
static const cJSON *find(const char *category, const char *name, const cJSON *after) {
    const cJSON *event = after ? after->next : cJSON_GetObjectItem(trace, "traceEvents")->child;
    while (event && (strcmp(text_of(event, "cat"), category) != 0 ||
                     strcmp(text_of(event, "name"), name) != 0)) {
        event = event->next;
    }
    return event;
}

static size_t count(const char *category, const char *name) {
    size_t found = 0;
    for (const cJSON *event = NULL; (event = find(category, name, event));) {
        found++;
    }
    return found;
}

/* The name that metadata of the kind `what` gives to the event's process or thread. */
static const char *label_of(const cJSON *event, const char *what, const char *key) {
    const cJSON *label = NULL;
    while ((label = find("", what, label)) && number_of(label, key) != number_of(event, key)) {
    }
    return text_of(args_of(label), "name");
}

static atomic_int ops_run;

static infiniStatus_t nap(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)stream;
    ops_run++;
    usleep(*(const unsigned *)args);
    return INFINI_STATUS_SUCCESS;
}

static void launch(const char *name, unsigned microseconds, infinirtStream_t stream) {
    infinirtOp_t op = {.name = name, .run = nap};
    assert_ok(infinirtLaunchOp(&op, NULL, 0, &microseconds, sizeof microseconds, stream));
}

static void wait_for_ops(int wanted) {
    while (ops_run < wanted) {
        sched_yield();
    }
}

static infinirtStream_t new_queue(void) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    return stream;
}

static void two_streams(void) {
    infinirtStream_t queue = new_queue();
    char name[] = "in place";
    launch(name, 2000, NULL);
    name[0] = 'X';
    launch("queued", 0, queue);
    wait_for_ops(2);
    assert_ok(infinirtStreamSynchronize(queue));
    assert_int_equal(chdir("/"), 0);
}

static double now_in_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

TEST(operations_show_inside_calls_and_under_their_stream_and_thread) {
    double before = now_in_microseconds();
    trace_child(two_streams);
    const cJSON *call = find("call", "infinirtLaunchOp", NULL);
    const cJSON *op = find("op", "in place", NULL);
    assert_true(number_of(op, "dur") >= 2000 && number_of(op, "dur") <= number_of(call, "dur"));
    assert_true(number_of(op, "ts") >= number_of(call, "ts"));
    assert_true(number_of(call, "ts") > before && number_of(op, "ts") < now_in_microseconds());
    assert_true(number_of(op, "tid") == number_of(call, "tid"));
    assert_string_equal(label_of(op, "process_name", "pid"), "test_trace");
    assert_string_equal(label_of(op, "thread_name", "tid"), "test_trace");

    const cJSON *queued = find("stream", "queued", NULL);
    assert_true(number_of(queued, "tid") != number_of(op, "tid"));
    assert_true(number_of(queued, "pid") != number_of(find("stream", "in place", NULL), "pid"));
    char label[32];
    snprintf(label, sizeof label, "stream %.0f", number_of(args_of(queued), "stream"));
    assert_string_equal(label_of(queued, "process_name", "pid"), label);
}

static void replay_thrice(void) {
    infinirtStream_t queue = new_queue();
    infinirtRecording_t recording = NULL;
    assert_ok(infinirtRecordBegin(queue));
    launch("layer", 0, queue);
    assert_ok(infinirtRecordEnd(queue, &recording));
    for (int i = 0; i < 3; i++) {
        assert_ok(infinirtReplay(recording, queue));
    }
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtStreamSynchronize(queue));
}

TEST(a_recorded_operation_shows_once_for_each_replay) {
    trace_child(replay_thrice);
    assert_int_equal(count("op", "layer"), 3);
    assert_int_equal(count("call", "infinirtReplay"), 3);
}

static void use_pool(void) {
    for (int round = 0; round < 2; round++) { /* the second is served from the cache */
        void *block = NULL;
        assert_ok(infinirtMallocAsync(&block, 4096, NULL));
        assert_ok(infinirtFreeAsync(block, NULL));
    }
}

TEST(pool_usage_is_a_counter) {
    trace_child(use_pool);
    int changes = 0;
    double live = 0;
    for (const cJSON *event = NULL; (event = find("", "cpu:0 pool", event));) {
        assert_string_equal(text_of(event, "ph"), "C");
        changes += live != number_of(args_of(event), "live");
        live = number_of(args_of(event), "live");
        assert_true(live == 0 || live == 4096);
        assert_true(number_of(args_of(event), "reserved") >= live);
    }
    assert_int_equal(changes, 4);
}

#define BAD "\xef\xbf\xbd"
static const char *const names[][2] = {
    {"a\"},{\"b\\", "a\"},{\"b\\"},
    {"line\n\t\x01%s%n", "line\n\t\x01%s%n"},
    {"\xc3\xa9\xe6\xb3\xa8\xf0\x9f\x98\x80", "\xc3\xa9\xe6\xb3\xa8\xf0\x9f\x98\x80"},
    {"stray \x80\xff", "stray " BAD BAD},
    {"overlong \xc0\xaf", "overlong " BAD BAD},
    {"surrogate \xed\xa0\x80", "surrogate " BAD BAD BAD},
    {"too high \xf4\x90\x80\x80", "too high " BAD BAD BAD BAD},
    {"cut \xe6\xb3", "cut " BAD BAD},
    {"", ""},
};
static char long_name[20000];

static void odd_names(void) {
    pthread_setname_np(pthread_self(), "\"\\\xff");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        launch(names[i][0], 0, NULL);
    }
    launch(long_name, 0, NULL);
}

TEST(any_name_stays_text) {
    memset(long_name, 'n', sizeof long_name - 1);
    trace_child(odd_names);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_int_equal(count("op", names[i][1]), 1);
    }
    long_name[255] = '\0';
    assert_string_equal(label_of(find("op", long_name, NULL), "thread_name", "tid"), "\"\\" BAD);
}

enum { MORE_THREADS_THAN_BUFFERS = 2100 };

static void *call_once(void *unused) {
    assert_ok(infinirtInit());
    return unused;
}

/* A thread takes a buffer however little it writes, which fills the ring with a small file. */
static void overflow(void) {
    launch("from a live thread", 0, NULL);
    for (int i = 0; i < MORE_THREADS_THAN_BUFFERS; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, call_once, NULL), 0);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < 1000; i++) {
        assert_ok(infinirtStreamSynchronize(NULL));
    }
}

TEST(a_full_ring_drops_the_oldest_events_and_counts_them) {
    trace_child(overflow);
    size_t dropped = (size_t)number_of(cJSON_GetObjectItem(trace, "otherData"), "droppedEvents");
    assert_true(dropped > 0);
    assert_int_equal(count("call", "infinirtInit") + dropped, MORE_THREADS_THAN_BUFFERS);
    assert_int_equal(count("call", "infinirtStreamSynchronize"), 1000);
    const cJSON *kept = find("op", "from a live thread", NULL);
    assert_non_null(strstr(label_of(kept, "process_name", "pid"), "older events dropped"));
}

static void *call_forever(void *unused) {
    for (;;) {
        launch("busy", 0, NULL);
    }
    return unused;
}

static void call_at_exit(void) { launch("at exit", 0, NULL); }

static void exit_while_busy(void) {
    atexit(call_at_exit);
    infinirtStream_t queue = new_queue();
    for (int i = 0; i < 100; i++) {
        launch("queued", 100000, queue);
    }
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, call_forever, NULL), 0);
        pthread_detach(thread);
    }
    wait_for_ops(600);
}

TEST(the_file_is_whole_after_an_exit_with_threads_running) {
    trace_child(exit_while_busy);
    assert_true(count("op", "busy") >= 400);
    assert_int_equal(count("op", "at exit"), 1);
}

static void be_killed(void) {
    launch("lost", 0, NULL);
    raise(SIGKILL);
}

TEST(a_killed_process_leaves_an_empty_trace_and_not_an_old_one) {
    trace_child(two_streams);
    assert_int_equal(wait_for_child(start_child(be_killed)), SIGKILL);
    load("trace.json");
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(trace, "traceEvents")), 0);
}

static void launch_second(void) { launch("second", 0, NULL); }

static void do_nothing(void) {}

static void fork_twice(void) {
    launch("first", 0, NULL);
    assert_child_passes(launch_second);
    assert_child_passes(do_nothing);
}

static void load_second_copy(void) {
    launch("first", 0, NULL);
    unsigned microseconds = 0;
    assert_ok(FUNCTION_IN(open_library_copy(), infinirtLaunchOp)(
        &(infinirtOp_t){.name = "second", .run = nap}, NULL, 0, &microseconds, 4, NULL));
}

static void expect_a_file_each(void (*scenario)(void)) {
    trace_child(scenario);
    assert_int_equal(count("op", "first"), 1);
    assert_int_equal(count("op", "second"), 0);
    load_the_other_trace();
    assert_int_equal(count("op", "first"), 0);
    assert_int_equal(count("op", "second"), 1);
}

TEST(a_forked_child_writes_its_own_file) { expect_a_file_each(fork_twice); }

TEST(so_does_a_second_copy_of_the_library) { expect_a_file_each(load_second_copy); }

static void close_descriptors(void) {
    int next = dup(STDERR_FILENO);
    close(next);
    launch("first", 0, NULL);
    assert_int_equal(close(next), 0);
    assert_int_equal(open("precious", O_WRONLY | O_CREAT, 0600), next);
    assert_int_equal(write(next, "data", 4), 4);
}

TEST(a_descriptor_that_the_host_reused_is_left_alone) {
    trace_child(close_descriptors);
    assert_int_equal(count("op", "first"), 1);
    struct stat precious;
    assert_int_equal(stat("precious", &precious), 0);
    assert_int_equal(precious.st_size, 4);
}

static const char *reason;

static void be_refused(void) { assert_fails(infinirtInit(), INFINI_STATUS_BAD_PARAM, reason); }

static void be_refused_until_corrected(void) {
    be_refused();
    assert_int_equal(symlink(".", "later"), 0);
    assert_ok(infinirtInit());
}

TEST(a_path_that_cannot_be_written_is_an_error_until_corrected) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    static const char *const paths[][2] = {
        {"./", "Is a directory"}, {"pipe", "cannot write"}, {"/dev/null", "not a regular file"}};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        setenv("INFINI_RT_TRACE", paths[i][0], 1);
        reason = paths[i][1];
        assert_child_passes(be_refused);
    }
    setenv("INFINI_RT_TRACE", " later/trace.json ", 1);
    reason = "later/trace.json\": No such file";
    trace_child(be_refused_until_corrected);
    assert_int_equal(count("call", "infinirtInit"), 1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(operations_show_inside_calls_and_under_their_stream_and_thread),
        IN_FOLDER(a_recorded_operation_shows_once_for_each_replay),
        IN_FOLDER(pool_usage_is_a_counter),
        IN_FOLDER(any_name_stays_text),
        IN_FOLDER(a_full_ring_drops_the_oldest_events_and_counts_them),
        IN_FOLDER(the_file_is_whole_after_an_exit_with_threads_running),
        IN_FOLDER(a_killed_process_leaves_an_empty_trace_and_not_an_old_one),
        IN_FOLDER(a_forked_child_writes_its_own_file),
        IN_FOLDER(so_does_a_second_copy_of_the_library),
        IN_FOLDER(a_descriptor_that_the_host_reused_is_left_alone),
        IN_FOLDER(a_path_that_cannot_be_written_is_an_error_until_corrected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
