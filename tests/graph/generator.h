/* Seeded programs over overlapping ranges, temporaries, values, shared handles, nested programs and
 * loops. The same calls run them eagerly or record them. */
#ifndef TESTS_GRAPH_GENERATOR_H
#define TESTS_GRAPH_GENERATOR_H

#include "graph/fixture.h"

enum { DATA_WORDS = 256, DEPTHS = 3, VALUES = 4, HANDLES = 2, MOST_PASSES = 3 };

/* One of a program's two parameters. A program at some depth of nesting ends by counting down the
 * first parameter's counter for that depth, whose first word is a loop's flag. */
typedef struct {
    uint32_t data[DATA_WORDS];
    uint32_t counters[DEPTHS][2 * (MOST_PASSES + 1)];
} block;

typedef struct {
    block *blocks[2];
    uint32_t *values;
} parameters;

typedef struct {
    uint64_t seed;
    uint32_t shrink; /* 0 to 3: changes sizes, but not where anything starts */
    bool is_capturable, uses_handles;
    parameters given;
    uint32_t *handles; /* device words that operations use under an EXCLUSIVE name */
    infinirtStream_t stream;
    /* Set if `stream` is recording: what nested programs are recorded with. */
    const parameters *stand_ins;
    unsigned depth;
} program;

/* Returns the most bytes that its temporaries take at once. */
size_t launch_program(program what);
/* Makes a loop whose body is at `depth` stop after that many passes. */
void set_passes(block *first, unsigned depth, uint32_t passes, infinirtStream_t stream);
infiniStatus_t replay_bound(infinirtRecording_t recording, parameters recorded, parameters actual,
                            infinirtStream_t stream);

#endif
