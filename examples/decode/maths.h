/* The inner loops of kernels.h, in float32, compiled both as C and as CUDA.
 *
 * A kernel computes one block of its result with LANES cooperating threads: a warp on a GPU, one
 * thread on the CPU. The including file defines:
 *   KERNEL               the functions' qualifiers, which must force inlining
 *   LANES, LANE          how many lanes there are, and which one this is
 *   VECTOR               how many floats one instruction takes: 1, 4 or 8; 1 if there are lanes
 *   lane_sum, lane_max   reductions, which every lane must call and every lane gets
 * Nothing else orders the lanes, so a lane reads back only what it wrote itself. */
#ifndef DECODE_MATHS_H
#define DECODE_MATHS_H

#include <math.h>
#include <string.h>

#include "backend.h"

#define FOR_LANES(i, count) for (size_t i = LANE; (i) < (count); (i) += LANES)

#if VECTOR == 1
typedef float vector;
typedef uint32_t words;
typedef int32_t signed_words;
#else
typedef float vector __attribute__((vector_size(4 * VECTOR)));
typedef uint32_t words __attribute__((vector_size(4 * VECTOR), aligned(4), may_alias));
typedef int32_t signed_words __attribute__((vector_size(4 * VECTOR)));
#endif

enum { PARTS = PANEL / VECTOR };

KERNEL size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Unlike expf, a compiler can turn this into vector instructions. It is within a few units in the
 * last place from -80 to 80 and constant outside that, and it passes on a NaN. */
KERNEL float exponential(float x) {
    x = x < -80 ? -80 : x;
    x = x > 80 ? 80 : x;
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the low bits. */
    float shifted = x * 1.44269504F + 12582912.0F, n = shifted - 12582912.0F, power;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F;
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 127) << 23;
    memcpy(&power, &bits, sizeof power);
    float high = 1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F + r * (1 / 5040.0F)));
    return power * (1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * high))));
}

typedef enum { SUM, SUM_OF_SQUARES, LARGEST } reduction;

KERNEL float fold(reduction kind, float total, float x) {
    return kind == LARGEST ? (x > total ? x : total) : total + (kind == SUM ? x : x * x);
}

KERNEL float reduce(reduction kind, const float *x, size_t count) {
    enum { WAYS = LANES > 1 ? 1 : 4 * VECTOR };
    float total = kind == LARGEST ? -INFINITY : 0, parts[WAYS];
    for (size_t j = 0; j < WAYS; j++) {
        parts[j] = total;
    }
    FOR_LANES(i, count / WAYS) {
        for (size_t j = 0; j < WAYS; j++) {
            parts[j] = fold(kind, parts[j], x[i * WAYS + j]);
        }
    }
    for (size_t i = count - count % WAYS; i < count; i++) {
        total = fold(kind, total, x[i]);
    }
    for (size_t j = 0; j < WAYS; j++) {
        total = fold(kind == LARGEST ? LARGEST : SUM, total, parts[j]);
    }
    return kind == LARGEST ? lane_max(total) : lane_sum(total);
}

/* One panel of a matrix (see panel.h), and the bytes between its lines. */
typedef struct {
    const void *data;
    dtype type;
    size_t lines;
    size_t stream_bytes, round_bytes; /* from line 0 to line 1, and to line STREAMS */
    const uint32_t *pages;            /* if not NULL, the page of each PAGE_TOKENS lines */
    size_t page_bytes;
} panel;

/* Line `round * STREAMS + stream`. */
KERNEL const char *line_of(panel p, size_t round, size_t stream) {
    const size_t rounds = PAGE_TOKENS / STREAMS;
    const char *line = (const char *)p.data + stream * p.stream_bytes;
    return p.pages ? line + p.pages[round / rounds] * p.page_bytes + round % rounds * p.round_bytes
                   : line + round * p.round_bytes;
}

/* Widens a line to float32, exactly. */
KERNEL void widen(vector out[PARTS], const char *line, dtype type) {
    for (size_t part = 0; part < PARTS; part++) {
        words bits = ((const words *)line)[type == F32 ? part : part % (PARTS / 2)];
        if (type != F32 && part < PARTS / 2) {
            bits <<= 16;
        } else if (type != F32) {
            bits &= 0xffff0000;
        }
        if (type == F16) { /* makes room for a longer exponent, whose bias is 112 more */
            bits = (words)((signed_words)bits >> 3) & 0x8fffffff;
        }
        vector value;
        memcpy(&value, &bits, sizeof value);
        out[part] = type == F16 ? value * 0x1p112F : value;
    }
}

KERNEL void read_line(float out[PANEL], panel p, size_t k) {
    vector parts[PARTS];
    widen(parts, line_of(p, k / STREAMS, k % STREAMS), p.type);
    memcpy(out, parts, sizeof parts);
}

/* Up to TILE rows that are multiplied together, and where each one's results go. */
typedef struct {
    size_t rows;
    const float *x[TILE];
    float *out[TILE];
} tile;

KERNEL void add_row(tile *t, const float *x, float *out) {
    t->x[t->rows] = x;
    t->out[t->rows++] = out;
}

KERNEL void add_line(vector (*sums)[PARTS], const float *const *x, size_t height, panel p,
                     size_t round, size_t stream) {
    vector weights[PARTS];
    widen(weights, line_of(p, round, stream), p.type);
    for (size_t row = 0; row < height; row++) {
        for (size_t part = 0; part < PARTS; part++) {
            sums[row][part] += x[row][round * STREAMS + stream] * weights[part];
        }
    }
}

/* `height` and the panel's type are constants wherever this is inlined, so the sums stay in
 * registers. A tile with fewer rows than that repeats its last. */
KERNEL void multiply_rows(const tile *t, size_t height, panel p, size_t first, size_t count) {
    vector sums[TILE][PARTS];
    const float *x[TILE];
    for (size_t row = 0; row < TILE; row++) {
        x[row] = t->x[smaller(row, t->rows - 1)];
        for (size_t part = 0; part < PARTS; part++) {
            sums[row][part] = (vector){0};
        }
    }
    /* One row alone would wait for each addition, so it keeps a sum for each stream. Several rows
     * take the second loop throughout, which needs fewer registers. */
    size_t unrolled = height == 1 ? p.lines / STREAMS : 0;
    FOR_LANES(round, unrolled) {
        for (size_t stream = 0; stream < STREAMS; stream++) {
            add_line(sums + stream, x, 1, p, round, stream);
        }
    }
    for (size_t round = unrolled + LANE; round * STREAMS < p.lines; round += LANES) {
        for (size_t stream = 0; stream < smaller(STREAMS, p.lines - round * STREAMS); stream++) {
            add_line(sums, x, height, p, round, stream);
        }
    }
    vector totals[TILE][PARTS];
    for (size_t row = 0; row < height; row++) {
        for (size_t part = 0; part < PARTS; part++) {
            totals[row][part] = sums[row][part];
            for (size_t stream = 1; height == 1 && stream < STREAMS; stream++) {
                totals[row][part] += sums[stream][part];
            }
        }
    }
    for (size_t row = 0; row < smaller(height, t->rows); row++) {
        for (size_t i = 0; i < count; i++) {
            float total = lane_sum(((const float *)totals[row])[i]);
            if (LANE == 0) {
                t->out[row][first + i] = total;
            }
        }
    }
}

/* Writes each row's products with the panel's first `count` rows, from out[first] on. */
KERNEL void multiply(const tile *t, panel p, size_t first, size_t count) {
    if (t->rows > TILE / 2) {
        multiply_rows(t, TILE, p, first, count);
    } else if (t->rows > 1) {
        multiply_rows(t, TILE / 2, p, first, count);
    } else if (t->rows == 1) {
        multiply_rows(t, 1, p, first, count);
    }
}

#endif
