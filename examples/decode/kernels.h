/* The kernels, written once for every device; maths.h says what the including file defines.
 *
 * A row is one token. A step has `chunk` rows for each sequence, one sequence after another. Each
 * comment lists the buffers in order. */
#ifndef DECODE_KERNELS_H
#define DECODE_KERNELS_H

#include "maths.h"

KERNEL float *floats(const kernel_args *a, int buffer, size_t row, size_t width) {
    return (float *)a->buffers[buffer] + row * width;
}

KERNEL uint32_t *integers(const kernel_args *a, int buffer, size_t row, size_t width) {
    return (uint32_t *)a->buffers[buffer] + row * width;
}

KERNEL void scale_to_unit_sum(float *x, size_t count) {
    float scale = 1 / reduce(SUM, x, count);
    FOR_LANES(i, count) { x[i] *= scale; }
}

/* The panel that holds one row of weights[rows][width], which are in `buffer`. */
KERNEL panel weight_panel(const kernel_args *a, int buffer, dtype type, size_t rows, size_t width,
                          size_t row) {
    size_t bytes = ELEMENT_BYTES(type);
    const char *data =
        (const char *)a->buffers[buffer] + STREAM_ELEMENTS(row - row % PANEL, width) * bytes;
    return (panel){data, type, width, STREAM_ELEMENTS(rows, width) * bytes, PANEL * bytes, NULL, 0};
}

/* A panel in a cache, whose lines follow each other. */
KERNEL panel cache_panel(const float *data, size_t lines, const uint32_t *pages,
                         size_t page_bytes) {
    size_t line = PANEL * sizeof *data;
    return (panel){data, F32, lines, line, STREAMS * line, pages, page_bytes};
}

/* Kernels that depend on the step take each sequence's first position as buffer 1, or else one
 * `position` for all. */
KERNEL size_t position_of(const kernel_args *a, size_t row) {
    size_t first = a->buffers[1] ? *integers(a, 1, row / a->shape.chunk, 1) : a->shape.position;
    return first + row % a->shape.chunk;
}

/* Those that use the cache take the page tables as buffer 2, and their layer's part as 3. */
KERNEL const uint32_t *pages_of(const kernel_args *a, size_t row) {
    return integers(a, 2, row / a->shape.chunk, a->shape.context / PAGE_TOKENS);
}

typedef enum { KEYS, VALUES } cache_half;

/* One head's part of a page is made of panels, so attention is a product like any other. Keys are
 * [dimension][token], and values [dimension / PANEL][token][dimension % PANEL]. */
KERNEL float *cached(const kernel_args *a, cache_half half, size_t page, size_t kv_head) {
    return floats(a, 3, page * a->shape.page_heads + (size_t)half * a->shape.kv_heads + kv_head,
                  HEAD_PAGE_FLOATS(a->shape.head_dim));
}

/* out[rows][width], positions, tokens[sequences][context], table[depth][width]; type
 * A token past the table is argmax's mark of an overflow, for the host to find. */
KERNEL void embedding(const kernel_args *a, size_t row) {
    const kernel_shape *s = &a->shape;
    uint32_t token = integers(a, 2, row / s->chunk, s->context)[position_of(a, row)];
    panel table = weight_panel(a, 3, s->type, s->depth, s->width, token < s->depth ? token : 0);
    FOR_LANES(i, s->width) {
        float line[PANEL];
        read_line(line, table, i);
        floats(a, 0, row, s->width)[i] = line[token % PANEL];
    }
}

/* x[rows][width] += y[rows][width] */
KERNEL void add(const kernel_args *a, size_t row) {
    float *x = floats(a, 0, row, a->shape.width);
    const float *y = floats(a, 1, row, a->shape.width);
    FOR_LANES(i, a->shape.width) { x[i] += y[i]; }
}

/* out[rows][width], x[rows][depth], weight[width][depth] and, for an expert, routes[rows][experts];
 * type. A block is one tile of rows times one panel, and neighbouring blocks share the panel. A row
 * that is not routed to the expert costs nothing and gives zeros. */
KERNEL void gemm(const kernel_args *a, size_t block) {
    const kernel_shape *s = &a->shape;
    size_t tiles = PIECES(s->rows, TILE), top = block % tiles * TILE, first = block / tiles * PANEL;
    size_t count = smaller(PANEL, s->width - first);
    tile t;
    t.rows = 0;
    for (size_t row = top; row < smaller(top + TILE, s->rows); row++) {
        float *out = floats(a, 0, row, s->width);
        if (s->experts == 0 || floats(a, 3, row, s->experts)[s->expert] != 0) {
            add_row(&t, floats(a, 1, row, s->depth), out);
        } else {
            FOR_LANES(i, count) { out[first + i] = 0; }
        }
    }
    /* A loop of its own for each type. */
    if (s->type == BF16) {
        multiply(&t, weight_panel(a, 2, BF16, s->width, s->depth, first), first, count);
    } else if (s->type == F16) {
        multiply(&t, weight_panel(a, 2, F16, s->width, s->depth, first), first, count);
    } else {
        multiply(&t, weight_panel(a, 2, F32, s->width, s->depth, first), first, count);
    }
}

/* out[rows][width], x[rows][width], weight[width][1]; type, epsilon */
KERNEL void rms_norm(const kernel_args *a, size_t row) {
    size_t width = a->shape.width;
    float *out = floats(a, 0, row, width);
    const float *x = floats(a, 1, row, width);
    float scale = 1 / sqrtf(reduce(SUM_OF_SQUARES, x, width) / (float)width + a->shape.epsilon);
    FOR_LANES(piece, PIECES(width, PANEL)) {
        size_t first = piece * PANEL;
        float weight[PANEL];
        read_line(weight, weight_panel(a, 2, a->shape.type, width, 1, first), 0);
        for (size_t i = 0; i < smaller(PANEL, width - first); i++) {
            out[first + i] = weight[i] * (x[first + i] * scale);
        }
    }
}

/* gate[rows][width] = silu(gate) * up[rows][width] */
KERNEL void swiglu(const kernel_args *a, size_t row) {
    float *gate = floats(a, 0, row, a->shape.width);
    const float *up = floats(a, 1, row, a->shape.width);
    FOR_LANES(i, a->shape.width) { gate[i] = gate[i] / (1 + exponential(-gate[i])) * up[i]; }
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

/* key[rows][kv_heads][head_dim], positions, pages, cache, value[as key]; context, page_heads */
KERNEL void cache_write(const kernel_args *a, size_t row) {
    const kernel_shape *s = &a->shape;
    size_t position = position_of(a, row), token = position % PAGE_TOKENS;
    size_t page = pages_of(a, row)[position / PAGE_TOKENS];
    for (size_t head = 0; head < s->kv_heads; head++) {
        float *keys = cached(a, KEYS, page, head), *values = cached(a, VALUES, page, head);
        const float *key = floats(a, 0, row * s->kv_heads + head, s->head_dim);
        const float *value = floats(a, 4, row * s->kv_heads + head, s->head_dim);
        FOR_LANES(i, s->head_dim) {
            keys[i * PAGE_TOKENS + token] = key[i];
            values[(i / PANEL * PAGE_TOKENS + token) * PANEL + i % PANEL] = value[i];
        }
    }
}

/* A block of attention is one head of a tile of one sequence's rows. It multiplies buffer 4 by the
 * cache in buffer 3, into buffer 0. */
typedef struct {
    tile rows;
    size_t kv_head, seen; /* how many tokens the last row sees */
    const uint32_t *pages;
} attention_block;

KERNEL attention_block find_block(const kernel_args *a, size_t block, size_t x_width,
                                  size_t out_width) {
    const kernel_shape *s = &a->shape;
    size_t tiles = PIECES(s->chunk, TILE), skipped = block % tiles * TILE;
    size_t head = block / tiles % s->heads, top = block / tiles / s->heads * s->chunk + skipped;
    attention_block b;
    b.rows.rows = 0;
    for (size_t row = top; row < top + smaller(TILE, s->chunk - skipped); row++) {
        add_row(&b.rows, floats(a, 4, row * s->heads + head, x_width),
                floats(a, 0, row * s->heads + head, out_width));
    }
    b.kv_head = head / (s->heads / s->kv_heads);
    b.seen = position_of(a, top) + b.rows.rows;
    b.pages = pages_of(a, top);
    return b;
}

/* out[rows][heads][context], positions, pages, cache, queries[rows][heads][head_dim]; kv_heads
 * Past the tokens that a row sees, its scores mean nothing. */
KERNEL void attention_scores(const kernel_args *a, size_t block) {
    attention_block b = find_block(a, block, a->shape.head_dim, a->shape.context);
    for (size_t page = 0; page * PAGE_TOKENS < b.seen; page++) {
        panel keys =
            cache_panel(cached(a, KEYS, b.pages[page], b.kv_head), a->shape.head_dim, NULL, 0);
        multiply(&b.rows, keys, page * PAGE_TOKENS, PAGE_TOKENS);
    }
}

/* scores[rows][heads][context], positions; head_dim
 * Tokens that only later rows of the tile see get a share of 0. */
KERNEL void causal_softmax(const kernel_args *a, size_t block) {
    const kernel_shape *s = &a->shape;
    size_t seen = position_of(a, block / s->heads) + 1;
    float *scores = floats(a, 0, block, s->context), top = reduce(LARGEST, scores, seen);
    float scale = 1 / sqrtf((float)s->head_dim);
    FOR_LANES(i, seen) { scores[i] = exponential((scores[i] - top) * scale); }
    scale_to_unit_sum(scores, seen);
    FOR_LANES(i, smaller(TILE - 1, s->context - seen)) { scores[seen + i] = 0; }
}

/* out[rows][heads][head_dim], positions, pages, cache, scores[rows][heads][context]; kv_heads */
KERNEL void attention_mix(const kernel_args *a, size_t block) {
    const kernel_shape *s = &a->shape;
    attention_block b = find_block(a, block, s->context, s->head_dim);
    size_t page_bytes = s->page_heads * HEAD_PAGE_FLOATS(s->head_dim) * sizeof(float);
    for (size_t first = 0; first < s->head_dim; first += PANEL) {
        panel values = cache_panel(cached(a, VALUES, 0, b.kv_head) + first * PAGE_TOKENS, b.seen,
                                   b.pages, page_bytes);
        multiply(&b.rows, values, first, smaller(PANEL, s->head_dim - first));
    }
}

/* routes[rows][experts], logits[rows][experts]: a softmax over the top_k, and zeros elsewhere */
KERNEL void route(const kernel_args *a, size_t row) {
    size_t experts = a->shape.experts;
    float *routes = floats(a, 0, row, experts);
    const float *logits = floats(a, 1, row, experts);
    float top = reduce(LARGEST, logits, experts);
    FOR_LANES(i, experts) {
        size_t rank = 0;
        for (size_t j = 0; j < experts; j++) {
            rank += logits[j] > logits[i] || (logits[j] == logits[i] && j < i);
        }
        routes[i] = rank < a->shape.top_k ? exponential(logits[i] - top) : 0;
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
    uint32_t width = a->shape.width, first = width, overflowed = 0;
    const float *x = floats(a, 1, row, width);
    float top = reduce(LARGEST, x, width);
    for (uint32_t i = LANE; i < width; i += LANES) {
        uint32_t found = x[i] == top ? i : width;
        first = found < first ? found : first;
        overflowed |= !(fabsf(x[i]) < INFINITY);
    }
    float index = lane_max((float)overflowed) > 0 ? (float)width : -lane_max(-(float)first);
    if (LANE == 0) {
        *integers(a, 0, row, 1) = (uint32_t)index;
    }
}

/* tokens[rows][context], positions, next[rows], left[rows], going[1], ends[width]
 * Appends a token to each sequence that has some left, and says in `going` whether any still has.
 * A sequence has none left after one of the `ends`. One block does it all. */
KERNEL void advance(const kernel_args *a, size_t block __attribute__((unused))) {
    uint32_t going = 0;
    FOR_LANES(row, a->shape.rows) {
        uint32_t *position = integers(a, 1, row, 1), *left = integers(a, 3, row, 1);
        uint32_t next = *integers(a, 2, row, 1);
        if (*left > 0) {
            integers(a, 0, row, a->shape.context)[++*position] = next;
            --*left;
        }
        for (size_t i = 0; i < a->shape.width; i++) {
            *left = next == *integers(a, 5, i, 1) ? 0 : *left;
        }
        going |= *left > 0;
    }
    going = lane_max((float)going) > 0;
    if (LANE == 0) {
        *integers(a, 4, 0, 1) = going;
    }
}

#endif
