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
           make(&d->state.caches, (uint64_t)2 * c->layers * pages * PAGE_TOKENS,
                c->kv_heads * c->head_dim);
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
    if (!d->staging || !make_caches(d, context) || !make_turns(d, context)) {
        return false;
    }
    for (uint32_t row = 0; row < d->count; row++) {
        d->staging[row] = row_prompt(d, row)->length;
    }
    return make(&batch->prompt_lengths, d->count, 1) &&
           upload(d, batch->prompt_lengths, d->staging) && make(&batch->positions, d->count, 1) &&
           make(&batch->tokens, d->count, context);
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
    for (uint32_t rows = 1; rows <= d->count; rows++) {
        if (d->buckets[rows]) {
            infinirtRecordingDestroy(d->buckets[rows]);
        }
    }
    const step_state *s = &d->state;
    tensor own[] = {s->batch.tokens, s->batch.positions, s->batch.prompt_lengths,
                    s->batch.pages,  s->caches,          s->turns};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
        infinirtFree(own[i].data);
    }
    free(d->staging);
    free(d);
}

uint32_t decoder_rows(const decoder *d, uint32_t step) {
    uint32_t rows = 0;
    while (rows < d->count && step + 1 < row_tokens(d, rows)) {
        rows++;
    }
    return rows;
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

bool decoder_record(decoder *d, uint32_t rows) {
    infinirtStream_t stream = d->queue.stream;
    if (d->buckets[rows]) {
        return true;
    }
    if (!succeeded(infinirtRecordBegin(stream))) {
        return false;
    }
    if (!step_launch(&d->queue, d->model, &d->state, rows)) {
        infinirtRecordAbort(stream);
        return false;
    }
    /* One replay before preparing lets CUDA load its kernels outside a capture. It is a real step:
     * it needs a valid state and advances it, so every run starts by rewinding. */
    return succeeded(infinirtRecordEnd(stream, &d->buckets[rows])) && decoder_rewind(d) &&
           succeeded(infinirtReplay(d->buckets[rows], stream)) &&
           succeeded(infinirtRecordingPrepare(d->buckets[rows], 0, stream));
}

bool decoder_record_all(decoder *d) {
    bool ok = true;
    for (uint32_t step = 0, rows; ok && (rows = decoder_rows(d, step)); step++) {
        ok = decoder_record(d, rows);
    }
    return ok && succeeded(infinirtStreamSynchronize(d->queue.stream));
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

/* The host never waits for a token: each step finds its input where the last one left it. */
bool decoder_run(decoder *d, decode_mode mode, uint32_t *out) {
    bool ok = (mode == DECODE_EAGER || decoder_record_all(d)) && decoder_rewind(d);
    for (uint32_t step = 0, rows; ok && (rows = decoder_rows(d, step)); step++) {
        ok = mode == DECODE_EAGER ? step_launch(&d->queue, d->model, &d->state, rows)
                                  : succeeded(infinirtReplay(d->buckets[rows], d->queue.stream));
    }
    return ok && decoder_fetch(d, out);
}
