/* Where the memory of a copy or fill lives, and whether it may be used. */
#include "memory/reserved.h"
#include "runtime/wait.h"
#include "work/transfer.h"

__typeof__(rt_recorded_writes) rt_recorded_writes;

/* An operation may run after the host has freed its buffers in stream order, or into its graph. */
static bool is_inside_operation(void) {
    return rt_thread.frame && (rt_thread.frame->runs_in_place || rt_thread.frame->in_replay);
}

RT_COLD static infiniStatus_t check_use(const rt_locator *locator, const char *name, rt_rows rows) {
    const void *ptr = (void *)rows.address;
    const size_t size = rows.size;
    const rt_allocation_view *view = &locator->last;
    const rt_sink *sink = locator->stream ? rt_stream_sink(locator->stream) : NULL;
    if (view->kind == RT_ALLOCATION_PLACEHOLDER) {
        RT_REQUIRE(sink && sink->mode == RT_RECORDING, INFINI_STATUS_BAD_PARAM,
                   "`%s` (%p) is a placeholder for a temporary, which has memory only in a replay",
                   name, ptr);
        return RT_OK;
    }
    /* A sink knows which freed blocks its graph keeps. */
    if (is_inside_operation() || (sink && view->kind == RT_ALLOCATION_FREED)) {
        return RT_OK;
    }
    RT_REQUIRE(view->kind != RT_ALLOCATION_FREED, INFINI_STATUS_BAD_PARAM,
               "`%s` (%p) is memory that has been freed, or lies past an allocation's end", name,
               ptr);
    size_t room = view->base + view->size - (uintptr_t)ptr;
    RT_REQUIRE(size <= room || rt_allocation_is_registered(view), INFINI_STATUS_BAD_PARAM,
               "`%s` (%p) has %zu bytes left in its allocation, but %zu are used", name, ptr, room,
               size);
    const void *gap = view->is_reserved ? rt_first_uncommitted(view->allocation, rows) : NULL;
    RT_REQUIRE(!gap, INFINI_STATUS_STALE_MEMORY,
               "`%s` (%p) is reserved memory that is not committed at %p", name, ptr, gap);
    return RT_OK;
}

static inline infiniStatus_t locate(rt_locator *locator, const char *name, const void *ptr,
                                    size_t size, size_t width, size_t pitch, rt_device *assumed,
                                    rt_place *place) {
    RT_REQUIRE(ptr, INFINI_STATUS_NULL_POINTER, "`%s` is NULL", name);
    RT_REQUIRE(size <= UINTPTR_MAX - (uintptr_t)ptr, INFINI_STATUS_BAD_PARAM,
               "%zu bytes at `%s` (%p) go past the last address", size, name, ptr);
    rt_allocation_view *view = &locator->last;
    if ((uintptr_t)ptr - view->base >= view->size || view->kind == RT_ALLOCATION_FREED) {
        rt_allocation_describe(ptr, view);
    }
    *place = (rt_place){.device = assumed};
    if (view->kind == RT_ALLOCATION_NONE) {
        return RT_OK;
    }
    bool inside = size <= view->base + view->size - (uintptr_t)ptr;
    if (RT_UNLIKELY(!inside || view->kind > RT_ALLOCATION_HOST || view->is_reserved)) {
        RT_TRY(check_use(locator, name, (rt_rows){(uintptr_t)ptr, size, width, pitch}));
    }
    if (view->kind <= RT_ALLOCATION_HOST) {
        *place = rt_place_of(view, inside);
    }
    return RT_OK;
}

infiniStatus_t rt_locate(rt_locator *locator, const char *name, const void *ptr, size_t size,
                         rt_device *assumed, rt_place *place) {
    return locate(locator, name, ptr, size, 0, 0, assumed, place);
}

static infiniStatus_t check_side(const char *name, const void *ptr, rt_place place,
                                 bool on_device) {
    RT_REQUIRE(on_device || rt_is_cpu(place.device), INFINI_STATUS_BAD_PARAM,
               "`%s` (%p) is memory of %s, but the kind of copy says that it is the host's", name,
               ptr, place.device->name);
    return RT_OK;
}

/* A vendor refuses a copy that leaves a pinned range, and does not say why. */
static inline infiniStatus_t check_boundary(const char *name, const rt_locator *side,
                                            rt_place place, const rt_device *other) {
    const rt_allocation_view *view = &side->last;
    RT_REQUIRE(
        rt_is_cpu(other) || place.ours || view->kind != RT_ALLOCATION_HOST ||
            view->device->type != other->type || !other->ops.host_register,
        INFINI_STATUS_BAD_PARAM,
        "`%s` crosses the end of a registered range, at %p; copy each side of that apart, or "
        "register both as one",
        name, (void *)(view->base + view->size));
    return RT_OK;
}

infiniStatus_t rt_locate_transfer(rt_locator locators[2], rt_transfer *transfer) {
    rt_device *device = locators->stream ? locators->stream->device : rt_current_device();
    const rt_shape *shape = &transfer->shape;
    bool to_device = transfer->kind == INFINIRT_MEMCPY_H2D || transfer->kind == INFINIRT_MEMCPY_D2D;
    bool from_device = transfer->kind >= INFINIRT_MEMCPY_D2H;
    rt_place *to = &transfer->to;
    rt_place *from = &transfer->from;
    RT_TRY(locate(&locators[0], "dst", transfer->dst, rt_shape_span(shape, shape->dst_pitch),
                  shape->width, shape->dst_pitch, to_device ? device : &rt_cpu, to));
    RT_TRY(locate(&locators[1], "src", transfer->src, rt_shape_span(shape, shape->src_pitch),
                  shape->width, shape->src_pitch, from_device ? device : &rt_cpu, from));
    RT_TRY(check_side("dst", transfer->dst, *to, to_device));
    RT_TRY(check_side("src", transfer->src, *from, from_device));
    RT_TRY(check_boundary("dst", &locators[0], *to, from->device));
    RT_TRY(check_boundary("src", &locators[1], *from, to->device));
    /* Another library's memory is more likely the vendor's of the side that we know. */
    if (to_device && from_device && to->ours != from->ours) {
        rt_place *known = to->ours ? to : from;
        rt_place *unknown = to->ours ? from : to;
        if (!rt_is_cpu(known->device) && unknown->device->type != known->device->type &&
            locators[to->ours].last.kind == RT_ALLOCATION_NONE) {
            unknown->device = known->device;
        }
    }
    return RT_OK;
}

infiniStatus_t rt_wait_for_host_memory(const rt_locator *locators, size_t count) {
    rt_device *waited = rt_current_device();
    RT_TRY(waited->guard ? rt_wait_for_blocking_streams(waited) : RT_OK);
    for (const rt_locator *side = locators; side < locators + count; side++) {
        if (side->last.kind == RT_ALLOCATION_HOST && side->last.device->guard &&
            side->last.device != waited) {
            RT_TRY(rt_wait_for_blocking_streams(waited = side->last.device));
        }
    }
    return RT_OK;
}
