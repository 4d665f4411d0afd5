/* A tiny model that transformers saved, with prompts and the greedy ids that it gave for them. */
#ifndef TESTS_DECODE_REFERENCE_H
#define TESTS_DECODE_REFERENCE_H

#include "support/testing.h"

#include "decoder.h"
#include "failure.h"

#define assert_works(call) assert_string_equal((call) ? "" : last_error(), "")

enum { PROMPTS = 5, NEW_TOKENS = 32 };

typedef struct {
    model model;
    prompt prompts[PROMPTS];
    uint32_t ids[PROMPTS][NEW_TOKENS], expected[PROMPTS][NEW_TOKENS];
} reference;

void reference_load(reference *r, const char *folder);

/* Decodes the first `count` prompts as one batch, and compares their first `new_tokens` ids. */
void assert_decodes(const reference *r, const backend *device, infinirtStream_t stream,
                    decode_mode mode, uint32_t count, uint32_t new_tokens);

#endif
