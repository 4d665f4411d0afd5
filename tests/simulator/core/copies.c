/* Copies and fills, with CUDA's rules for when the host waits. */
#include "state.h"

sim_copy_t sim_linear(const void *dst, const void *src, size_t size) {
    return (sim_copy_t){(uintptr_t)dst, (uintptr_t)src, size, size, size, .height = 1};
}

static bool in_bounds(const sim_copy_t *copy) {
    size_t last_row = copy->height - 1;
    return memory_valid(copy->dst, last_row * copy->dst_pitch + copy->width, copy->dst_space,
                        NO_DEVICE) &&
           memory_valid(copy->src, last_row * copy->src_pitch + copy->width, copy->src_space,
                        NO_DEVICE);
}

bool copy_run(const sim_copy_t *copy) {
    if (!in_bounds(copy)) {
        return false;
    }
    for (size_t row = 0; row < copy->height; row++) {
        memory_copy(copy->dst + row * copy->dst_pitch, copy->src + row * copy->src_pitch,
                    copy->width);
    }
    return true;
}

/* Finds where both sides live, and refuses a copy whose `kind` says otherwise. */
static sim_status_t classify(sim_copy_t *copy, sim_kind_t kind) {
    if (sim_quirk(SIM_QUIRK_SWAPPED_COPY_KINDS) && (kind == SIM_H2D || kind == SIM_D2H)) {
        kind = kind == SIM_H2D ? SIM_D2H : SIM_H2D;
    }
    copy->dst_space = sim_pointer(copy->dst).space;
    copy->src_space = sim_pointer(copy->src).space;
    sim_kind_t actual = (copy->dst_space == SIM_DEVICE ? SIM_H2D : SIM_H2H) |
                        (copy->src_space == SIM_DEVICE ? SIM_D2H : SIM_H2H);
    bool valid = (kind == SIM_INFERRED || kind == actual) && copy->width <= copy->dst_pitch &&
                 copy->width <= copy->src_pitch && in_bounds(copy);
    return valid ? SIM_OK : SIM_INVALID_VALUE;
}

sim_status_t copy_describe(work_t *work, sim_copy_t copy) {
    *work = (work_t){.kind = SIM_COPY, .copy = copy};
    return classify(&work->copy, SIM_INFERRED);
}

static op_t *queue_copy(stream_t *stream, sim_copy_t copy) {
    char *staging = NULL;
    if (copy.src_space == SIM_PAGEABLE) {
        staging = sim_new(copy.width * copy.height);
        for (size_t row = 0; row < copy.height; row++) {
            memory_read(staging + row * copy.width, copy.src + row * copy.src_pitch, copy.width);
        }
        copy.src = (uintptr_t)staging;
        copy.src_pitch = copy.width;
    }
    op_t *op = stream_queue(stream, &(work_t){.kind = SIM_COPY, .copy = copy}, NULL);
    op->staging = staging;
    return op;
}

sim_status_t sim_copy(sim_copy_t copy, sim_kind_t kind) {
    stream_t *legacy = NULL;
    if (!copy.width || !copy.height) {
        return SIM_OK;
    }
    SIM_TRY(classify(&copy, kind));
    if (sim_traits.blocking_calls_race) {
        SIM_TRY(capture_check_unsafe());
        return copy_run(&copy) ? SIM_OK : SIM_INVALID_VALUE;
    }
    SIM_TRY(stream_use(NULL, &legacy));
    SIM_TRY(capture_check_unsafe());
    if (copy.src_space == SIM_PAGEABLE) {
        SIM_TRY(sim_stream_synchronize(NULL));
    }
    op_t *op = queue_copy(legacy, copy);
    /* Neither a staged upload nor a copy between device addresses is complete on return. */
    bool waits = copy.dst_space != SIM_DEVICE || copy.src_space == SIM_PINNED;
    return waits ? op_wait(op, legacy->info.device) : SIM_OK;
}

sim_status_t sim_copy_async(sim_copy_t copy, sim_kind_t kind, void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(stream_use(handle, &stream));
    if (!copy.width || !copy.height) {
        return SIM_OK;
    }
    SIM_TRY(classify(&copy, kind));
    if (stream->capture) {
        stream_submit(stream, &(work_t){.kind = SIM_COPY, .copy = copy});
        return SIM_OK;
    }
    /* A download may be late, but not so late that staging overtakes it. */
    op_t *download = op_writing_pageable(copy.src, copy.src_pitch * copy.height);
    if (download) {
        SIM_TRY(op_wait(download, download->device));
        SIM_TRY(stream_use(handle, &stream));
    }
    op_t *op = queue_copy(stream, copy);
    bool pageable = copy.dst_space == SIM_PAGEABLE || copy.src_space == SIM_PAGEABLE;
    bool on_host = copy.dst_space != SIM_DEVICE && copy.src_space != SIM_DEVICE;
    bool waits = on_host || (pageable && sim_traits.pageable_blocks);
    return waits ? op_wait(op, stream->info.device) : SIM_OK;
}

sim_status_t sim_copy_peer_async(sim_copy_t copy, int dst_device, int src_device, void *stream) {
    if (sim_pointer(copy.dst).device != dst_device || sim_pointer(copy.src).device != src_device) {
        return SIM_INVALID_VALUE;
    }
    return sim_copy_async(copy, SIM_D2D, stream);
}

bool fill_run(const sim_copy_t *fill) {
    unsigned char pattern[4096];
    if (!memory_valid(fill->dst, fill->width, fill->dst_space, NO_DEVICE)) {
        return false;
    }
    memset(pattern, (int)fill->src, fill->width < sizeof pattern ? fill->width : sizeof pattern);
    for (size_t done = 0; done < fill->width; done += sizeof pattern) {
        size_t left = fill->width - done;
        memory_write(fill->dst + done, pattern, left < sizeof pattern ? left : sizeof pattern);
    }
    return true;
}

sim_status_t fill_describe(work_t *work, void *ptr, int value, size_t size) {
    *work = (work_t){.kind = SIM_FILL, .copy = {(uintptr_t)ptr, (uint8_t)value, .width = size}};
    sim_space_t space = work->copy.dst_space = sim_pointer((uintptr_t)ptr).space;
    bool valid = space != SIM_PAGEABLE && memory_valid((uintptr_t)ptr, size, space, NO_DEVICE);
    return valid ? SIM_OK : SIM_INVALID_VALUE;
}

sim_status_t sim_fill_async(void *ptr, int value, size_t size, void *handle) {
    stream_t *stream = NULL;
    work_t work;
    SIM_TRY(stream_use(handle, &stream));
    if (size) {
        SIM_TRY(fill_describe(&work, ptr, value, size));
        stream_submit(stream, &work);
    }
    return SIM_OK;
}

sim_status_t sim_fill(void *ptr, int value, size_t size) {
    work_t work;
    if (!sim_traits.blocking_calls_race || !size) {
        return sim_fill_async(ptr, value, size, NULL);
    }
    SIM_TRY(fill_describe(&work, ptr, value, size));
    return fill_run(&work.copy) ? SIM_OK : SIM_INVALID_VALUE;
}
