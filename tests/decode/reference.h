/* A tiny model that transformers saved, with prompts and the greedy ids that it gave for them. */
#ifndef TESTS_DECODE_REFERENCE_H
#define TESTS_DECODE_REFERENCE_H

#include "support/testing.h"

#include "decoder.h"
#include "failure.h"

static inline void check_works(bool works, const char *call, const char *file, int line) {
    if (!works) {
        print_error("%s\n  failed with \"%s\"\n", call, last_error());
        _fail(file, line);
        abort(); /* not reached, which static analysis cannot tell from cmocka's header */
    }
}

#define assert_works(call) check_works(call, #call, __FILE__, __LINE__)

enum { PROMPTS = 5, NEW_TOKENS = 32 };

typedef struct {
    model model;
    prompt prompts[PROMPTS];
    uint32_t ids[PROMPTS][NEW_TOKENS], expected[PROMPTS][NEW_TOKENS];
} reference;

/* The ids go on past an end of text, so the model is left with no end tokens. */
void reference_load(reference *r, const char *folder);

/* Decodes the first `count` prompts as one batch, and compares their first `new_tokens` ids. */
void assert_decodes(reference *r, const backend *device, infinirtStream_t stream, decode_mode mode,
                    uint32_t count, uint32_t new_tokens);

/* To within rounding. */
void assert_same_caches(const decoder *a, const decoder *b);

#endif
