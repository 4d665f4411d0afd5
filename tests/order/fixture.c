#include "order/fixture.h"

infiniDevice_t device_type;
const sim_control_t *sim;
atomic_int unreleased;

static const char *prefix; /* of the vendor's calls, if the other library can make them */
static void *library;

/* Each operation with a `release` copies a 1 into a flag of its own, which is not in use. */
enum { FLAGS = 4096 };
static unsigned char *flags, *one;
static barrier gate;

static void open_front(const char *front) {
    static const char *const prefixes[][2] = {{"nvidia", "cu"}, {"amd", "hip"}, {"moore", "musa"}};
    char path[4096];
    sim = sim_control(front);
    snprintf(path, sizeof path, "%s/%s/control.so", SIM_ROOT, front);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        prefix = strcmp(front, prefixes[i][0]) == 0 ? prefixes[i][1] : prefix;
    }
}

static void open_device(void) {
    const char *name = getenv("TEST_DEVICE");
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* assertions fail on other threads too */
    assert_ok(infinirtGetDeviceTypeByName(name ? name : "cpu", &device_type));
    if (name && device_type != INFINI_DEVICE_CPU) {
        open_front(name);
        assert_ok(infinirtSetDevice(device_type, 1)); /* opening a device may wait for it */
    }
    assert_ok(infinirtSetDevice(device_type, 0));
    assert_ok(infinirtMallocHost((void **)&flags, FLAGS));
    one = new_bytes(1);
    assert_ok(infinirtMemset(one, 1, 1));
}

int start(void **state) {
    (void)state;
    if (!flags) {
        open_device();
    }
    assert_ok(infinirtSetDevice(device_type, 0));
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemPoolTrim(0));
    assert_int_equal(unreleased, 0);
    if (sim) {
        sim->reset();
    }
    return 0;
}

bool device_has(uint64_t capability) {
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    assert_ok(infinirtGetDeviceProperties(device_type, 0, &properties));
    return properties.capabilities & capability;
}

const char *vendor_call(const char *name) {
    static _Thread_local char text[64];
    snprintf(text, sizeof text, "%s%s", prefix, name);
    return text;
}

/* The driver API spells two of the calls in its own way. */
static void *their(const char *name, const char *driver_name) {
    void *symbol =
        dlsym(library, vendor_call(device_type == INFINI_DEVICE_NVIDIA ? driver_name : name));
    assert_non_null(symbol);
    return symbol;
}

stream_kind last_kind(void) { return prefix ? FOREIGN : NON_BLOCKING; }

infinirtStream_t open_stream(stream_kind kind) {
    infinirtStream_t stream = NULL;
    if (kind == FOREIGN) {
        int (*create)(void **, unsigned) = their("StreamCreateWithFlags", "StreamCreate");
        assert_int_equal(create(&stream, 1), 0);
    } else if (kind != DEFAULT) {
        assert_ok(infinirtStreamCreateWithFlags(&stream, kind == NON_BLOCKING));
    }
    return stream;
}

void close_stream(stream_kind kind, infinirtStream_t stream) {
    if (kind == FOREIGN) {
        int (*destroy)(void *) = their("StreamDestroy", "StreamDestroy_v2");
        assert_int_equal(destroy(stream), 0);
    } else if (kind != DEFAULT) {
        assert_ok(infinirtStreamDestroy(stream));
    }
}

void begin_their_capture(infinirtStream_t stream) {
    int (*begin)(void *, int) = their("StreamBeginCapture", "StreamBeginCapture_v2");
    assert_int_equal(begin(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL), 0);
}

void end_their_capture(infinirtStream_t stream) {
    int (*end)(void *, void **) = their("StreamEndCapture", "StreamEndCapture");
    int (*destroy)(void *) = their("GraphDestroy", "GraphDestroy");
    void *graph = NULL;
    assert_int_equal(end(stream, &graph), 0);
    assert_int_equal(destroy(graph), 0);
}

void begin_capture(infinirtStream_t stream) {
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
}

infinirtGraphExec_t end_capture(infinirtStream_t stream) {
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    assert_ok(infinirtGraphDestroy(graph));
    return exec;
}

infinirtRecording_t end_recording(infinirtStream_t stream) {
    infinirtRecording_t recording = NULL;
    assert_ok(infinirtRecordEnd(stream, &recording));
    return recording;
}

infinirtEvent_t record_event(infinirtStream_t stream) {
    infinirtEvent_t event = NULL;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtEventRecord(event, stream));
    return event;
}

void stall(infinirtStream_t stream) {
    if (sim) {
        sim->hold(true);
    } else {
        gate.arrived = gate.open = 0;
        assert_ok(infinirtLaunchHostFunc(wait_at, &gate, stream));
        await_count(&gate.arrived, 1);
    }
}

void resume(void) {
    if (sim) {
        sim->hold(false);
    }
    gate.open = 1;
}

unsigned char *new_bytes(size_t size) {
    void *bytes = NULL;
    assert_ok(infinirtMalloc(&bytes, size));
    assert_ok(infinirtMemset(bytes, 0, size));
    return bytes;
}

unsigned char byte_at(const void *device_byte) {
    unsigned char byte = 0;
    assert_ok(infinirtMemcpy(&byte, device_byte, 1, INFINIRT_MEMCPY_D2H));
    return byte;
}

typedef struct {
    call_fn fn;
    void *user;
} call;

static infiniStatus_t run_call(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    return ((const call *)args)->fn(((const call *)args)->user, stream);
}

infiniStatus_t launch_call(call_fn fn, void *user, uint32_t op_flags, infinirtStream_t stream) {
    const call args = {fn, user};
    return infinirtLaunchOp(&(infinirtOp_t){"call", run_call, NULL, op_flags}, NULL, 0, &args,
                            sizeof args, stream);
}

static infiniStatus_t raise_flag(void *flag, infinirtStream_t stream) {
    return infinirtMemcpyAsync(flag, one, 1, INFINIRT_MEMCPY_D2H, stream);
}

static void check_flag(void *args) {
    assert_int_equal(*(unsigned char *)((call *)args)->user, 1);
    unreleased--;
}

void launch_released(infinirtStream_t stream) {
    static atomic_uint launches;
    const call args = {raise_flag, &flags[launches++ % FLAGS]};
    *(unsigned char *)args.user = 0;
    unreleased++;
    const infinirtOp_t op = {"released", run_call, check_flag, INFINIRT_OP_CAPTURABLE};
    assert_ok(infinirtLaunchOp(&op, NULL, 0, &args, sizeof args, stream));
}

static void *run_side_call(void *argument) {
    side_call *self = argument;
    assert_ok(infinirtSetDevice(device_type, self->id));
    self->began = 1;
    self->status = self->fn(self->user, self->stream);
    self->ended = 1;
    return NULL;
}

void start_side_call(side_call *self) {
    assert_int_equal(pthread_create(&self->thread, NULL, run_side_call, self), 0);
    await_count(&self->began, 1);
}

infiniStatus_t finish_side_call(side_call *self) {
    assert_int_equal(pthread_join(self->thread, NULL), 0);
    return self->status;
}

infiniStatus_t on_another_thread(call_fn fn, void *user, infinirtStream_t stream) {
    side_call other = {fn, user, .stream = stream};
    start_side_call(&other);
    return finish_side_call(&other);
}

infiniStatus_t fill_with_one(void *byte, infinirtStream_t stream) {
    return infinirtMemsetAsync(byte, 1, 1, stream);
}

infiniStatus_t synchronize_device(void *unused, infinirtStream_t stream) {
    (void)unused, (void)stream;
    return infinirtDeviceSynchronize();
}

infiniStatus_t replay(void *recording, infinirtStream_t stream) {
    return infinirtReplay(recording, stream);
}
