/* What the operators need from a device: a way to launch each kernel of kernels.h. */
#ifndef DECODE_BACKEND_H
#define DECODE_BACKEND_H

#include <stdbool.h>

#include <infini/rt.h>

#include "panel.h"

#define KERNELS(X)                                                                                 \
    X(embedding)                                                                                   \
    X(add)                                                                                         \
    X(gemm)                                                                                        \
    X(rms_norm)                                                                                    \
    X(swiglu)                                                                                      \
    X(rotary)                                                                                      \
    X(cache_write)                                                                                 \
    X(attention_scores)                                                                            \
    X(causal_softmax)                                                                              \
    X(attention_mix)                                                                               \
    X(route)                                                                                       \
    X(combine)                                                                                     \
    X(argmax)                                                                                      \
    X(advance)

#define KERNEL_ID(name) KERNEL_##name,
typedef enum { KERNELS(KERNEL_ID) KERNEL_COUNT } kernel_id;

enum {
    MAX_BUFFERS = 6,
    PAGE_TOKENS = PANEL, /* so that a page of keys is a panel */
    TILE = 6 /* rows that share each load of a weight; their sums fill AVX2's registers */
};

/* One head's keys, or its values, in a page of the cache. */
#define HEAD_PAGE_FLOATS(head_dim) (PIECES((size_t)(head_dim), PANEL) * PANEL * PAGE_TOKENS)

/* A kernel reads only the fields that its comment names. */
typedef struct {
    uint32_t rows, width, depth;
    uint32_t heads, kv_heads, head_dim;
    uint32_t context;    /* the most tokens in a sequence; a multiple of PAGE_TOKENS */
    uint32_t chunk;      /* rows for each sequence */
    uint32_t position;   /* of each sequence's first row, if no buffer holds the positions */
    uint32_t page_heads; /* from one page of the cache to the next */
    uint32_t experts, expert, top_k;
    dtype type; /* of the weights */
    float epsilon;
} kernel_shape;

typedef struct {
    void *buffers[MAX_BUFFERS];
    kernel_shape shape;
} kernel_args;

typedef struct {
    const char *name; /* the runtime's name for the device type */
    /* Called with the device current. `close` may follow a failed `open`. */
    bool (*open)(void);
    void (*close)(void);
    infiniStatus_t (*launch)(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                             infinirtStream_t stream);
} backend;

extern const backend cpu_backend, cuda_backend;

/* kernels_cpu.c, compiled for any processor and, on x86-64, for AVX2. */
extern const infinirtCpuKernelFn_t portable_kernels[KERNEL_COUNT], avx2_kernels[KERNEL_COUNT];
/* The fastest of them that this processor can run. */
const infinirtCpuKernelFn_t *cpu_kernels(void);

#endif
