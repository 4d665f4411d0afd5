/* The operators' maths, in float32, compiled both as C and as CUDA.
 *
 * A kernel computes one block of its result with LANES cooperating threads: a warp on a GPU, one
 * thread on the CPU. The including file defines:
 *   KERNEL               the functions' qualifiers
 *   LANES, LANE          how many lanes there are, and which one this is
 *   VECTOR               how many neighbouring floats a lane sums side by side
 *   lane_sum, lane_max   reductions, which every lane must call and every lane gets
 * Nothing else orders the lanes, so a lane reads back only what it wrote itself.
 *
 * A row belongs to one sequence of the batch. Each comment lists the buffers in order. */
#ifndef DECODE_KERNELS_H
#define DECODE_KERNELS_H

#include <math.h>

#include "backend.h"

#define FOR_LANES(i, count) for (size_t i = LANE; (i) < (count); (i) += LANES)

KERNEL float *floats(const kernel_args *a, int buffer, size_t row, size_t width) {
    return (float *)a->buffers[buffer] + row * width;
}

KERNEL uint32_t *integers(const kernel_args *a, int buffer, size_t row, size_t width) {
    return (uint32_t *)a->buffers[buffer] + row * width;
}

KERNEL float dot(const float *x, const float *y, size_t count) {
    float parts[VECTOR] = {0}, sum = 0;
    size_t vectors = count / VECTOR;
    FOR_LANES(i, vectors) {
        for (size_t j = 0; j < VECTOR; j++) {
            parts[j] += x[i * VECTOR + j] * y[i * VECTOR + j];
        }
    }
    FOR_LANES(i, count % VECTOR) { sum += x[vectors * VECTOR + i] * y[vectors * VECTOR + i]; }
    for (size_t j = 0; j < VECTOR; j++) {
        sum += parts[j];
    }
    return lane_sum(sum);
}

KERNEL float largest(const float *x, size_t count) {
    float top = -INFINITY;
    FOR_LANES(i, count) { top = x[i] > top ? x[i] : top; }
    return lane_max(top);
}

KERNEL void scale_to_unit_sum(float *x, size_t count) {
    float sum = 0;
    FOR_LANES(i, count) { sum += x[i]; }
    sum = lane_sum(sum);
    FOR_LANES(i, count) { x[i] /= sum; }
}

/* Kernels that depend on the step take the positions as buffer 1. */
KERNEL size_t position_of(const kernel_args *a, size_t row) { return *integers(a, 1, row, 1); }

/* A token's keys or values in a paged cache, through the page table in buffer 2. */
KERNEL float *cached(const kernel_args *a, int cache, size_t row, size_t token) {
    size_t page = integers(a, 2, row, a->shape.context / PAGE_TOKENS)[token / PAGE_TOKENS];
    return floats(a, cache, page * PAGE_TOKENS + token % PAGE_TOKENS,
                  (size_t)a->shape.kv_heads * a->shape.head_dim);
}

/* The same for the one head that serves query head `block % heads` of row `block / heads`. */
KERNEL const float *cached_head(const kernel_args *a, int cache, size_t block, size_t token) {
    size_t kv_head = block % a->shape.heads / (a->shape.heads / a->shape.kv_heads);
    return cached(a, cache, block / a->shape.heads, token) + kv_head * a->shape.head_dim;
}

/* out[rows][width], positions, tokens[rows][context], table[depth][width]
 * A token past the table is argmax's mark of an overflow, for the host to find. */
KERNEL void embedding(const kernel_args *a, size_t row) {
    uint32_t token = integers(a, 2, row, a->shape.context)[position_of(a, row)];
    float *out = floats(a, 0, row, a->shape.width);
    const float *entry = floats(a, 3, token < a->shape.depth ? token : 0, a->shape.width);
    FOR_LANES(i, a->shape.width) { out[i] = entry[i]; }
}

/* x[rows][width] += y[rows][width] */
KERNEL void add(const kernel_args *a, size_t row) {
    float *x = floats(a, 0, row, a->shape.width);
    const float *y = floats(a, 1, row, a->shape.width);
    FOR_LANES(i, a->shape.width) { x[i] += y[i]; }
}

/* out[rows][width], x[rows][depth], weight[width][depth] and, for an expert, routes[rows][experts].
 * A row that is not routed to the expert costs nothing and gives zeros. */
KERNEL void gemm(const kernel_args *a, size_t column) {
    const kernel_shape *s = &a->shape;
    const float *weight = floats(a, 2, column, s->depth);
    for (size_t row = 0; row < s->rows; row++) {
        bool wanted = s->experts == 0 || floats(a, 3, row, s->experts)[s->expert] != 0;
        float sum = wanted ? dot(floats(a, 1, row, s->depth), weight, s->depth) : 0;
        if (LANE == 0) {
            floats(a, 0, row, s->width)[column] = sum;
        }
    }
}

/* out[rows][width], x[rows][width], weight[width]; epsilon */
KERNEL void rms_norm(const kernel_args *a, size_t row) {
    size_t width = a->shape.width;
    float *out = floats(a, 0, row, width);
    const float *x = floats(a, 1, row, width), *weight = floats(a, 2, 0, width);
    float scale = 1 / sqrtf(dot(x, x, width) / (float)width + a->shape.epsilon);
    FOR_LANES(i, width) { out[i] = weight[i] * (x[i] * scale); }
}

/* gate[rows][width] = silu(gate) * up[rows][width] */
KERNEL void swiglu(const kernel_args *a, size_t row) {
    float *gate = floats(a, 0, row, a->shape.width);
    const float *up = floats(a, 1, row, a->shape.width);
    FOR_LANES(i, a->shape.width) { gate[i] = gate[i] / (1 + expf(-gate[i])) * up[i]; }
}

/* x[rows][heads][head_dim], positions, turns[context][head_dim]: cosines, then sines */
KERNEL void rotary(const kernel_args *a, size_t row) {
    size_t half = a->shape.head_dim / 2;
    const float *turn = floats(a, 2, position_of(a, row), a->shape.head_dim);
    for (size_t head = 0; head < a->shape.heads; head++) {
        float *x = floats(a, 0, row * a->shape.heads + head, a->shape.head_dim);
        FOR_LANES(i, half) {
            float first = x[i], second = x[half + i];
            x[i] = first * turn[i] - second * turn[half + i];
            x[half + i] = second * turn[i] + first * turn[half + i];
        }
    }
}

/* cache, positions, pages, x[rows][kv_heads][head_dim]; context */
KERNEL void cache_write(const kernel_args *a, size_t row) {
    size_t width = (size_t)a->shape.kv_heads * a->shape.head_dim;
    float *slot = cached(a, 0, row, position_of(a, row));
    const float *x = floats(a, 3, row, width);
    FOR_LANES(i, width) { slot[i] = x[i]; }
}

/* out[rows][heads][context], positions, pages, keys, queries[rows][heads][head_dim]; kv_heads */
KERNEL void attention_scores(const kernel_args *a, size_t block) {
    const kernel_shape *s = &a->shape;
    size_t seen = position_of(a, block / s->heads) + 1;
    float *out = floats(a, 0, block, s->context), scale = 1 / sqrtf((float)s->head_dim);
    const float *query = floats(a, 4, block, s->head_dim);
    for (size_t token = 0; token < s->context; token++) {
        float score = token < seen ? dot(query, cached_head(a, 3, block, token), s->head_dim) : 0;
        if (LANE == 0) {
            out[token] = score * scale;
        }
    }
}

/* scores[rows][heads][context], positions */
KERNEL void causal_softmax(const kernel_args *a, size_t block) {
    size_t seen = position_of(a, block / a->shape.heads) + 1;
    float *scores = floats(a, 0, block, a->shape.context), top = largest(scores, seen);
    FOR_LANES(i, seen) { scores[i] = expf(scores[i] - top); }
    scale_to_unit_sum(scores, seen);
}

/* out[rows][heads][head_dim], positions, pages, values, scores[rows][heads][context]; kv_heads */
KERNEL void attention_mix(const kernel_args *a, size_t block) {
    const kernel_shape *s = &a->shape;
    size_t seen = position_of(a, block / s->heads) + 1;
    float *out = floats(a, 0, block, s->head_dim);
    FOR_LANES(i, s->head_dim) { out[i] = 0; }
    for (size_t token = 0; token < seen; token++) {
        float score = floats(a, 4, block, s->context)[token];
        const float *value = cached_head(a, 3, block, token);
        FOR_LANES(i, s->head_dim) { out[i] += score * value[i]; }
    }
}

/* routes[rows][experts], logits[rows][experts]: a softmax over the top_k, and zeros elsewhere */
KERNEL void route(const kernel_args *a, size_t row) {
    size_t experts = a->shape.experts;
    float *routes = floats(a, 0, row, experts);
    const float *logits = floats(a, 1, row, experts);
    float top = largest(logits, experts);
    FOR_LANES(i, experts) {
        size_t rank = 0;
        for (size_t j = 0; j < experts; j++) {
            rank += logits[j] > logits[i] || (logits[j] == logits[i] && j < i);
        }
        routes[i] = rank < a->shape.top_k ? expf(logits[i] - top) : 0;
    }
    scale_to_unit_sum(routes, experts);
}

/* out[rows][width], routes[rows][experts], results[experts][rows][width] */
KERNEL void combine(const kernel_args *a, size_t row) {
    const kernel_shape *s = &a->shape;
    const float *routes = floats(a, 1, row, s->experts);
    FOR_LANES(i, s->width) {
        float sum = 0;
        for (size_t expert = 0; expert < s->experts; expert++) {
            sum += routes[expert] * floats(a, 2, expert * s->rows + row, s->width)[i];
        }
        floats(a, 0, row, s->width)[i] = sum;
    }
}

/* out[rows], x[rows][width]: the index of the first of the largest, or `width` if a value is not
 * finite. Indices up to 2^24 are exact as floats. */
KERNEL void argmax(const kernel_args *a, size_t row) {
    size_t width = a->shape.width, first = width;
    const float *x = floats(a, 1, row, width);
    float top = largest(x, width), overflowed = 0;
    FOR_LANES(i, width) {
        first = x[i] == top && i < first ? i : first;
        overflowed = isfinite(x[i]) ? overflowed : 1;
    }
    float index = lane_max(overflowed) > 0 ? (float)width : -lane_max(-(float)first);
    if (LANE == 0) {
        *integers(a, 0, row, 1) = (uint32_t)index;
    }
}

/* tokens[rows][context], positions, prompt_lengths[rows], next[rows]
 * Moves on by one token, which is `next` once the prompt is used up. A full row stays as it is. */
KERNEL void advance(const kernel_args *a, size_t row) {
    if (LANE == 0 && position_of(a, row) + 1 < a->shape.context) {
        uint32_t position = ++*integers(a, 1, row, 1);
        if (position >= *integers(a, 2, row, 1)) {
            integers(a, 0, row, a->shape.context)[position] = *integers(a, 3, row, 1);
        }
    }
}

#endif
