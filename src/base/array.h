/* Growable arrays. A zeroed one is empty, and free(array.items) ends it. */
#ifndef RT_ARRAY_H
#define RT_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

#define RT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* `items` points at the array's pointer. Indices must fit in 32 bits, with one to spare. */
static inline bool rt_array_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t wanted = RT_MAX(needed + needed / 2, 16);
    void *memory = NULL;
    memcpy(&memory, items, sizeof memory);
    if (wanted >= UINT32_MAX || !(memory = realloc(memory, wanted * item_size))) {
        return false;
    }
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}

/* Makes room for `extra` more items; false if memory ran out. */
#define RT_RESERVE(array, extra)                                                                   \
    (RT_LIKELY((array).count + (extra) <= (array).capacity) ||                                     \
     rt_array_grow(&(array).items, &(array).capacity, (array).count + (extra),                     \
                   sizeof *(array).items))

/* The next item, for which there is room. */
#define RT_APPEND(array) ((array).items[(array).count++])

/* Zeroed, and never NULL for a count of 0 unless memory ran out. */
#define RT_NEW_ITEMS(type, count) ((type *)calloc((count) + 1, sizeof(type)))

#endif
