/* The example's functions return false or NULL and leave the reason here. */
#ifndef DECODE_FAILURE_H
#define DECODE_FAILURE_H

#include <stdbool.h>

#include <infini/rt.h>

void set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *last_error(void);

#define FAIL(...) (set_error(__VA_ARGS__), false)

/* Takes over the runtime's message if the call failed. */
static inline bool succeeded(infiniStatus_t status) {
    return status == INFINI_STATUS_SUCCESS || FAIL("%s", infinirtGetLastErrorMessage());
}

/* Zeroed host memory, for free(). */
void *allocate(size_t count, size_t size);

#endif
