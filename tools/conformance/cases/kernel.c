/* Modules and kernel launch. */
#include "../case.h"

#define NEEDS_MODULE (NEEDS_KERNELS | NEEDS_VENDOR)

/* dst = 3 * src + 1, from pattern 1 over pattern 2. */
static axpb_args new_problem(uint32_t count) {
    return (axpb_args){(uint32_t *)new_buffer(2), (uint32_t *)new_buffer(1), 3, 1, count};
}

static void expect_solved(axpb_args problem) {
    uint32_t src[WORDS], expected[WORDS];
    write_pattern(src, BYTES, 1);
    write_pattern(expected, BYTES, 2);
    for (uint32_t i = 0; i < problem.count; ++i) {
        expected[i] = problem.a * src[i] + problem.b;
    }
    EXPECT_MEMORY(problem.dst, expected, BYTES);
}

/* x = 3 * x + 1 in place, from 0, so that the first word shows how many launches have run. */
static axpb_args new_series(void) {
    uint32_t *x = new_memory(BYTES);
    OK(infinirtMemset(x, 0, BYTES));
    return (axpb_args){x, x, 3, 1, WORDS};
}

static void expect_steps(axpb_args series, int steps) {
    uint32_t x = 0;
    for (int i = 0; i < steps; ++i) {
        x = 3 * x + 1;
    }
    EXPECT_MEMORY(series.dst + WORDS - 1, &x, sizeof x);
}

static const infinirtLaunchConfig_t whole_buffer = {.grid = {WORDS / AXPB_BLOCK},
                                                    .block = {AXPB_BLOCK}};

CASE(kernel, computes_exactly_its_range, NEEDS_KERNELS | BOTH_STREAMS) {
    static const uint32_t counts[] = {0, 1, AXPB_BLOCK + 1, WORDS};
    for (int i = 0; i < 4; ++i) {
        axpb_args problem = new_problem(counts[i]);
        delay(subject.stream);
        OK(launch_axpb(problem, subject.stream));
        expect_solved(problem);
    }
}

CASE(kernel, takes_a_padded_struct_and_the_dependent_flag, NEEDS_KERNELS) {
    infinirtKernel_t kernel = load_kernel("axpb_u32");
    axpb_args problem = new_problem(WORDS);
    infinirtLaunchConfig_t config = whole_buffer;
    config.flags = INFINIRT_LAUNCH_DEPENDENT; /* safe, as the stream is idle */
    OK(infinirtLaunchKernel(kernel, &config, &problem, sizeof problem, subject.stream));
    OK(infinirtKernelDestroy(kernel));
    expect_solved(problem);
}

CASE(kernel, covers_a_large_grid_in_pool_memory, NEEDS_KERNELS) {
    enum { COUNT = 300001, SIZE = COUNT * sizeof(uint32_t) };
    void *block = NULL;
    OK(infinirtMallocAsync(&block, SIZE + 4, subject.stream));
    uint32_t *x = (uint32_t *)block + 1, *host = new_pageable(SIZE);
    write_pattern(host, SIZE, 1);
    OK(infinirtMemcpyAsync(x, host, SIZE, INFINIRT_MEMCPY_H2D, subject.stream));
    OK(launch_axpb((axpb_args){x, x, 5, 7, COUNT}, subject.stream));
    for (size_t i = 0; i < COUNT; ++i) {
        host[i] = 5 * host[i] + 7;
    }
    EXPECT_MEMORY(x, host, SIZE);
    OK(infinirtFreeAsync(block, subject.stream));
}

CASE(kernel, launches_follow_streams_and_events, NEEDS_KERNELS) {
    axpb_args series = new_series();
    infinirtStream_t other = new_stream();
    OK(launch_spin(1000000, other));
    OK(launch_axpb(series, other));
    order_after(subject.stream, other);
    for (int i = 0; i < 10; ++i) {
        OK(launch_axpb(series, subject.stream));
    }
    expect_steps(series, 11);
}

CASE(kernel, events_time_it, NEEDS_KERNELS | INFINIRT_CAP_EVENT_TIMING) {
    infinirtEvent_t start = new_event(), end = new_event();
    float ms = 0;
    OK(infinirtEventRecord(start, subject.stream));
    OK(launch_spin(3000000, subject.stream));
    OK(infinirtEventRecord(end, subject.stream));
    OK(infinirtEventSynchronize(end));
    OK(infinirtEventElapsedTime(&ms, start, end));
    EXPECT(ms >= 1.5);
}

static axpb_args problems[4];

static void solve_repeatedly(int index) {
    OK(infinirtSetDevice(subject.type, subject.id));
    infinirtStream_t stream = new_stream();
    for (int i = 0; i < 20; ++i) {
        OK(launch_axpb(problems[index], stream));
    }
    OK(infinirtStreamSynchronize(stream));
    expect_steps(problems[index], 20);
}

CASE(kernel, threads_share_a_handle, NEEDS_KERNELS) {
    for (int i = 0; i < 4; ++i) {
        problems[i] = new_series();
    }
    on_threads(4, solve_repeatedly);
}

CASE(kernel, bad_launches_are_refused, NEEDS_KERNELS) {
    infinirtKernel_t kernel = load_kernel("axpb_u32");
    axpb_args problem = new_problem(WORDS);
    infinirtStream_t stream = subject.stream;
    infinirtLaunchConfig_t flagged = whole_buffer, huge = whole_buffer;
    flagged.flags = 1U << 30;
    huge.grid[0] = UINT32_MAX;
    REFUSED_AS(BAD_PARAM,
               infinirtLaunchKernel(kernel, &flagged, &problem, AXPB_ARGS_BYTES, stream));
    REFUSED_AS(BAD_PARAM, infinirtLaunchKernel(kernel, &huge, &problem, AXPB_ARGS_BYTES, stream));
    REFUSED_AS(NULL_POINTER, infinirtLaunchKernel(kernel, NULL, &problem, AXPB_ARGS_BYTES, stream));
    REFUSED_AS(NULL_POINTER,
               infinirtLaunchKernel(kernel, &whole_buffer, NULL, AXPB_ARGS_BYTES, stream));
    REFUSED_AS(BAD_PARAM, infinirtLaunchKernel(kernel, &whole_buffer, &problem,
                                               INFINIRT_MAX_ARGS_BYTES + 1, stream));
    if (!subject.is_cpu) {
        OK(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
        REFUSED_AS(BAD_PARAM,
                   infinirtLaunchKernel(kernel, &whole_buffer, &problem, AXPB_ARGS_BYTES, NULL));
    }
    OK(infinirtKernelDestroy(kernel));
    REFUSED_AS(BAD_PARAM,
               infinirtLaunchKernel(kernel, &whole_buffer, &problem, AXPB_ARGS_BYTES, stream));
    REFUSED_AS(BAD_PARAM, infinirtKernelDestroy(kernel));
    EXPECT_PATTERN(problem.dst, 2);
}

CASE(kernel, is_replayed_in_order_with_copies, NEEDS_KERNELS | BOTH_STREAMS) {
    axpb_args series = new_series(), snapshot = new_series();
    OK(infinirtRecordBegin(subject.stream));
    OK(launch_axpb(series, subject.stream));
    OK(copy_buffer(snapshot.dst, series.dst, subject.stream));
    OK(launch_axpb(series, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        OK(infinirtReplay(recording, subject.stream));
        expect_steps(snapshot, 2 * round + 1);
        expect_steps(series, 2 * round + 2);
    }
}

CASE(kernel, is_captured, NEEDS_KERNELS | INFINIRT_CAP_CAPTURE) {
    axpb_args series = new_series();
    OK(infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_axpb(series, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    for (int steps = 0; steps < 3; ++steps) {
        expect_steps(series, steps);
        OK(infinirtGraphLaunch(exec, subject.stream));
    }
}

static void expect_map_arrives(const char *name, const void *args, size_t args_size, void *dst,
                               const void *map, size_t size) {
    infinirtKernel_t kernel = load_kernel(name);
    infinirtLaunchConfig_t config = {.grid = {1}, .block = {32}};
    infiniStatus_t status = infinirtLaunchKernel(kernel, &config, args, args_size, subject.stream);
    if (status == INFINI_STATUS_NOT_IMPLEMENTED) {
        skip_case("the driver is too old to say where a tensor map goes");
    } else {
        OK(status);
        EXPECT_MEMORY(dst, map, size);
    }
    OK(infinirtKernelDestroy(kernel));
}

/* NVIDIA's compiler puts such a parameter elsewhere than a C struct has it. */
CASE(kernel, takes_parameters_aligned_as_tensor_maps, NEEDS_MODULE) {
    suite_image image = kernel_image();
    if (subject.type != INFINI_DEVICE_NVIDIA ||
        !memmem(image.bytes, image.size, "map_first", strlen("map_first"))) {
        skip_case("it needs NVIDIA's kernels map_first and map_between");
        return;
    }
    struct {
        _Alignas(128) char map[128];
        void *dst;
    } first = {.dst = new_buffer(1)};
    struct { /* NOLINT(clang-analyzer-optin.performance.Padding): the kernel's order */
        void *dst;
        _Alignas(64) char map_and_last[128 + sizeof(uint32_t)];
    } between = {.dst = new_buffer(2)};
    write_pattern(first.map, sizeof first.map, 3);
    write_pattern(between.map_and_last, sizeof between.map_and_last, 4);
    expect_map_arrives("map_first", &first, sizeof first, first.dst, first.map, sizeof first.map);
    expect_map_arrives("map_between", &between, sizeof between, between.dst, between.map_and_last,
                       sizeof between.map_and_last);
}

CASE(module, code_outlives_its_handles, NEEDS_MODULE) {
    suite_image image = kernel_image();
    char *copy = memset(new_pageable(image.size + 1), '#', image.size + 1);
    infinirtModule_t module = NULL;
    infinirtKernel_t kernel = NULL;
    OK(infinirtModuleLoad(&module, memcpy(copy, image.bytes, image.size), image.size));
    memset(copy, '#', image.size);
    FAILS(infinirtModuleGetKernel(&kernel, module, "no_such_kernel"), INFINI_STATUS_BAD_PARAM,
          "no_such_kernel");
    OK(infinirtModuleGetKernel(&kernel, module, "axpb_u32"));
    OK(infinirtModuleUnload(module));
    REFUSED_AS(BAD_PARAM, infinirtModuleUnload(module));

    axpb_args series = new_series();
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtLaunchKernel(kernel, &whole_buffer, &series, AXPB_ARGS_BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    delay(subject.stream);
    OK(infinirtLaunchKernel(kernel, &whole_buffer, &series, AXPB_ARGS_BYTES, subject.stream));
    OK(infinirtKernelDestroy(kernel));
    expect_steps(series, 1);
    OK(infinirtReplay(recording, subject.stream));
    expect_steps(series, 2);
}

CASE(module, bad_image_is_refused, 0) {
    static const char nonsense[256] = "This is no device's code.";
    infinirtModule_t module = NULL;
    FAILS(infinirtModuleLoad(&module, nonsense, sizeof nonsense),
          subject.is_cpu || !has(INFINIRT_CAP_MODULES) ? INFINI_STATUS_NOT_IMPLEMENTED
                                                       : INFINI_STATUS_BAD_PARAM,
          "");
    REFUSED_AS(NULL_POINTER, infinirtModuleLoad(&module, NULL, 0));
    EXPECT_PATTERN(new_buffer(1), 1);
}

static void mark_blocks(const void *args, size_t first_block, size_t end_block) {
    uint8_t *marks = *(uint8_t *const *)args;
    for (size_t block = first_block; block < end_block; ++block) {
        ++marks[block];
    }
}

CASE(kernel, each_block_of_a_3d_grid_runs_once, NEEDS_CPU | BOTH_STREAMS) {
    char *marks = memset(new_memory(BYTES), 0, BYTES);
    infinirtKernel_t kernel = NULL;
    OK(infinirtKernelCreateCpu(&kernel, "mark_blocks", mark_blocks));
    infinirtLaunchConfig_t config = {.grid = {BYTES / 32, 8, 4}};
    OK(infinirtLaunchKernel(kernel, &config, &marks, sizeof marks, subject.stream));
    OK(infinirtKernelDestroy(kernel));
    EXPECT_FILLED(marks, 1);
}
