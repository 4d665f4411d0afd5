/* The plugin's table, called without the core. */
#ifndef TESTS_NVIDIA_TABLE_H
#define TESTS_NVIDIA_TABLE_H

#include "plugins/scenario.h"

#include "driver.h"

static const infinirtPlugin_t *plugin;
static void *device, *stream;
static CUfunction axpb_kernel;

#define TRY_SLOT(name, ...) plugin->name(device, __VA_ARGS__)
#define SLOT(name, ...) assert_int_equal(TRY_SLOT(name, __VA_ARGS__), INFINI_STATUS_SUCCESS)

/* Opens the device again, and gives its capabilities. */
static inline uint64_t open_again(int index, void **opened) {
    infinirtDeviceProperties_t properties = {0};
    plugin = open_plugin("nvidia");
    assert_ok(plugin->describe(index, &properties));
    assert_ok(plugin->open(index, &properties, opened));
    return properties.capabilities;
}

static inline int start_table(void **state) {
    start_afresh(state);
    open_again(0, &device);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    axpb_kernel = new_function("axpb_u32");
    sim->reset();
    return 0;
}
#define TABLE_TEST(name) cmocka_unit_test_setup(name, start_table)

static inline void begin_capture(void) {
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
}

static inline void *end_capture(void) {
    void *graph = NULL;
    SLOT(capture_end, stream, &graph);
    return graph;
}

static inline uint32_t settled_word(CUdeviceptr word) {
    assert_cu(cuCtxSynchronize());
    return read_word(word);
}

#endif
