/* A Hugging Face config.json. What would change the result and is not implemented is refused. */
#ifndef DECODE_CONFIG_H
#define DECODE_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

/* Small enough that no product of two that we form overflows 32 bits. */
enum { MAX_WIDTH = 1 << 24, MAX_COUNT = 4096 };
enum { MAX_ENDS = 16 };

typedef struct {
    uint32_t vocab, hidden, intermediate, layers;
    uint32_t heads, kv_heads, head_dim;
    uint32_t experts, top_k; /* no experts in a dense model */
    uint32_t max_positions;
    uint32_t ends[MAX_ENDS], end_count; /* the tokens that end a text */
    float epsilon, rope_theta;
    bool tied; /* the embeddings serve as the head */
} model_config;

bool config_read(model_config *config, const char *folder);
/* A toy, whose speed is mostly the runtime's overhead. */
model_config config_small(uint32_t layers, uint32_t experts);

#endif
