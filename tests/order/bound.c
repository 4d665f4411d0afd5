/* A copy or fill that is bound to other memory does what the eager call would, or is refused. */
#include "order/fixture.h"

enum { SIZE = 8 };
typedef enum { CPU, PINNED, PAGEABLE, GPU_0, GPU_1, PLACES } place;

static unsigned char pageable[2][SIZE];
static unsigned char *memory[PLACES][2];

static bool is_host(place where) { return where < GPU_0; }

static int allocate_everywhere(void **state) {
    start(state);
    for (int i = 0; i < 2; i++) {
        memory[PAGEABLE][i] = pageable[i];
        assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
        memory[CPU][i] = new_bytes(SIZE);
        assert_ok(infinirtSetDevice(device_type, 1));
        memory[GPU_1][i] = new_bytes(SIZE);
        assert_ok(infinirtSetDevice(device_type, 0));
        memory[GPU_0][i] = new_bytes(SIZE);
        assert_ok(infinirtMallocHost((void **)&memory[PINNED][i], SIZE));
    }
    return 0;
}

static unsigned char read_byte(place where, const unsigned char *byte) {
    return is_host(where) ? *byte : byte_at(byte);
}

/* Binds what the recording writes to each other place. The eager call would write `value` there. */
static void bind_everywhere(infinirtRecording_t recording, place recorded, unsigned char value,
                            infinirtStream_t stream) {
    for (int prepared = 0; prepared < 2; prepared++) {
        for (place actual = 0; actual < PLACES; actual++) {
            unsigned char *bytes = memory[actual][1];
            const infinirtBinding_t binding = {memory[recorded][0], SIZE, bytes};
            if (is_host(actual)) {
                memset(bytes, 0, SIZE);
            } else {
                assert_ok(infinirtMemset(bytes, 0, SIZE));
            }
            infiniStatus_t status = infinirtReplayWith(recording, &binding, 1, stream);
            assert_ok(infinirtStreamSynchronize(stream));
            if (status != INFINI_STATUS_SUCCESS) {
                assert_int_not_equal(actual, recorded);
                assert_int_equal(status, recorded == PINNED && actual == PAGEABLE
                                             ? INFINI_STATUS_INVALID_STATE
                                             : INFINI_STATUS_BAD_PARAM);
            }
            assert_int_equal(read_byte(actual, bytes + SIZE - 1), status ? 0 : value);
        }
        assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(a_bound_fill_or_copy_has_its_effect_or_none) {
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        const place own = on_gpu ? GPU_0 : CPU;
        assert_ok(infinirtSetDevice(on_gpu ? device_type : INFINI_DEVICE_CPU, 0));
        unsigned char *source = new_bytes(SIZE);
        assert_ok(infinirtMemset(source, 9, SIZE));
        for (stream_kind kind = BLOCKING; kind <= NON_BLOCKING; kind++) {
            infinirtStream_t stream = open_stream(kind);
            assert_ok(infinirtRecordBegin(stream));
            assert_ok(infinirtMemsetAsync(memory[own][0], 7, SIZE, stream));
            bind_everywhere(end_recording(stream), own, 7, stream);
            const place targets[] = {own, PINNED, GPU_1};
            for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
                assert_ok(infinirtRecordBegin(stream));
                assert_ok(infinirtMemcpyAsync(
                    memory[targets[i]][0], source, SIZE,
                    targets[i] == PINNED ? INFINIRT_MEMCPY_D2H : INFINIRT_MEMCPY_D2D, stream));
                bind_everywhere(end_recording(stream), targets[i], 9, stream);
            }
            close_stream(kind, stream);
        }
        assert_ok(infinirtFree(source));
    }
}

TEST(a_refused_batch_records_nothing) {
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    const infinirtCopy_t copies[] = {{memory[PINNED][0], memory[GPU_0][0], SIZE},
                                     {memory[PINNED][1], memory[GPU_0][1], SIZE},
                                     {memory[PAGEABLE][0], memory[GPU_0][0], SIZE}};
    assert_ok(infinirtRecordBegin(stream));
    assert_int_not_equal(infinirtMemcpyBatchAsync(copies, 3, INFINIRT_MEMCPY_D2H, stream),
                         INFINI_STATUS_SUCCESS);
    infinirtRecording_t recording = end_recording(stream);
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(recording, &info));
    assert_int_equal(info.op_count, 0);
    assert_ok(infinirtRecordingDestroy(recording));
    close_stream(NON_BLOCKING, stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(a_bound_fill_or_copy_has_its_effect_or_none),
        ORDER_TEST(a_refused_batch_records_nothing),
    };
    return cmocka_run_group_tests(tests, allocate_everywhere, NULL);
}
