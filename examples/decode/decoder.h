/* Greedy decoding of a batch of prompts, eagerly or by replay.
 *
 * The prompts are fed in chunks, all but their last tokens. Rows are sorted longest first, so the
 * prompts that are not yet used up are always the first rows. Then each step predicts one token for
 * every sequence, in a loop on the device. Both recordings are made on one stream, and so share
 * their temporaries. */
#ifndef DECODE_DECODER_H
#define DECODE_DECODER_H

#include "step.h"

enum { MAX_BATCH = 1024, CHUNK_TOKENS = 16 * TILE };
enum { LOOP_TOKENS = 64 }; /* the host makes room in the cache for this many at a time */

#define NO_TOKEN UINT32_MAX

typedef struct {
    uint32_t *ids;
    uint32_t length;
} prompt;

typedef enum { DECODE_EAGER, DECODE_REPLAY } decode_mode;

typedef struct {
    infinirtRecording_t recording;
    step_shape shape;
    size_t replays;   /* since it was recorded; a loop counts as one */
    size_t live_peak; /* the most bytes of temporaries that its operations hold at once */
} recorded_step;

typedef struct {
    model *model;
    const prompt *prompts;
    uint32_t count, new_tokens;
    op_queue queue;
    step_state state;
    uint32_t pages;            /* of the cache, that the sequences have needed so far */
    size_t temp_limit;         /* for each recording; 0 leaves it to the runtime */
    uint32_t *staging;         /* host memory, as large as the tokens */
    uint32_t order[MAX_BATCH]; /* each row's prompt */
    recorded_step feeding, predicting;
} decoder;

/* The model, the prompts and the stream must outlive the decoder. */
decoder *decoder_create(model *m, const backend *device, infinirtStream_t stream,
                        const prompt *prompts, uint32_t count, uint32_t new_tokens);
void decoder_destroy(decoder *d);

/* Records the step, in place of what `step` held, unless it already has that shape. */
bool decoder_record(decoder *d, recorded_step *step, step_shape shape);

/* Decodes from the start. `out` gets `new_tokens` ids for each prompt, in the prompts' order, with
 * NO_TOKEN after one that ends the text. */
bool decoder_run(decoder *d, decode_mode mode, uint32_t *out);

/* The four parts of a run. The last two wait for the stream. */
/* Back to the first token of every prompt, with nothing kept from the last run. */
bool decoder_rewind(decoder *d);
bool decoder_feed(decoder *d, decode_mode mode);
bool decoder_predict(decoder *d, decode_mode mode);
bool decoder_fetch(decoder *d, uint32_t *out);

/* Between runs: gives back the memory of the weights, the cache and the temporaries, and takes it
 * again. The addresses stay the same, so the recordings and their native graphs are kept. */
bool decoder_sleep(decoder *d);
bool decoder_wake(decoder *d);

#endif
