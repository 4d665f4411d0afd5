/* Shorthands for the GCC and Clang extensions that the library uses. */
#ifndef RT_COMPILER_H
#define RT_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define RT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define RT_ALWAYS_INLINE __attribute__((always_inline)) static inline
#define RT_COLD __attribute__((cold, noinline))
/* Lets other files reach a variable without going through the GOT. */
#define RT_HIDDEN __attribute__((visibility("hidden")))

#define RT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RT_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* `alignment` is a power of two. */
static inline size_t rt_align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

/* A number below 2^bits. */
static inline size_t rt_hash(uint64_t value, int bits) {
    return (value * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits);
}

#endif
