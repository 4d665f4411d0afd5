/* Whatever a replay runs side by side, the result is that of running in order. */
#include "../case.h"

CASE(branch, lanes_fork_and_join_within_the_replay, BOTH_STREAMS) {
    enum { LANES = 6 };
    char *counters[LANES], *results = new_memory(LANES * sizeof(uint32_t));
    for (int lane = 0; lane < LANES; ++lane) {
        counters[lane] = new_counter();
    }
    OK(infinirtRecordBegin(subject.stream));
    for (int step = 0; step < 2 * LANES; ++step) {
        OK(count_op(BOTH_PROMISES, counters[step % LANES], subject.stream));
    }
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        uint32_t expected[LANES];
        prepare_for_round(recording, round);
        delay(subject.stream);
        for (int lane = 0; lane < LANES; ++lane) {
            OK(advance_counter(counters[lane], subject.stream));
            expected[lane] = 3 * (uint32_t)round + 3;
        }
        OK(infinirtReplay(recording, subject.stream));
        for (int lane = 0; lane < LANES; ++lane) {
            OK(infinirtMemcpyAsync(results + lane * sizeof(uint32_t), counters[lane],
                                   sizeof(uint32_t), INFINIRT_MEMCPY_D2D, subject.stream));
        }
        EXPECT_MEMORY(results, expected, sizeof expected);
    }
}

static char *hidden_counter;

static infiniStatus_t count_in_secret(void *const *buffers, const void *args,
                                      infinirtStream_t stream) {
    (void)buffers, (void)args;
    return advance_counter(hidden_counter, stream);
}

CASE(branch, only_a_promise_lets_an_operation_move, BOTH_STREAMS) {
    char *unrelated = new_memory(4 * BYTES);
    hidden_counter = new_counter();
    OK(infinirtRecordBegin(subject.stream));
    for (uint32_t i = 0; i < 4; ++i) {
        OK(count_op(BOTH_PROMISES, hidden_counter, subject.stream));
        OK(custom_op("secretive", count_in_secret, i & INFINIRT_OP_CAPTURABLE,
                     unrelated + i * BYTES, BYTES, subject.stream));
    }
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_EQ(counter_value(hidden_counter), 8 * round + 8);
    }
}

enum { STEPS = 40, LONGEST = 300 };
typedef enum { FILL, COPY, COPY_THROUGH_TEMP, STEP_KINDS } step_kind;

typedef struct {
    step_kind kind;
    uint32_t flags;
    size_t to, from, size;
} program_step;

static uint32_t random_below(uint32_t limit, uint32_t *state) {
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % limit;
}

/* Copies go from one half of the buffer to the other, so that their two sides never overlap. */
static program_step random_step(uint32_t *state) {
    program_step step = {.kind = (step_kind)random_below(STEP_KINDS, state)};
    step.flags = random_below(4, state) ? BOTH_PROMISES : random_below(BOTH_PROMISES, state);
    step.size = 1 + random_below(LONGEST, state);
    step.to = random_below(BYTES / 2 - LONGEST, state);
    step.from = random_below(BYTES / 2 - LONGEST, state);
    *(random_below(2, state) ? &step.to : &step.from) += BYTES / 2;
    return step;
}

static void launch_step(program_step step, char *memory) {
    void *temp = NULL;
    if (step.kind == FILL) {
        OK(fill_op(step.flags, memory + step.to, (int)step.from, step.size, subject.stream));
    } else if (step.kind == COPY) {
        OK(copy_op(step.flags, memory + step.to, memory + step.from, step.size, subject.stream));
    } else {
        OK(infinirtMallocTemp(&temp, step.size, subject.stream));
        OK(copy_op(step.flags, temp, memory + step.from, step.size, subject.stream));
        OK(infinirtMemcpyAsync(memory + step.to, temp, step.size, INFINIRT_MEMCPY_D2D,
                               subject.stream));
        OK(infinirtFreeAsync(temp, subject.stream));
    }
}

static void model_step(program_step step, char *model) {
    if (step.kind == FILL) {
        memset(model + step.to, (int)step.from, step.size);
    } else {
        memcpy(model + step.to, model + step.from, step.size);
    }
}

CASE(branch, random_programs_match_running_in_order, BOTH_STREAMS) {
    for (uint32_t seed = 1; seed <= 4; ++seed) {
        program_step program[STEPS];
        char *memory = new_memory(BYTES), model[BYTES];
        uint32_t state = seed;
        OK(infinirtRecordBegin(subject.stream));
        for (int i = 0; i < STEPS; ++i) {
            program[i] = random_step(&state);
            launch_step(program[i], memory);
        }
        infinirtRecording_t recording = new_recording(subject.stream);
        for (int round = 0; round < ROUNDS; ++round) {
            prepare_for_round(recording, round);
            write_pattern(model, BYTES, state + round);
            upload_pattern(memory, state + round);
            OK(infinirtReplay(recording, subject.stream));
            for (int i = 0; i < STEPS; ++i) {
                model_step(program[i], model);
            }
            EXPECT_MEMORY(memory, model, BYTES);
        }
    }
}
