#include "faults/wrap.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static atomic_long countdown[2], live_blocks, live_bytes;
static atomic_bool persists, has_failed;

void wrap_fail(wrap_resource resource, long nth, bool persist) {
    persists = persist;
    if (nth) {
        has_failed = false;
    }
    countdown[resource] = nth;
}

bool wrap_has_failed(void) { return has_failed; }

long wrap_live_blocks(void) { return live_blocks; }

long wrap_live_bytes(void) { return live_bytes; }

static bool must_fail(wrap_resource resource) {
    long left = countdown[resource];
    while (left && !(left == 1 && persists) &&
           !atomic_compare_exchange_weak(&countdown[resource], &left, left - 1)) {
    }
    if (left == 1) {
        has_failed = true;
        errno = ENOMEM;
    }
    return left == 1;
}

static void count(void *block, long sign) {
    if (block) {
        live_blocks += sign;
        live_bytes += sign * (long)malloc_usable_size(block);
    }
}

static void *counted(void *block) {
    count(block, 1);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters
#define WRAP_ALLOCATOR(name, parameters, arguments)                                                \
    WRAP(void *, name, parameters) {                                                               \
        return must_fail(WRAP_MEMORY) ? NULL : counted(__real_##name arguments);                   \
    }

WRAP_ALLOCATOR(malloc, (size_t size), (size))
WRAP_ALLOCATOR(calloc, (size_t items, size_t size), (items, size))
WRAP_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ALLOCATOR(strdup, (const char *text), (text))
WRAP_ALLOCATOR(strndup, (const char *text, size_t size), (text, size))

WRAP(void *, realloc, (void *block, size_t size)) {
    if (must_fail(WRAP_MEMORY)) {
        return NULL;
    }
    count(block, -1);
    return counted(__real_realloc(block, size));
}

WRAP(int, posix_memalign, (void **block, size_t alignment, size_t size)) {
    int error = must_fail(WRAP_MEMORY) ? ENOMEM : __real_posix_memalign(block, alignment, size);
    count(error ? NULL : *block, 1);
    return error;
}

WRAP(void, free, (void *block)) {
    count(block, -1);
    __real_free(block);
}

WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int file, off_t offset)) {
    return must_fail(WRAP_MEMORY) ? MAP_FAILED
                                  : __real_mmap(at, size, protection, flags, file, offset);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *user)) {
    return must_fail(WRAP_THREADS) ? EAGAIN : __real_pthread_create(thread, attributes, run, user);
}
/* NOLINTEND(bugprone-reserved-identifier) */
