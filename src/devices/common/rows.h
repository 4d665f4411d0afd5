/* A 2D copy whose pitch is more than the vendor's call takes. */
#ifndef DEVICES_ROWS_H
#define DEVICES_ROWS_H

#include "host.h"

static inline infiniStatus_t copy_rows(__typeof__(((infinirtPlugin_t *)0)->copy_async) copy_async,
                                       void *device, void *stream, void *dst, size_t dst_pitch,
                                       const void *src, size_t src_pitch, size_t width,
                                       size_t height, infinirtMemcpyKind_t kind) {
    for (size_t row = 0; row < height; ++row) {
        TRY(copy_async(device, stream, (char *)dst + row * dst_pitch,
                       (const char *)src + row * src_pitch, width, kind));
    }
    return PLUGIN_OK;
}

#endif
