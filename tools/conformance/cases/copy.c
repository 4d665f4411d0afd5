/* Copies and fills. */
#include "../case.h"

CASE(copy, nothing_is_fine, 0) {
    OK(infinirtMemcpy(NULL, NULL, 0, INFINIRT_MEMCPY_H2D));
    OK(infinirtMemset(NULL, 0, 0));
    OK(infinirtMemcpyAsync(NULL, NULL, 0, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtMemsetAsync(NULL, 0, 0, subject.stream));
    OK(infinirtMemcpy2DAsync(NULL, 8, NULL, 8, 8, 0, INFINIRT_MEMCPY_D2D, subject.stream));
    OK(infinirtMemcpyBatchAsync(NULL, 0, INFINIRT_MEMCPY_D2D, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
}

CASE(copy, bad_arguments_are_refused, 0) {
    char *a = new_buffer(1), *b = new_buffer(2);
    FAILS(infinirtMemcpy(a, b, BYTES, (infinirtMemcpyKind_t)9), INFINI_STATUS_BAD_PARAM,
          "infinirtMemcpy");
    FAILS(copy_buffer(a, NULL, subject.stream), INFINI_STATUS_NULL_POINTER, "infinirtMemcpyAsync");
    FAILS(copy_buffer(NULL, b, subject.stream), INFINI_STATUS_NULL_POINTER, "infinirtMemcpyAsync");
    FAILS(infinirtMemset(NULL, 0, 1), INFINI_STATUS_NULL_POINTER, "infinirtMemset");
    REFUSED_AS(BAD_PARAM,
               infinirtMemcpy2DAsync(a, 8, b, 16, 16, 2, INFINIRT_MEMCPY_D2D, subject.stream));
    REFUSED_AS(NULL_POINTER,
               infinirtMemcpyBatchAsync(NULL, 1, INFINIRT_MEMCPY_D2D, subject.stream));
    EXPECT_PATTERN(a, 1);
}

typedef infiniStatus_t (*copy_fn)(void *dst, const void *src, size_t size,
                                  infinirtMemcpyKind_t kind);

/* Sends odd ranges through all four directions, and checks the bytes around them too. */
static void round_trip(copy_fn copy, void *(*new_host)(size_t size)) {
    static const size_t sizes[] = {1, 3, 255, BYTES, MEBIBYTE + 5};
    enum { MARGIN = 16, ROOM = MEBIBYTE + 5 + MARGIN };
    char *sent = new_host(ROOM), *received = new_host(ROOM), *final = new_host(ROOM);
    char *first = new_memory(ROOM), *second = new_memory(ROOM), *expected = new_pageable(ROOM);
    for (uint32_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
        size_t size = sizes[i], span = size + MARGIN;
        write_pattern(sent, span, i);
        memset(final, 0, span);
        OK(infinirtMemset(second, 0, span));
        OK(copy(first + 1, sent + 2, size, INFINIRT_MEMCPY_H2D));
        OK(copy(second + 7, first + 1, size, INFINIRT_MEMCPY_D2D));
        OK(copy(received + 4, second + 7, size, INFINIRT_MEMCPY_D2H));
        OK(copy(final + 7, received + 4, size, INFINIRT_MEMCPY_H2H));
        memset(expected, 0, span);
        memcpy(expected + 7, sent + 2, size);
        EXPECT_MEMORY(second, expected, span);
        EXPECT(memcmp(final, expected, span) == 0);
    }
}

static infiniStatus_t copy_on_stream(void *dst, const void *src, size_t size,
                                     infinirtMemcpyKind_t kind) {
    return infinirtMemcpyAsync(dst, src, size, kind, subject.stream);
}

CASE(copy, blocking_with_pageable_memory, 0) { round_trip(infinirtMemcpy, new_pageable); }
CASE(copy, blocking_with_pinned_memory, 0) { round_trip(infinirtMemcpy, new_pinned); }
CASE(copy, async_with_pageable_memory, BOTH_STREAMS) { round_trip(copy_on_stream, new_pageable); }
CASE(copy, async_with_pinned_memory, BOTH_STREAMS) { round_trip(copy_on_stream, new_pinned); }

CASE(copy, blocking_calls_are_complete_on_return, 0) {
    char *a = new_buffer(1), *b = new_buffer(2), *c = new_buffer(3), *seen = new_buffer(4);
    /* The stream is non-blocking, so only completion orders it after the calls. */
    delay(NULL);
    OK(infinirtMemcpy(b, a, BYTES, INFINIRT_MEMCPY_D2D));
    OK(copy_buffer(seen, b, subject.stream));
    EXPECT_PATTERN(seen, 1);
    delay(NULL);
    OK(infinirtMemset(c, 7, BYTES));
    OK(copy_buffer(seen, c, subject.stream));
    EXPECT_FILLED(seen, 7);
    delay(NULL);
    upload_pattern(a, 5);
    OK(copy_buffer(seen, a, subject.stream));
    EXPECT_PATTERN(seen, 5);
}

CASE(copy, blocking_copy_follows_plain_streams, 0) {
    infinirtStream_t streams[] = {new_stream_with(0), NULL};
    for (int i = 0; i < 2; ++i) {
        char *source = new_buffer(1), *result = new_buffer(2), host[BYTES];
        delay(streams[i]);
        OK(copy_buffer(result, source, streams[i]));
        OK(infinirtMemcpy(host, result, BYTES, INFINIRT_MEMCPY_D2H));
        EXPECT_HOST_PATTERN(host, 1);
    }
}

CASE(copy, pageable_source_is_consumed_by_the_call, BOTH_STREAMS) {
    static const size_t sizes[] = {8, BYTES, MEBIBYTE};
    char *host = new_pageable(MEBIBYTE), *block = new_memory(MEBIBYTE);
    for (uint32_t i = 0; i < 3; ++i) {
        write_pattern(host, sizes[i], i);
        delay(subject.stream);
        OK(infinirtMemcpyAsync(block, host, sizes[i], INFINIRT_MEMCPY_H2D, subject.stream));
        memset(host, 0, sizes[i]);
        OK(infinirtStreamSynchronize(subject.stream));
        write_pattern(host, sizes[i], i);
        EXPECT_MEMORY(block, host, sizes[i]);
    }
}

CASE(copy, staging_does_not_wait_for_the_stream, NEEDS_CPU) {
    char *block = new_buffer(1), host[BYTES];
    write_pattern(host, BYTES, 2);
    hold(subject.stream);
    OK(infinirtMemcpyAsync(block, host, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    explicit_bzero(host, BYTES);
    let_go();
    EXPECT_PATTERN(block, 2);
}

CASE(copy, pinned_source_is_read_in_stream_order, BOTH_STREAMS) {
    char *source = new_buffer(1), *result = new_buffer(2), *pinned = new_pinned(BYTES);
    memset(pinned, 0, BYTES);
    delay(subject.stream);
    OK(infinirtMemcpyAsync(pinned, source, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtMemcpyAsync(result, pinned, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    EXPECT_PATTERN(result, 1);
}

CASE(copy, fills_take_one_byte_and_any_range, BOTH_STREAMS) {
    char *block = new_buffer(1), expected[BYTES];
    write_pattern(expected, BYTES, 1);
    OK(infinirtMemset(block + 1, 0x1a5, 1001));
    memset(expected + 1, 0xa5, 1001);
    delay(subject.stream);
    OK(infinirtMemsetAsync(block + 999, -2, 2050, subject.stream));
    OK(infinirtMemsetAsync(block + 2000, 0, 1, subject.stream));
    memset(expected + 999, 0xfe, 2050);
    expected[2000] = 0;
    EXPECT_MEMORY(block, expected, BYTES);
}

CASE(copy, rows_keep_their_pitches, BOTH_STREAMS) {
    enum { WIDTH = 37, HEIGHT = 9, HOST_PITCH = 41, FIRST_PITCH = 64, SECOND_PITCH = 50 };
    char *first = new_buffer(1), *second = new_buffer(2), *received = new_pinned(BYTES);
    char sent[BYTES], on_device[BYTES], on_host[BYTES];
    write_pattern(sent, BYTES, 3);
    write_pattern(on_device, BYTES, 2);
    write_pattern(received, BYTES, 4);
    write_pattern(on_host, BYTES, 4);
    for (int row = 0; row < HEIGHT; ++row) {
        memcpy(on_device + row * SECOND_PITCH, sent + row * HOST_PITCH, WIDTH);
        memcpy(on_host + row * WIDTH, sent + row * HOST_PITCH, WIDTH);
    }
    delay(subject.stream);
    OK(infinirtMemcpy2DAsync(first, FIRST_PITCH, sent, HOST_PITCH, WIDTH, HEIGHT,
                             INFINIRT_MEMCPY_H2D, subject.stream));
    explicit_bzero(sent, BYTES);
    OK(infinirtMemcpy2DAsync(second, SECOND_PITCH, first, FIRST_PITCH, WIDTH, HEIGHT,
                             INFINIRT_MEMCPY_D2D, subject.stream));
    OK(infinirtMemcpy2DAsync(received, WIDTH, second, SECOND_PITCH, WIDTH, HEIGHT,
                             INFINIRT_MEMCPY_D2H, subject.stream));
    EXPECT_MEMORY(second, on_device, BYTES);
    EXPECT(memcmp(received, on_host, BYTES) == 0);
}

/* Copies a buffer as uneven pieces, last first, with an empty one among them. */
static void copy_in_pieces(char *dst, const char *src, infinirtMemcpyKind_t kind) {
    infinirtCopy_t copies[128] = {{NULL, NULL, 0}};
    size_t count = 1;
    for (size_t left = BYTES; left > 0; ++count) {
        size_t size = count < left ? count : left;
        left -= size;
        copies[count] = (infinirtCopy_t){dst + left, src + left, size};
    }
    OK(infinirtMemcpyBatchAsync(copies, count, kind, subject.stream));
    explicit_bzero(copies, sizeof copies);
}

CASE(copy, batches_move_every_piece, BOTH_STREAMS) {
    char *hosts[] = {new_pageable(BYTES), new_pinned(BYTES)};
    for (int pinned = 0; pinned < 2; ++pinned) {
        char *first = new_buffer(1), *second = new_buffer(2), *host = hosts[pinned];
        write_pattern(host, BYTES, 3);
        delay(subject.stream);
        copy_in_pieces(first, host, INFINIRT_MEMCPY_H2D);
        if (pinned) {
            OK(infinirtStreamSynchronize(subject.stream));
        }
        memset(host, 0, BYTES);
        copy_in_pieces(second, first, INFINIRT_MEMCPY_D2D);
        copy_in_pieces(host, second, INFINIRT_MEMCPY_D2H);
        EXPECT_PATTERN(second, 3);
        EXPECT_HOST_PATTERN(host, 3);
    }
}

CASE(copy, every_sort_is_replayed, BOTH_STREAMS) {
    char *input = new_pinned(BYTES), *output = new_pinned(BYTES);
    char *a = new_buffer(1), *b = new_buffer(1), *c = new_buffer(1), *d = new_buffer(1);
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMemcpyAsync(a, input, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    OK(infinirtMemcpy2DAsync(b, BYTES / 4, a, BYTES / 4, BYTES / 4, 4, INFINIRT_MEMCPY_D2D,
                             subject.stream));
    OK(infinirtMemsetAsync(a, 9, BYTES, subject.stream));
    copy_in_pieces(c, b, INFINIRT_MEMCPY_D2D);
    OK(infinirtMemcpyPeerAsync(d, subject.type, subject.id, c, subject.type, subject.id, BYTES,
                               subject.stream));
    OK(infinirtMemcpyAsync(output, d, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        write_pattern(input, BYTES, 10 + round);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_FILLED(a, 9);
        EXPECT_HOST_PATTERN(output, 10 + round);
    }
}

CASE(copy, onto_itself_changes_nothing, BOTH_STREAMS) {
    char *block = new_buffer(1);
    OK(copy_buffer(block, block, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    OK(infinirtMemcpy(block, block, BYTES, INFINIRT_MEMCPY_D2D));
    EXPECT_PATTERN(block, 1);
}
