/* Kunlun's libxpurt.so. */
#include "fronts/call.h"

const sim_traits_t sim_traits = {.implicit_context = true,
                                 .unordered_default = true,
                                 .blocking_calls_race = true,
                                 .alignment = 64};

/* The code for "not ready" is not known, so it is one that means nothing. */
static int report(sim_status_t status) {
    static const pair_t codes[] = {
        {SIM_OK, 0},
        {SIM_INVALID_DEVICE, 701},
        {SIM_NOT_INITIALIZED, 702},
        {SIM_NO_DEVICE, 703},
        {SIM_OUT_OF_MEMORY, 705},
        {SIM_INVALID_VALUE, 707},
        {SIM_INVALID_HANDLE, 707},
        {SIM_HOST_MEMORY_NOT_REGISTERED, 707},
        {SIM_NOT_SUPPORTED, 712},
        {SIM_ILLEGAL_ADDRESS, 714},
        {SIM_HOST_MEMORY_ALREADY_REGISTERED, 816},
        {SIM_NOT_READY, 998},
    };
    return -renumbered(status, LOOK_UP(codes, status, 999));
}

/* By xpu/runtime.h, a device's id is that of its file in /dev, and xpu_device_list gives those that
 * the process may use. They start at FIRST_ID here. */
#ifndef FIRST_ID
#define FIRST_ID 0
#endif

static sim_status_t list_devices(int *ids) {
    for (int i = 0; i < SIM_DEVICE_COUNT; i++) {
        ids[i] = FIRST_ID + i;
    }
    return SIM_OK;
}

static sim_status_t attribute_of(uint64_t *value, int attribute, int device) {
    enum { MODEL = 4, MAIN_MEMORY = 5, CLUSTERS = 7 };
    static const pair_t values[] = {{MODEL, 0}, {CLUSTERS, SIM_PROCESSORS}};
    int found = LOOK_UP(values, attribute, -1);
    SIM_TRY(sim_check_device(device));
    return attribute == MAIN_MEMORY ? SIM_PUT(value, sim_total_bytes())
                                    : IF_VALID(found >= 0, SIM_PUT(value, (uint64_t)found));
}

static sim_kind_t kind_of(int kind) {
    static const pair_t kinds[] = {{0, SIM_D2H}, {1, SIM_H2D}, {2, SIM_D2D}};
    return (sim_kind_t)LOOK_UP(kinds, kind, SIM_BAD_KIND);
}

static bool lives_on(const void *ptr, int id) {
    return sim_pointer((uintptr_t)ptr).device == id - FIRST_ID;
}

/* clang-format off */
CALL(xpu_device_count, (int *count), 0, sim_device_count(count))
CALL(xpu_set_device, (int id), SIM_RELIABLE, sim_select_device(id - FIRST_ID))
CALL(xpu_device_list, (int *ids), 0, IF_VALID(ids, list_devices(ids)))
CALL(xpu_current_device, (int *id), SIM_RELIABLE, SIM_PUT(id, FIRST_ID + sim_current()))
CALL(xpu_device_get_attr, (uint64_t *value, int attribute, int id), 0,
     attribute_of(value, attribute, id - FIRST_ID))

CALL(xpu_malloc, (void **ptr, uint64_t size, int kind), ALLOCATES,
     IF_VALID(kind == 0, sim_allocate(ptr, size)))
CALL(xpu_free, (void *ptr), FREES, sim_free(ptr))
CALL(xpu_host_alloc, (void **ptr, uint64_t size, unsigned flags), ALLOCATES,
     IF_VALID(!flags, sim_host_allocate(ptr, size)))
CALL(xpu_host_free, (void *ptr), FREES, sim_host_free(ptr))
CALL(xpu_host_register, (void *ptr, uint64_t size, unsigned flags), ALLOCATES,
     IF_VALID(!flags, sim_host_register(ptr, size)))
CALL(xpu_host_unregister, (void *ptr), FREES, sim_host_unregister(ptr))
CALL(xpu_memcpy, (void *dst, const void *src, uint64_t size, int kind), SIM_CONTEXT,
     sim_copy(sim_linear(dst, src, size), kind_of(kind)))
CALL(xpu_memcpy_async, (void *dst, const void *src, uint64_t size, int kind, void *stream),
     SIM_CONTEXT, sim_copy_async(sim_linear(dst, src, size), kind_of(kind), stream))
CALL(xpu_memcpy_peer, (int dst_id, void *dst, int src_id, const void *src, uint64_t size),
     SIM_CONTEXT,
     IF_VALID(lives_on(dst, dst_id) && lives_on(src, src_id),
              sim_copy(sim_linear(dst, src, size), SIM_D2D)))

CALL(xpu_stream_create, (void **stream), SIM_CONTEXT, sim_stream_create(stream, 0, 0))
CALL(xpu_stream_destroy, (void *stream), DESTROYS, sim_stream_destroy(stream))
CALL(xpu_wait, (void *stream), SIM_CONTEXT, sim_stream_synchronize(stream))
CALL(xpu_stream_wait_event, (void *stream, void *event), SIM_CONTEXT,
     sim_stream_wait(stream, event, 0))
CALL(xpu_event_create, (void **event), SIM_CONTEXT, sim_event_create(event, SIM_EVENT_WAITABLE))
CALL(xpu_event_destroy, (void *event), DESTROYS, sim_event_destroy(event))
CALL(xpu_event_record, (void *event, void *stream), SIM_CONTEXT, sim_event_record(event, stream))
CALL(xpu_event_wait, (void *event), SIM_CONTEXT, sim_event_synchronize(event))
CALL(xpu_event_query, (void *event), SIM_CONTEXT, sim_event_query(event))
/* clang-format on */
