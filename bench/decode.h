/* What the benchmarks of the decode example share. */
#ifndef BENCH_DECODE_H
#define BENCH_DECODE_H

#include <stdlib.h>

#include "decoder.h"
#include "failure.h"
#include "harness.h"

#define DECODE_OK(call) ((call) ? (void)0 : bench_fail("%s: %s", #call, last_error()))

/* A step after the last of these sees 64 tokens, the mean of decoding 128. */
enum { DECODE_NEW_TOKENS = 63, DECODE_MOST_ROWS = 76, DECODE_LONG_PROMPT = 512 };

/* On a stream of its own, and so with its own arena. */
static inline decoder *bench_decoder(model *m, const backend *device, uint32_t rows,
                                     uint32_t prompt_tokens) {
    static uint32_t ids[DECODE_MOST_ROWS + DECODE_LONG_PROMPT];
    static prompt prompts[DECODE_MOST_ROWS];
    for (uint32_t i = 0; i < sizeof ids / sizeof *ids; i++) {
        ids[i] = (100 + 37 * i) % m->config.vocab;
    }
    for (uint32_t i = 0; i < DECODE_MOST_ROWS; i++) {
        prompts[i] = (prompt){ids + i, prompt_tokens};
    }
    infinirtStream_t stream;
    BENCH_OK(infinirtStreamCreate(&stream));
    decoder *d = decoder_create(m, device, stream, prompts, rows, DECODE_NEW_TOKENS);
    DECODE_OK(d);
    return d;
}

/* Records the step that predicts a token for the first `rows` sequences, and replays it once. */
static inline void bench_record(decoder *d, recorded_step *step, uint32_t rows) {
    DECODE_OK(decoder_rewind(d));
    DECODE_OK(decoder_record(d, step, (step_shape){.sequences = rows, .pages = d->pages}));
    BENCH_OK(infinirtReplay(step->recording, d->queue.stream));
}

static inline void bench_decoder_destroy(decoder *d) {
    infinirtStream_t stream = d->queue.stream;
    decoder_destroy(d);
    BENCH_OK(infinirtStreamDestroy(stream));
}

/* In this batch the experts' temporaries are too large for all of them to be live at once. */
enum { DECODE_WIDE_ROWS = 32 };

static inline void bench_wide_experts(model *m) {
    model_config shape = config_small(1, 8);
    shape.intermediate = 4096;
    DECODE_OK(model_seed(m, shape));
}

/* The folder that DECODE_MODEL names, or else random weights in the shape of SmolLM2-135M. */
static inline const char *bench_large_name(void) {
    return getenv("DECODE_MODEL") ? "real model" : "135M seeded";
}

static inline void bench_large_model(model *m) {
    model_config shape = config_small(30, 0);
    shape.vocab = 49152, shape.hidden = 576, shape.intermediate = 1536;
    shape.heads = 9, shape.kv_heads = 3, shape.head_dim = 64, shape.tied = true;
    const char *folder = getenv("DECODE_MODEL");
    DECODE_OK(folder ? model_load(m, folder) : model_seed(m, shape));
    m->config.end_count = 0;
}

#endif
