/* Greedy decoding of a batch of prompts, eagerly or by replay.
 *
 * Prompts are fed a token a step. Rows are sorted longest first, so the sequences that are still
 * running are always the first rows, and the batch shrinks as the others finish. Each batch size
 * has its own recording, a bucket; they are made on one stream, and so share their temporaries. */
#ifndef DECODE_DECODER_H
#define DECODE_DECODER_H

#include "step.h"

enum { MAX_BATCH = 1024 };

typedef struct {
    uint32_t *ids;
    uint32_t length;
} prompt;

typedef enum { DECODE_EAGER, DECODE_REPLAY } decode_mode;

typedef struct {
    const model *model;
    const prompt *prompts;
    uint32_t count, new_tokens;
    op_queue queue;
    step_state state;
    uint32_t *staging;                          /* host memory, as large as the tokens */
    uint32_t order[MAX_BATCH];                  /* each row's prompt */
    infinirtRecording_t buckets[MAX_BATCH + 1]; /* by batch size */
} decoder;

/* The model, the prompts and the stream must outlive the decoder. */
decoder *decoder_create(const model *m, const backend *device, infinirtStream_t stream,
                        const prompt *prompts, uint32_t count, uint32_t new_tokens);
void decoder_destroy(decoder *d);

/* How many sequences take part in a step; 0 once all have finished. */
uint32_t decoder_rows(const decoder *d, uint32_t step);
/* Back to the first token of every prompt, with nothing kept from the last run. */
bool decoder_rewind(decoder *d);
/* Records, warms up and prepares the bucket for `rows` sequences, unless it exists. */
bool decoder_record(decoder *d, uint32_t rows);
/* The same for every bucket that a run will need. */
bool decoder_record_all(decoder *d);

/* Decodes from the start. `out` gets `new_tokens` ids for each prompt, in the prompts' order. */
bool decoder_run(decoder *d, decode_mode mode, uint32_t *out);
/* Waits for the stream and fetches `out` alone. */
bool decoder_fetch(decoder *d, uint32_t *out);

#endif
