/* A model folder in the working directory, which the tests and the fuzzer fill. Failures abort. */
#ifndef TESTS_DECODE_SCRATCH_H
#define TESTS_DECODE_SCRATCH_H

#include <stddef.h>

/* Made at first use, and removed at exit. */
const char *scratch_folder(void);
void scratch_write(const char *name, const void *bytes, size_t size);
void scratch_clear(void);

#endif
