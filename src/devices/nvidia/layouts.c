#include "layouts.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { PLAIN_ALIGNMENT = 16, MOST_ALIGNMENT = 128 };

typedef struct {
    const parameter *parameters;
    size_t count, struct_size;
    int skew;
    size_t *chosen, *trial;
    layout_count found;
} search;

static size_t round_up(size_t value, size_t alignment) {
    return (value + alignment - 1) & -alignment;
}

static size_t end_before(const search *self, size_t index) {
    return index ? self->parameters[index - 1].offset + self->parameters[index - 1].size : 0;
}

/* Whether this alignment, which is above 16, would put the parameter where the driver has it. */
static bool explains(const search *self, size_t index, size_t alignment) {
    const parameter *p = &self->parameters[index];
    size_t skew = (size_t)self->skew;
    return self->skew >= 0 && p->size % alignment == 0 &&
           round_up(skew + end_before(self, index), alignment) == skew + p->offset;
}

static void conclude(search *self, size_t end, size_t alignment) {
    size_t size = self->struct_size, padded = round_up(end, alignment);
    bool fits = alignment == PLAIN_ALIGNMENT ? size >= end && size <= padded
                                             : size == end || size == padded;
    if (fits && self->found == NO_LAYOUT) {
        memcpy(self->chosen, self->trial, self->count * sizeof *self->trial);
        self->found = ONE_LAYOUT;
    } else if (fits && memcmp(self->chosen, self->trial, self->count * sizeof *self->trial) != 0) {
        self->found = SEVERAL_LAYOUTS;
    }
}

/* Goes on from a struct that ends at `end`, and whose largest alignment so far is `alignment`. Both
 * layouts agree modulo that, so only a larger one can change the gap before a parameter. */
static void explore(search *self, size_t index, size_t end, size_t alignment) {
    for (; index < self->count && self->found != SEVERAL_LAYOUTS; ++index) {
        size_t size = self->parameters[index].size;
        size_t gap = self->parameters[index].offset - end_before(self, index);
        bool keeps_gap = gap < PLAIN_ALIGNMENT;
        for (size_t tried = (size_t)2 * PLAIN_ALIGNMENT; tried <= MOST_ALIGNMENT; tried *= 2) {
            if (!explains(self, index, tried)) {
                continue;
            }
            if (tried <= alignment) {
                keeps_gap = true;
            } else {
                self->trial[index] = round_up(end, tried);
                explore(self, index + 1, self->trial[index] + size, tried);
            }
        }
        if (!keeps_gap) {
            return;
        }
        self->trial[index] = end + gap;
        end += gap + size;
    }
    if (index == self->count) {
        conclude(self, end, alignment);
    }
}

layout_count find_struct_layout(const parameter *parameters, size_t count, int skew,
                                size_t struct_size, size_t *offsets) {
    search self = {parameters, count, struct_size, skew, offsets, offsets + count, NO_LAYOUT};
    explore(&self, 0, 0, PLAIN_ALIGNMENT);
    return self.found;
}

static bool text_has_aligned_parameter(const char *text) {
    static const char space[] = " \t\r\n";
    while ((text = strstr(text, ".param"))) {
        text += strlen(".param");
        text += strspn(text, space);
        if (strncmp(text, ".align", strlen(".align")) == 0 &&
            strtoul(text + strlen(".align"), NULL, 0) >= TENSOR_MAP_ALIGNMENT) {
            return true;
        }
    }
    return false;
}

/* A cubin has a 16-byte record for each parameter, with its size in the top 14 bits. An image with
 * none is compressed, or in a form that we do not know. */
static bool binary_may_take_tensor_maps(const char *image, size_t size) {
    static const char record_start[8] = {0x04, 0x17, 0x0c};
    enum { RECORD_BYTES = 16, SIZE_SHIFT = 18 };
    const char *end = image + size, *record = image;
    bool has_records = false;
    while ((record = memmem(record, (size_t)(end - record), record_start, sizeof record_start)) &&
           end - record >= RECORD_BYTES) {
        uint32_t last_word;
        record += RECORD_BYTES;
        memcpy(&last_word, record - sizeof last_word, sizeof last_word);
        uint32_t bytes = last_word >> SIZE_SHIFT;
        if (bytes >= TENSOR_MAP_BYTES && bytes % TENSOR_MAP_ALIGNMENT == 0) {
            return true;
        }
        has_records = true;
    }
    return !has_records;
}

bool image_may_take_tensor_maps(const char *image, size_t size) {
    return strstr(image, ".entry") ? text_has_aligned_parameter(image)
                                   : binary_may_take_tensor_maps(image, size);
}
