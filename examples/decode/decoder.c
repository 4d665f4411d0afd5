#include "decoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

static const prompt *row_prompt(const decoder *d, uint32_t row) {
    return &d->prompts[d->order[row]];
}

static uint32_t row_tokens(const decoder *d, uint32_t row) {
    return row_prompt(d, row)->length + d->new_tokens;
}

static bool check_prompt(const model_config *c, const prompt *p, uint32_t new_tokens) {
    if (p->length == 0) {
        return FAIL("a prompt needs at least one token");
    }
    if ((uint64_t)p->length + new_tokens > c->max_positions) {
        return FAIL("%u prompt tokens and %u new ones exceed the model's %u positions", p->length,
                    new_tokens, c->max_positions);
    }
    for (uint32_t i = 0; i < p->length; i++) {
        if (p->ids[i] >= c->vocab) {
            return FAIL("token %u is not in the model's vocabulary of %u", p->ids[i], c->vocab);
        }
    }
    return true;
}

static bool order_prompts(decoder *d) {
    for (uint32_t i = 0; i < d->count; i++) {
        if (!check_prompt(&d->model->config, &d->prompts[i], d->new_tokens)) {
            return false;
        }
        uint32_t row = i;
        for (; row > 0 && row_prompt(d, row - 1)->length < d->prompts[i].length; row--) {
            d->order[row] = d->order[row - 1];
        }
        d->order[row] = i;
    }
    return true;
}

static bool make(tensor *t, uint64_t rows, uint32_t width) {
    *t = (tensor){NULL, (uint32_t)rows, width};
    return (rows <= UINT32_MAX || FAIL("the batch has too many tokens to cache")) &&
           succeeded(infinirtMalloc(&t->data, tensor_bytes(*t)));
}

/* The source is pageable, so it may be used again as soon as this returns. */
static bool upload(const decoder *d, tensor t, const void *source) {
    return succeeded(
        infinirtMemcpyAsync(t.data, source, tensor_bytes(t), INFINIRT_MEMCPY_H2D, d->queue.stream));
}

static bool clear(const decoder *d, tensor t) {
    return succeeded(infinirtMemsetAsync(t.data, 0, tensor_bytes(t), d->queue.stream));
}

/* Pages go out in the order that growing sequences would ask for them, and only as many as each
 * needs, so a sequence's pages are scattered among the others'. */
static bool make_caches(decoder *d, uint32_t context) {
    const model_config *c = &d->model->config;
    uint32_t width = context / PAGE_TOKENS, pages = 0;
    for (uint32_t page = 0; page < width; page++) {
        for (uint32_t row = 0; row < d->count && page * PAGE_TOKENS < row_tokens(d, row); row++) {
            d->staging[(size_t)row * width + page] = pages++;
        }
    }
    return make(&d->state.batch.pages, d->count, width) &&
           upload(d, d->state.batch.pages, d->staging) &&
           make(&d->state.caches, (uint64_t)2 * c->layers * pages * c->kv_heads,
                HEAD_PAGE_FLOATS(c->head_dim));
}

static bool make_turns(decoder *d, uint32_t context) {
    const model_config *c = &d->model->config;
    uint32_t half = c->head_dim / 2;
    float *turns = allocate(context, c->head_dim * sizeof *turns);
    for (uint32_t i = 0; turns && i < half; i++) {
        float frequency = 1 / powf(c->rope_theta, (float)i / (float)half);
        for (size_t position = 0; position < context; position++) {
            turns[position * c->head_dim + i] = cosf((float)position * frequency);
            turns[position * c->head_dim + half + i] = sinf((float)position * frequency);
        }
    }
    bool ok =
        turns && make(&d->state.turns, context, c->head_dim) && upload(d, d->state.turns, turns);
    free(turns);
    return ok;
}

static bool make_state(decoder *d) {
    batch_state *batch = &d->state.batch;
    uint32_t context = (row_tokens(d, 0) + PAGE_TOKENS - 1) / PAGE_TOKENS * PAGE_TOKENS;
    d->staging = allocate(d->count, context * sizeof *d->staging);
    return d->staging && make_caches(d, context) && make_turns(d, context) &&
           make(&batch->positions, d->count, 1) && make(&batch->tokens, d->count, context);
}

decoder *decoder_create(const model *m, const backend *device, infinirtStream_t stream,
                        const prompt *prompts, uint32_t count, uint32_t new_tokens) {
    if (count == 0 || count > MAX_BATCH || new_tokens == 0) {
        set_error("decoding needs 1 to %d prompts and at least one new token", MAX_BATCH);
        return NULL;
    }
    decoder *d = allocate(1, sizeof *d);
    if (!d) {
        return NULL;
    }
    *d = (decoder){.model = m,
                   .prompts = prompts,
                   .count = count,
                   .new_tokens = new_tokens,
                   .queue = {.device = device, .stream = stream}};
    if (order_prompts(d) && make_state(d)) {
        return d;
    }
    decoder_destroy(d);
    return NULL;
}

void decoder_destroy(decoder *d) {
    if (!d) {
        return;
    }
    infinirtRecording_t recordings[] = {d->feeding.recording, d->predicting.recording};
    for (size_t i = 0; i < 2; i++) {
        if (recordings[i]) {
            infinirtRecordingDestroy(recordings[i]);
        }
    }
    const step_state *s = &d->state;
    tensor own[] = {s->batch.tokens, s->batch.positions, s->batch.pages, s->caches, s->turns};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
        infinirtFree(own[i].data);
    }
    free(d->staging);
    free(d);
}

bool decoder_rewind(decoder *d) {
    tensor tokens = d->state.batch.tokens;
    memset(d->staging, 0, tensor_bytes(tokens));
    for (size_t row = 0; row < d->count; row++) {
        const prompt *p = row_prompt(d, (uint32_t)row);
        memcpy(d->staging + row * tokens.width, p->ids, p->length * sizeof *p->ids);
    }
    return upload(d, tokens, d->staging) && clear(d, d->state.batch.positions) &&
           clear(d, d->state.caches);
}

bool decoder_record(decoder *d, recorded_step *step, step_shape shape) {
    infinirtStream_t stream = d->queue.stream;
    if (step->shape.sequences == shape.sequences && step->shape.chunk == shape.chunk) {
        return true;
    }
    if (!succeeded(infinirtRecordBegin(stream))) {
        return false;
    }
    d->queue.peak_bytes = 0;
    if (!step_launch(&d->queue, d->model, &d->state, shape)) {
        infinirtRecordAbort(stream);
        return false;
    }
    if (!succeeded(step->recording ? infinirtRecordUpdate(stream, step->recording)
                                   : infinirtRecordEnd(stream, &step->recording))) {
        return false;
    }
    *step = (recorded_step){step->recording, shape, 0, d->queue.peak_bytes};
    return true;
}

/* A recording is prepared before its second replay. The first lets CUDA load its kernels outside a
 * capture, and a shape that comes only once is not worth a native graph. */
static bool take_step(decoder *d, decode_mode mode, recorded_step *step, step_shape shape) {
    infinirtStream_t stream = d->queue.stream;
    if (mode == DECODE_EAGER) {
        return step_launch(&d->queue, d->model, &d->state, shape);
    }
    return decoder_record(d, step, shape) &&
           (++step->replays != 2 ||
            succeeded(infinirtRecordingPrepare(step->recording, 0, stream))) &&
           succeeded(infinirtReplay(step->recording, stream));
}

bool decoder_feed(decoder *d, decode_mode mode) {
    bool ok = true;
    for (uint32_t rows = d->count, position = 0; ok && rows > 0;) {
        uint32_t left = row_prompt(d, rows - 1)->length - 1 - position;
        if (left == 0) {
            rows--;
            continue;
        }
        uint32_t most = PIECES(CHUNK_TOKENS, rows), chunk = left < most ? left : most;
        ok = take_step(d, mode, &d->feeding, (step_shape){rows, chunk});
        position += chunk;
    }
    return ok;
}

/* The host never waits for a token: each step finds its input where the last one left it. */
bool decoder_predict(decoder *d, decode_mode mode) {
    bool ok = true;
    for (uint32_t i = 0; ok && i < d->new_tokens; i++) {
        ok = take_step(d, mode, &d->predicting, (step_shape){.sequences = d->count});
    }
    return ok;
}

bool decoder_fetch(decoder *d, uint32_t *out) {
    tensor tokens = d->state.batch.tokens;
    if (!succeeded(infinirtStreamSynchronize(d->queue.stream)) ||
        !succeeded(
            infinirtMemcpy(d->staging, tokens.data, tensor_bytes(tokens), INFINIRT_MEMCPY_D2H))) {
        return false;
    }
    for (size_t row = 0; row < d->count; row++) {
        memcpy(out + (size_t)d->order[row] * d->new_tokens,
               d->staging + row * tokens.width + row_prompt(d, (uint32_t)row)->length,
               d->new_tokens * sizeof *out);
    }
    for (size_t i = 0; i < (size_t)d->count * d->new_tokens; i++) {
        if (out[i] >= d->model->config.vocab) {
            return FAIL("the model overflows float32 at new token %zu of prompt %zu",
                        i % d->new_tokens, i / d->new_tokens);
        }
    }
    return true;
}

bool decoder_run(decoder *d, decode_mode mode, uint32_t *out) {
    return decoder_rewind(d) && decoder_feed(d, mode) && decoder_predict(d, mode) &&
           decoder_fetch(d, out);
}
