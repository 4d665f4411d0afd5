/* The command line. */
#ifndef DECODE_OPTIONS_H
#define DECODE_OPTIONS_H

#include "decoder.h"

typedef struct {
    const char *model, *device, *dot; /* NULL if not given */
    uint32_t new_tokens, layers, experts, slowest;
    bool help, replay_only, ignore_end;
    uint32_t count;
    prompt prompts[MAX_BATCH];
} options;

extern const char options_help[];

/* Leaves the options for options_free, even when it fails. */
bool options_parse(options *o, int argc, char **argv);
void options_free(options *o);

#endif
