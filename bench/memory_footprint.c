/* How much the pool reserves for the bytes that are asked of it. No memory is touched. A pool's
 * peaks last as long as its process, so each workload is a group. */
#include <semaphore.h>
#include <stdlib.h>

#include "harness.h"

/* A model of about one billion parameters, in 16 bits. */
enum {
    LAYERS = 16,
    HIDDEN = 2048,
    KV_WIDTH = 512,
    FFN_WIDTH = 8192,
    VOCABULARY = 128256,
    HEADS = 32,
    ELEMENT = 2
};
enum { MOST_REQUESTS = 64, KV_STEP_TOKENS = 256, STEPS = 3000 };

typedef struct {
    void *ptr;
    size_t size;
} block;

static infinirtStream_t stream;
static size_t live_bytes, peak_live_bytes;

static block take(size_t size) {
    block b = {NULL, size};
    BENCH_OK(infinirtMallocAsync(&b.ptr, size, stream));
    live_bytes += size;
    peak_live_bytes = live_bytes > peak_live_bytes ? live_bytes : peak_live_bytes;
    return b;
}

static void give(block b) {
    BENCH_OK(infinirtFreeAsync(b.ptr, stream));
    live_bytes -= b.size;
}

static void begin(void) {
    BENCH_OK(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
}

static void report(const char *name, double limit) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    BENCH_OK(infinirtMemPoolGetStats(&stats));
    bench_report(name, (double)stats.peak_reserved_bytes / (double)peak_live_bytes,
                 "x the live peak", limit);
}

/* `scores` is the number of pairs of a query and a key. */
static void forward(size_t tokens, size_t sequences, size_t scores) {
    block ids = take(tokens * sizeof(int64_t));
    block hidden = take(tokens * HIDDEN * ELEMENT);
    for (int layer = 0; layer < LAYERS; layer++) {
        block normed = take(hidden.size);
        block qkv = take(tokens * (HIDDEN + 2 * KV_WIDTH) * ELEMENT);
        give(normed);
        block weights = take(scores * HEADS * ELEMENT);
        block attended = take(hidden.size);
        give(weights);
        give(qkv);
        block residual = take(hidden.size);
        give(attended);
        give(hidden);
        block gate_up = take(tokens * 2 * FFN_WIDTH * ELEMENT);
        block activated = take(gate_up.size / 2);
        give(gate_up);
        hidden = take(residual.size);
        give(activated);
        give(residual);
    }
    block logits = take(sequences * VOCABULARY * sizeof(float));
    give(hidden);
    give(logits);
    give(ids);
    BENCH_OK(infinirtStreamSynchronize(stream));
}

typedef struct {
    size_t length, capacity, last;
    block kv[LAYERS];
} request;

static void make_room_for_token(request *r) {
    if (++r->length <= r->capacity) {
        return;
    }
    r->capacity = (r->length + KV_STEP_TOKENS - 1) / KV_STEP_TOKENS * KV_STEP_TOKENS;
    for (int layer = 0; layer < LAYERS; layer++) {
        block old = r->kv[layer];
        r->kv[layer] = take(r->capacity * 2 * KV_WIDTH * ELEMENT);
        give(old);
    }
}

/* Requests come in waves; each is prefilled alone and then decoded with the others. */
static void serve(unsigned seed) {
    static request requests[MOST_REQUESTS];
    size_t count = 0;
    begin();
    for (int step = 0; step < STEPS; step++) {
        int arrivals_in_100 = step / 500 % 2 ? 4 : 25;
        if (count < MOST_REQUESTS && rand_r(&seed) % 100 < arrivals_in_100) {
            size_t shortest = (size_t)16 << rand_r(&seed) % 7;
            size_t prompt = shortest + (size_t)rand_r(&seed) % shortest;
            request *r = &requests[count++];
            *r = (request){.length = prompt, .last = prompt + 16 + (size_t)rand_r(&seed) % 500};
            make_room_for_token(r);
            forward(prompt, 1, prompt * prompt);
        }
        size_t context = 0;
        for (size_t i = 0; i < count; i++) {
            make_room_for_token(&requests[i]);
            context += requests[i].length;
        }
        forward(count, count, context);
        for (size_t i = count; i-- > 0;) {
            if (requests[i].length >= requests[i].last) {
                for (int layer = 0; layer < LAYERS; layer++) {
                    give(requests[i].kv[layer]);
                }
                requests[i] = requests[--count];
            }
        }
    }
    report("reserved for a serving trace", 1.1);
}

static void stall(void *semaphore) { sem_wait(semaphore); }

/* The hard case: the stream is stalled, so no free ever finishes. */
static void grow(bool frees_first) {
    static sem_t go_on;
    sem_init(&go_on, 0, 0);
    begin();
    BENCH_OK(infinirtLaunchHostFunc(stall, &go_on, stream));
    block cache = {0};
    for (size_t size = 100000000; size <= 200000000; size += 250000) {
        if (frees_first) {
            give(cache);
            cache = take(size);
        } else {
            block old = cache;
            cache = take(size);
            give(old);
        }
    }
    sem_post(&go_on);
    report("reserved, 100 to 200 MB", 1.5);
}

BENCH_GROUP(pool_serving) { serve(1); }
BENCH_GROUP(pool_serving_again) { serve(2027); }
BENCH_GROUP(pool_growth_copied) { grow(false); }
BENCH_GROUP(pool_growth_freed_first) { grow(true); }
