/* Stands between the library and the C library's allocators, through the linker's --wrap. */
#ifndef TESTS_FAULTS_WRAP_H
#define TESTS_FAULTS_WRAP_H

#include <stdbool.h>

typedef enum { WRAP_MEMORY, WRAP_THREADS } wrap_resource;

/* The `nth` request from now fails, and so do all later ones if `persist`. 0 fails none. */
void wrap_fail(wrap_resource resource, long nth, bool persist);
/* Whether a request has failed since the last wrap_fail with an `nth`. */
bool wrap_has_failed(void);
/* What has been allocated and not freed. */
long wrap_live_blocks(void);
long wrap_live_bytes(void);

#endif
