#include <pthread.h>
#include <unistd.h>

#include "load/lane.h"
#include "simulator/control.h"
#include "support/testing.h"

static pthread_mutex_t capturing = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static atomic_bool stopping;

static void *driver_call(const char *name) {
    void *call = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
    assert_non_null(call);
    return call;
}

/* The global mode lets the fewest calls of other threads pass. */
static void *keep_capturing(void *unused) {
    int (*create)(void **, unsigned) = driver_call("cuStreamCreate");
    int (*begin)(void *, int) = driver_call("cuStreamBeginCapture_v2");
    int (*end)(void *, void **) = driver_call("cuStreamEndCapture");
    int (*destroy)(void *) = driver_call("cuGraphDestroy");
    void *stream = NULL, *captured = NULL;
    assert_ok(infinirtSetDevice(tested_device(), 0));
    assert_int_equal(create(&stream, INFINIRT_STREAM_NON_BLOCKING), SIM_OK);
    for (; !stopping; usleep(500)) {
        pthread_mutex_lock(&capturing);
        assert_int_equal(begin(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL), SIM_OK);
        usleep(1000);
        assert_int_equal(end(stream, &captured), SIM_OK);
        assert_int_equal(destroy(captured), SIM_OK);
        pthread_mutex_unlock(&capturing);
    }
    return unused;
}

void neighbour_start(void) {
    assert_true(testing_cpu() || pthread_create(&thread, NULL, keep_capturing, NULL) == 0);
}

void neighbour_stop(void) {
    stopping = true;
    assert_true(testing_cpu() || pthread_join(thread, NULL) == 0);
}

void neighbour_permitting(void (*fn)(lane *self), lane *self) {
    if (pthread_mutex_trylock(&capturing) == 0) {
        fn(self);
        pthread_mutex_unlock(&capturing);
    }
}
