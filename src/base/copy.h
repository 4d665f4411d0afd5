#ifndef RT_COPY_H
#define RT_COPY_H

#include <string.h>

#include "base/compiler.h"

/* memcpy for sizes that are mostly small, and may be 0 with a NULL `src`. It reads a word at a
 * time, because a wider load stalls on fields that the caller has only just stored. */
RT_ALWAYS_INLINE void rt_copy_small(void *dst, const void *src, size_t size) {
    enum { WORD = sizeof(uint64_t), MOST_BYTES = 64 };
    if (size - WORD <= MOST_BYTES - WORD) {
        for (size_t at = 0;; at = RT_MIN(at + WORD, size - WORD)) {
            memcpy((char *)dst + at, (const char *)src + at, WORD);
            if (at == size - WORD) {
                return;
            }
        }
    }
    if (size) {
        memcpy(dst, src, size);
    }
}

#endif
