/* Two devices: the one under test with the CPU, and with another of its type. */
#include "../case.h"

typedef struct {
    infiniDevice_t type;
    int id;
    infinirtStream_t stream;
    infinirtEvent_t event;
    char *buffer; /* pattern 9 */
} neighbour;

static neighbour meet(infiniDevice_t type, int id) {
    OK(infinirtSetDevice(type, id));
    neighbour other = {type, id, new_stream(), new_event(), new_buffer(9)};
    OK(infinirtSetDevice(subject.type, subject.id));
    return other;
}

static neighbour meet_cpu(void) { return meet(INFINI_DEVICE_CPU, 0); }
static neighbour meet_peer(void) { return meet(subject.type, subject.peer_id); }

static void route_by_owner(neighbour other) {
    char *counter = new_counter();
    infinirtEvent_t event = NULL;
    infinirtStream_t stream = NULL;
    void *block = NULL, *pooled = NULL;
    OK(infinirtStreamCreate(&stream));
    OK(infinirtEventCreate(&event));
    OK(infinirtMalloc(&block, BYTES));
    infinirtRecording_t recording = record_count(BOTH_PROMISES, counter);

    OK(infinirtSetDevice(other.type, other.id));
    OK(infinirtMallocAsync(&pooled, BYTES, stream));
    infinirtPointerAttributes_t owner = {.struct_size = sizeof owner};
    OK(infinirtPointerGetAttributes(pooled, &owner));
    EXPECT(owner.device_type == subject.type && owner.device_id == subject.id);
    upload_pattern(block, 1);
    OK(copy_buffer(pooled, block, stream));
    OK(infinirtMemsetAsync(block, 2, BYTES, stream));
    OK(infinirtRecordingPrepare(recording, 0, stream));
    OK(infinirtReplay(recording, stream));
    OK(infinirtEventRecord(event, stream));
    OK(infinirtEventSynchronize(event));
    EXPECT_PATTERN(pooled, 1);
    EXPECT_FILLED(block, 2);
    EXPECT_EQ(counter_value(counter), 1);
    OK(infinirtFreeAsync(pooled, stream));
    OK(infinirtFree(block));
    OK(infinirtEventDestroy(event));
    OK(infinirtStreamDestroy(stream));

    REFUSED_AS(BAD_PARAM, infinirtEventRecord(other.event, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtReplay(recording, other.stream));
    infiniDevice_t type = INFINI_DEVICE_TYPE_COUNT;
    int id = -1;
    OK(infinirtGetDevice(&type, &id));
    EXPECT(type == other.type && id == other.id);
}

CASE(cpu_peer, calls_go_to_the_owner, NEEDS_VENDOR) { route_by_owner(meet_cpu()); }
CASE(peer, calls_go_to_the_owner, NEEDS_PEER) { route_by_owner(meet_peer()); }

static void wait_both_ways(neighbour other) {
    char *counter = new_counter(), *pinned = memset(new_pinned(BYTES), 0, BYTES);
    char *source = new_buffer(1);
    delay(subject.stream);
    OK(infinirtMemcpyAsync(pinned, source, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    order_after(other.stream, subject.stream);
    OK(infinirtStreamSynchronize(other.stream));
    EXPECT_HOST_PATTERN(pinned, 1);

    atomic_int calls = 0;
    OK(infinirtSetDevice(other.type, other.id));
    delay(other.stream);
    OK(infinirtLaunchHostFunc(count_call, &calls, other.stream));
    order_after(subject.stream, other.stream);
    OK(advance_counter(counter, subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
    EXPECT_EQ(calls, 1);
}

CASE(cpu_peer, streams_wait_for_each_other, NEEDS_VENDOR) { wait_both_ways(meet_cpu()); }
CASE(peer, streams_wait_for_each_other, NEEDS_PEER) { wait_both_ways(meet_peer()); }

static void copy_both_ways(neighbour other) {
    infinirtStream_t streams[] = {subject.stream, other.stream};
    for (uint32_t i = 0; i < 2; ++i) {
        char *sent = new_buffer(i), *received = new_buffer(5);
        OK(infinirtMemcpyPeerAsync(other.buffer, other.type, other.id, sent, subject.type,
                                   subject.id, BYTES, streams[i]));
        OK(infinirtMemcpyPeerAsync(received, subject.type, subject.id, other.buffer, other.type,
                                   other.id, BYTES, streams[i]));
        OK(infinirtStreamSynchronize(streams[i]));
        EXPECT_PATTERN(other.buffer, i);
        EXPECT_PATTERN(received, i);
    }
}

CASE(cpu_peer, copies_cross, NEEDS_VENDOR) { copy_both_ways(meet_cpu()); }
CASE(peer, copies_cross, NEEDS_PEER) { copy_both_ways(meet_peer()); }

static void copy_without_naming_devices(neighbour other) {
    char *received = new_buffer(1), *sent = new_buffer(2);
    OK(infinirtMemcpy(received, other.buffer, BYTES, INFINIRT_MEMCPY_D2D));
    EXPECT_PATTERN(received, 9);
    delay(subject.stream);
    OK(copy_buffer(other.buffer, sent, subject.stream));
    OK(copy_buffer(received, other.buffer, subject.stream));
    EXPECT_PATTERN(other.buffer, 2);
    EXPECT_PATTERN(received, 2);
}

CASE(cpu_peer, ordinary_copies_cross_too, NEEDS_VENDOR) { copy_without_naming_devices(meet_cpu()); }
CASE(peer, ordinary_copies_cross_too, NEEDS_PEER) { copy_without_naming_devices(meet_peer()); }

/* With a pool block on the far side, which the device must have been given access to. */
CASE(peer, copies_are_captured, NEEDS_PEER | NEEDS_NATIVE_GRAPHS) {
    if (subject.type != INFINI_DEVICE_NVIDIA) {
        skip_case("only NVIDIA is known to capture a copy between devices");
        return;
    }
    neighbour other = meet_peer();
    char *sent = new_buffer(1), *received = new_buffer(2);
    void *far = NULL;
    OK(infinirtMallocAsync(&far, BYTES, other.stream));
    OK(infinirtStreamSynchronize(other.stream));
    OK(infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    OK(copy_buffer(far, sent, subject.stream));
    OK(copy_buffer(other.buffer, sent, subject.stream));
    OK(copy_buffer(received, far, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    EXPECT_PATTERN(received, 2);
    upload_pattern(sent, 3);
    OK(infinirtGraphLaunch(exec, subject.stream));
    EXPECT_PATTERN(received, 3);
    EXPECT_PATTERN(other.buffer, 3);
    OK(infinirtFreeAsync(far, other.stream));
}
