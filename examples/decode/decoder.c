#include "decoder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

static uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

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

static bool make(tensor *t, uint32_t rows, uint32_t width) {
    *t = (tensor){NULL, rows, width};
    return succeeded(infinirtMalloc(&t->data, tensor_bytes(*t)));
}

/* The source is pageable, so it may be used again as soon as this returns. */
static bool upload(const decoder *d, tensor t, const void *source) {
    return succeeded(
        infinirtMemcpyAsync(t.data, source, tensor_bytes(t), INFINIRT_MEMCPY_H2D, d->queue.stream));
}

static bool download(const decoder *d, void *to, tensor t) {
    return succeeded(infinirtMemcpyAsync(to, t.data, tensor_bytes(t), INFINIRT_MEMCPY_D2H,
                                         d->queue.stream)) &&
           succeeded(infinirtStreamSynchronize(d->queue.stream));
}

/* Pages go out in the order that growing sequences would ask for them, and only as many as each
 * needs, so a sequence's pages are scattered among the others'. */
static bool reserve_cache(decoder *d, uint32_t context) {
    const model_config *c = &d->model->config;
    uint32_t width = context / PAGE_TOKENS, pages = 0;
    for (uint32_t page = 0; page < width; page++) {
        for (uint32_t row = 0; row < d->count && page * PAGE_TOKENS < row_tokens(d, row); row++) {
            d->staging[(size_t)row * width + page] = pages++;
        }
    }
    return ((uint64_t)pages * page_heads(c) <= UINT32_MAX ||
            FAIL("the batch has too many tokens to cache")) &&
           make(&d->state.batch.pages, d->count, width) &&
           upload(d, d->state.batch.pages, d->staging) &&
           region_reserve(&d->state.cache, pages * page_bytes(c));
}

static bool clear_pages(const decoder *d, uint32_t first) {
    size_t bytes = page_bytes(&d->model->config);
    return succeeded(infinirtMemsetAsync(d->state.cache.data + first * bytes, 0,
                                         (d->pages - first) * bytes, d->queue.stream));
}

/* Commits the pages of the prompts and of so many new tokens. They are the first of the cache. */
static bool make_room(decoder *d, uint32_t new_tokens) {
    uint32_t longest = row_prompt(d, 0)->length + new_tokens, pages = 0, had = d->pages;
    for (uint32_t row = 0; row < d->count; row++) {
        pages += PIECES(smaller(longest, row_tokens(d, row)), PAGE_TOKENS);
    }
    if (pages <= had) {
        return true;
    }
    region *cache = &d->state.cache;
    size_t bytes = page_bytes(&d->model->config);
    if (!region_grow(cache, pages * bytes)) {
        return false;
    }
    /* More pages are another shape, so take all that the last granule has brought. */
    d->pages =
        (uint32_t)((cache->committed < cache->size ? cache->committed : cache->size) / bytes);
    return clear_pages(d, had);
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
    const model_config *c = &d->model->config;
    batch_state *batch = &d->state.batch;
    uint32_t context = (row_tokens(d, 0) + PAGE_TOKENS - 1) / PAGE_TOKENS * PAGE_TOKENS;
    d->staging = allocate(d->count, context * sizeof *d->staging);
    return d->staging && reserve_cache(d, context) && make_turns(d, context) &&
           make(&batch->positions, d->count, 1) && make(&batch->tokens, d->count, context) &&
           make(&batch->left, d->count, 1) && make(&batch->going, 1, 1) &&
           make(&batch->ends, 1, c->end_count) && upload(d, batch->ends, c->ends);
}

decoder *decoder_create(model *m, const backend *device, infinirtStream_t stream,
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
    const batch_state *b = &d->state.batch;
    void *own[] = {b->tokens.data, b->positions.data, b->pages.data,       b->left.data,
                   b->ends.data,   b->going.data,     d->state.turns.data, d->state.cache.data};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
        infinirtFree(own[i]);
    }
    free(d->staging);
    free(d);
}

bool decoder_rewind(decoder *d) {
    const batch_state *b = &d->state.batch;
    uint32_t positions[MAX_BATCH], left[MAX_BATCH], going = 1;
    memset(d->staging, 0xff, tensor_bytes(b->tokens)); /* NO_TOKEN */
    for (uint32_t row = 0; row < d->count; row++) {
        const prompt *p = row_prompt(d, row);
        memcpy(d->staging + (size_t)row * b->tokens.width, p->ids, p->length * sizeof *p->ids);
        positions[row] = p->length - 1;
        left[row] = d->new_tokens;
    }
    d->state.fed = 0;
    return upload(d, b->tokens, d->staging) && upload(d, b->positions, positions) &&
           upload(d, b->left, left) && upload(d, b->going, &going) && clear_pages(d, 0) &&
           make_room(d, smaller(LOOP_TOKENS, d->new_tokens));
}

bool decoder_record(decoder *d, recorded_step *step, step_shape shape) {
    infinirtStream_t stream = d->queue.stream;
    if (!memcmp(&step->shape, &shape, sizeof shape)) {
        return true;
    }
    if (!succeeded(infinirtRecordBegin(stream))) {
        return false;
    }
    d->queue.peak_bytes = 0;
    if ((d->temp_limit && !succeeded(infinirtRecordSetTempLimit(stream, d->temp_limit))) ||
        !step_launch(&d->queue, d->model, &d->state, shape)) {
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
static bool get_ready(decoder *d, recorded_step *step, step_shape shape, uint32_t flags) {
    return decoder_record(d, step, shape) &&
           (++step->replays != 2 ||
            succeeded(infinirtRecordingPrepare(step->recording, flags, d->queue.stream)));
}

/* Each replay takes its own copy of `fed`, so it may move on while they are still queued. A native
 * graph is patched to follow it. */
bool decoder_feed(decoder *d, decode_mode mode) {
    bool ok = true;
    for (uint32_t rows = d->count; ok && rows > 0;) {
        uint32_t left = row_prompt(d, rows - 1)->length - 1 - d->state.fed;
        if (left == 0) {
            rows--;
            continue;
        }
        step_shape shape = {rows, smaller(left, PIECES(CHUNK_TOKENS, rows)), d->pages};
        ok = mode == DECODE_EAGER
                 ? step_launch(&d->queue, d->model, &d->state, shape)
                 : get_ready(d, &d->feeding, shape, INFINIRT_PREPARE_PATCH) &&
                       succeeded(infinirtReplay(d->feeding.recording, d->queue.stream));
        d->state.fed += shape.chunk;
    }
    return ok;
}

/* Queues at most `*passes` steps, and says how many. Each finds its input where the last one left
 * it, and the loop ends early once `going` is 0. */
static bool take_steps(decoder *d, decode_mode mode, uint32_t *passes) {
    step_shape shape = {.sequences = d->count, .pages = d->pages};
    recorded_step *step = &d->predicting;
    if (mode == DECODE_EAGER) {
        *passes = 1;
        return step_launch(&d->queue, d->model, &d->state, shape);
    }
    if (!get_ready(d, step, shape, 0)) {
        return false;
    }
    *passes = step->replays == 1 ? 1 : *passes; /* the rest can wait for the native graph */
    return succeeded(
        infinirtReplayWhile(step->recording, d->state.batch.going.data, *passes, d->queue.stream));
}

bool decoder_predict(decoder *d, decode_mode mode) {
    for (uint32_t done = 0, going = 1, passes; going && done < d->new_tokens; done += passes) {
        passes = smaller(LOOP_TOKENS - done % LOOP_TOKENS, d->new_tokens - done);
        if (!make_room(d, done + passes) || !take_steps(d, mode, &passes) ||
            !download(d, &going, d->state.batch.going)) {
            return false;
        }
    }
    return true;
}

bool decoder_fetch(decoder *d, uint32_t *out) {
    tensor tokens = d->state.batch.tokens;
    if (!download(d, d->staging, tokens)) {
        return false;
    }
    for (uint32_t row = 0; row < d->count; row++) {
        const uint32_t *ids = d->staging + (size_t)row * tokens.width + row_prompt(d, row)->length;
        for (uint32_t i = 0; i < d->new_tokens; i++) {
            if (ids[i] == d->model->config.vocab) {
                return FAIL("the model overflows float32 at new token %u of prompt %u", i,
                            d->order[row]);
            }
            out[(size_t)d->order[row] * d->new_tokens + i] = ids[i];
        }
    }
    return true;
}

bool decoder_run(decoder *d, decode_mode mode, uint32_t *out) {
    return decoder_rewind(d) && decoder_feed(d, mode) && decoder_predict(d, mode) &&
           decoder_fetch(d, out);
}

bool decoder_sleep(decoder *d) {
    return region_release(&d->model->memory) && region_release(&d->state.cache) &&
           succeeded(infinirtMemReleaseIdle());
}

bool decoder_wake(decoder *d) {
    return d->model->read_weights(d->model) &&
           region_grow(&d->state.cache, d->pages * page_bytes(&d->model->config));
}
