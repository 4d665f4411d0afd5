/* Choosing and describing devices, and what the library says about itself. */
#include <ctype.h>
#include <stdio.h>

#include "../case.h"

static void expect_current(infiniDevice_t expected_type, int expected_id) {
    infiniDevice_t type = INFINI_DEVICE_TYPE_COUNT;
    int id = -1;
    OK(infinirtGetDevice(&type, NULL));
    OK(infinirtGetDevice(NULL, &id));
    EXPECT_EQ(type, expected_type);
    EXPECT_EQ(id, expected_id);
}

CASE(device, is_listed_and_found_by_name, 0) {
    OK(infinirtInit());
    OK(infinirtInit());
    size_t count = 0, listed = 0;
    OK(infinirtGetDeviceTypes(NULL, 0, &count));
    infiniDevice_t *types = new_pageable(count * sizeof *types);
    OK(infinirtGetDeviceTypes(types, count, &count));
    for (size_t i = 0; i < count; ++i) {
        EXPECT(i == 0 || types[i - 1] < types[i]);
        listed += types[i] == subject.type;
    }
    EXPECT_EQ(listed, 1);

    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    OK(infinirtGetDeviceTypeInfo(subject.type, &info));
    EXPECT(info.device_count > subject.id && !*info.reason);
    char name[300];
    snprintf(name, sizeof name, " %s ", info.name);
    name[1] = (char)toupper((unsigned char)name[1]);
    infiniDevice_t found = INFINI_DEVICE_TYPE_COUNT;
    OK(infinirtGetDeviceTypeByName(name, &found));
    EXPECT_EQ(found, subject.type);
    REFUSED_AS(DEVICE_TYPE_NOT_SUPPORTED, infinirtGetDeviceTypeByName("no such device", &found));
}

CASE(device, all_counts_fill_eleven_slots, 0) {
    int counts[12], count = 0;
    memset(counts, -1, sizeof counts);
    OK(infinirtGetAllDeviceCount(counts));
    for (int type = 0; type < 11; ++type) {
        OK(infinirtGetDeviceCount((infiniDevice_t)type, &count));
        EXPECT_EQ(counts[type], count);
    }
    EXPECT_EQ(counts[INFINI_DEVICE_CPU], 1);
    EXPECT_EQ(counts[11], -1);
}

CASE(device, failed_choice_changes_nothing, 0) {
    int count = 0;
    OK(infinirtGetDeviceCount(subject.type, &count));
    FAILS(infinirtSetDevice(subject.type, count), INFINI_STATUS_DEVICE_NOT_FOUND,
          "infinirtSetDevice");
    REFUSED_AS(DEVICE_NOT_FOUND, infinirtSetDevice(subject.type, -1));
    REFUSED_AS(DEVICE_NOT_FOUND, infinirtSetDevice(INFINI_DEVICE_CPU, 7));
    REFUSED_AS(DEVICE_TYPE_NOT_SUPPORTED, infinirtSetDevice((infiniDevice_t)63, 0));
    expect_current(subject.type, subject.id);
}

CASE(device, choice_can_be_exchanged_and_restored, 0) {
    infiniDevice_t type = INFINI_DEVICE_CPU;
    int id = 7;
    REFUSED_AS(DEVICE_NOT_FOUND, infinirtExchangeDevice(&type, &id));
    EXPECT(type == INFINI_DEVICE_CPU && id == 7);
    id = 0;
    OK(infinirtExchangeDevice(&type, &id));
    EXPECT(type == subject.type && id == subject.id);
    expect_current(INFINI_DEVICE_CPU, 0);
    OK(infinirtExchangeDevice(&type, &id));
    expect_current(subject.type, subject.id);

    /* A vendor that cannot tell which device it has current is taken to have the first. */
    type = subject.type;
    id = INFINIRT_VENDOR_CURRENT;
    OK(infinirtExchangeDevice(&type, &id));
    OK(infinirtGetDevice(&type, &id));
    EXPECT(type == subject.type && (id == subject.id || id == 0));
}

static void start_afresh(int index) {
    (void)index;
    expect_current(INFINI_DEVICE_CPU, 0);
    EXPECT(!strstr(infinirtGetLastErrorMessage(), "infinirtSetDevice"));
    OK(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    REFUSED_AS(NULL_POINTER, infinirtMalloc(NULL, 1));
}

CASE(device, choice_and_message_are_per_thread, 0) {
    REFUSED_AS(DEVICE_NOT_FOUND, infinirtSetDevice(subject.type, -1));
    on_threads(1, start_afresh);
    EXPECT(strstr(infinirtGetLastErrorMessage(), "infinirtSetDevice"));
    expect_current(subject.type, subject.id);
}

CASE(device, properties_are_consistent, 0) {
    const infinirtDeviceProperties_t *all = &subject.properties;
    EXPECT(*all->name && memchr(all->name, 0, sizeof all->name));
    EXPECT(all->greatest_priority <= all->least_priority);
    EXPECT(!has(INFINIRT_CAP_VIRTUAL_MEMORY) || all->map_granularity > 0);
    EXPECT(!has(INFINIRT_CAP_GRAPH_UPDATE) || has(INFINIRT_CAP_CAPTURE));

    infinirtDeviceProperties_t older = {.warp_size = 12345};
    older.struct_size = offsetof(infinirtDeviceProperties_t, warp_size);
    OK(infinirtGetDeviceProperties(subject.type, subject.id, &older));
    EXPECT_EQ(older.capabilities, all->capabilities);
    EXPECT_EQ(older.warp_size, 12345);
}

CASE(device, memory_figures_are_sane_or_absent, 0) {
    size_t free_bytes = 0, total_bytes = 0;
    infiniStatus_t status = infinirtGetMemInfo(subject.type, subject.id, &free_bytes, &total_bytes);
    bool known = status != INFINI_STATUS_NOT_IMPLEMENTED;
    if (known) {
        OK(status);
        EXPECT(free_bytes > 0 && free_bytes <= total_bytes);
    }
    infinirtDeviceResourceSnapshot_t snapshot;
    memset(&snapshot, 0x7f, sizeof snapshot);
    OK(infinirtGetDeviceResourceSnapshot(subject.type, subject.id, &snapshot));
    EXPECT(snapshot.device_type == subject.type && snapshot.device_id == subject.id);
    EXPECT_EQ((snapshot.valid_fields & INFINIRT_RESOURCE_FIELD_MEMORY_CAPACITY) != 0, known);
    EXPECT_EQ(snapshot.total_bytes, total_bytes);
    EXPECT_EQ(snapshot.used_bytes + snapshot.free_bytes, total_bytes);
    bool measured = snapshot.valid_fields & INFINIRT_RESOURCE_FIELD_COMPUTE_UTILIZATION;
    EXPECT(snapshot.compute_utilization >= 0 && snapshot.compute_utilization <= (measured ? 1 : 0));
}

CASE(device, synchronize_waits_for_every_stream, 0) {
    infinirtStream_t streams[] = {subject.stream, new_stream_with(0), NULL};
    char *source = new_buffer(1), *results = new_pinned(3 * BYTES);
    memset(results, 0, 3 * BYTES);
    for (int i = 0; i < 3; ++i) {
        delay(streams[i]);
        OK(infinirtMemcpyAsync(results + i * BYTES, source, BYTES, INFINIRT_MEMCPY_D2H,
                               streams[i]));
    }
    OK(infinirtDeviceSynchronize());
    for (int i = 0; i < 3; ++i) {
        EXPECT_HOST_PATTERN(results + i * BYTES, 1);
    }
}

CASE(device, null_results_are_refused, 0) {
    const infiniStatus_t null = INFINI_STATUS_NULL_POINTER;
    FAILS(infinirtGetAllDeviceCount(NULL), null, "infinirtGetAllDeviceCount");
    FAILS(infinirtGetDeviceCount(subject.type, NULL), null, "infinirtGetDeviceCount");
    FAILS(infinirtGetDevice(NULL, NULL), null, "infinirtGetDevice");
    FAILS(infinirtGetDeviceProperties(subject.type, subject.id, NULL), null, "Properties");
    FAILS(infinirtStreamCreate(NULL), null, "infinirtStreamCreate");
    FAILS(infinirtStreamQuery(subject.stream, NULL), null, "infinirtStreamQuery");
    FAILS(infinirtEventCreate(NULL), null, "infinirtEventCreate");
    FAILS(infinirtMalloc(NULL, 1), null, "infinirtMalloc");
    FAILS(infinirtMallocHost(NULL, 1), null, "infinirtMallocHost");
    FAILS(infinirtMallocAsync(NULL, 1, subject.stream), null, "infinirtMallocAsync");
    FAILS(infinirtMallocTemp(NULL, 1, subject.stream), null, "infinirtMallocTemp");
    FAILS(infinirtMemPoolGetStats(NULL), null, "infinirtMemPoolGetStats");
    FAILS(infinirtLaunchHostFunc(NULL, NULL, subject.stream), null, "infinirtLaunchHostFunc");
}

static void count_errors(infinirtLogLevel_t level, const char *message, void *errors) {
    if (level == INFINIRT_LOG_ERROR && strstr(message, "infinirtMalloc")) {
        count_call(errors);
    }
}

CASE(device, library_describes_itself, 0) {
    EXPECT(isdigit((unsigned char)*infinirtGetVersion()));
    EXPECT(!strcmp(infinirtGetStatusName(INFINI_STATUS_BAD_PARAM), "INFINI_STATUS_BAD_PARAM"));
    EXPECT(*infinirtGetStatusName((infiniStatus_t)12345));
    EXPECT(strstr(infinirtGetVariable(0)->name, "INFINI_RT_"));
    EXPECT(!infinirtGetVariable(SIZE_MAX));

    static atomic_int errors;
    OK(infinirtSetLog(INFINIRT_LOG_ERROR, count_errors, &errors));
    REFUSED_AS(NULL_POINTER, infinirtMalloc(NULL, 1));
    OK(infinirtSetLog(INFINIRT_LOG_OFF, count_errors, &errors));
    REFUSED_AS(NULL_POINTER, infinirtMalloc(NULL, 1));
    EXPECT_EQ(errors, 1);
}
