/* Counting and describing devices, without creating a context. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "device.h"

static bool is_printable_name(const char *text, size_t size) {
    size_t length = 0;
    while (length < size && isprint((unsigned char)text[length])) {
        ++length;
    }
    return length > 0 && length < size && text[length] == '\0';
}

static void read_name(int index, infinirtDeviceProperties_t *properties) {
    /* The struct changes with every vendor and release, but always starts with the name. */
    _Alignas(16) char answer[MAX_PROPERTIES_BYTES] = "";
    size_t size = sizeof properties->name;
    bool given = api.DeviceGetName
                     ? succeeds(api.DeviceGetName(answer, (int)size, index))
                     : api.GetDeviceProperties && succeeds(api.GetDeviceProperties(answer, index));
    snprintf(properties->name, size, "%.255s",
             given && is_printable_name(answer, size) ? answer : facts.plain_name);
}

infiniStatus_t adapter_device_count(int *count) {
    TRY(CALL(GetDeviceCount, count));
    if (*count <= 0) {
        return PLUGIN_OK;
    }
    infinirtDeviceProperties_t first;
    read_name(0, &first);
    char address[32] = "";
    if (api.DeviceGetPCIBusId && !succeeds(api.DeviceGetPCIBusId(address, sizeof address, 0))) {
        address[0] = '\0';
    }
    return vendor_check_card(facts.vendor, first.name, address);
}

int adapter_attribute(int index, int id_plus_one) {
    int value = 0;
    bool given = id_plus_one && api.DeviceGetAttribute &&
                 succeeds(api.DeviceGetAttribute(&value, id_plus_one - 1, index));
    return given && value > 0 ? value : 0;
}

static void read_attributes(int index, infinirtDeviceProperties_t *properties) {
    const attribute_ids *ids = &facts.attributes;
    int warp = adapter_attribute(index, ids->warp_size),
        threads = adapter_attribute(index, ids->max_threads);
    /* Ids are renumbered between vendors and releases, and then give nonsense here. */
    if (ids->warp_size && ((warp != 32 && warp != 64 && warp != 128) || threads % warp != 0)) {
        return;
    }
    properties->warp_size = warp;
    properties->max_threads_per_block = threads;
    properties->processor_count = adapter_attribute(index, ids->processors);
    properties->max_shared_bytes = adapter_attribute(index, ids->max_shared_bytes);
    properties->architecture_major = adapter_attribute(index, ids->major);
    properties->architecture_minor = adapter_attribute(index, ids->minor);
}

infiniStatus_t adapter_describe(int index, infinirtDeviceProperties_t *properties) {
    read_name(index, properties);
    read_attributes(index, properties);
    if (api.DeviceTotalMem && !succeeds(api.DeviceTotalMem(&properties->total_bytes, index))) {
        properties->total_bytes = 0;
    }
    /* The core drops those whose slots are NULL. */
    properties->capabilities =
        INFINIRT_CAP_CAPTURE | INFINIRT_CAP_GRAPH_UPDATE | INFINIRT_CAP_GRAPH_PATCH |
        INFINIRT_CAP_HOST_FUNC | INFINIRT_CAP_MODULES | INFINIRT_CAP_EVENT_TIMING |
        INFINIRT_CAP_QUERY | INFINIRT_CAP_HOST_REGISTER | INFINIRT_CAP_SHARED_MEMORY;
    if (api.StreamCreateWithFlags || !facts.default_stream_is_ordered) {
        properties->capabilities |= INFINIRT_CAP_NON_BLOCKING;
    }
    if (api.StreamCreateWithPriority && api.DeviceGetStreamPriorityRange) {
        properties->capabilities |= INFINIRT_CAP_STREAM_PRIORITY;
    }
    if (facts.describe) {
        facts.describe(index, properties);
    }
    return PLUGIN_OK;
}
