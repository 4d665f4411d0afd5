/* Plugins are built apart from the library, so nothing that crosses between them may ever move. A
 * new slot goes at the end of its table, and at the end of its list here. */
#include <infini/rt/plugin.h>

#include "support/testing.h"

#define assert_offset(type, field, offset) assert_int_equal(offsetof(type, field), offset)
#define assert_slot(field, offset) assert_offset(infinirtPlugin_t, field, offset)

TEST(host_table_is_frozen) {
    assert_int_equal(INFINIRT_PLUGIN_ABI, 1);
    assert_offset(infinirtHost_t, struct_size, 0);
    assert_offset(infinirtHost_t, abi, 8);
    assert_offset(infinirtHost_t, fail, 16);
    assert_offset(infinirtHost_t, note, 24);
    assert_int_equal(sizeof(infinirtHost_t), 32);
}

TEST(plugin_table_is_frozen) {
    assert_slot(struct_size, 0);
    assert_slot(abi, 8);
    assert_slot(device_count, 16);
    assert_slot(describe, 24);
    assert_slot(open, 32);
    assert_slot(enter, 40);
    assert_slot(leave, 48);
    assert_slot(synchronize, 56);
    assert_slot(memory_info, 64);
    assert_slot(utilization, 72);
    assert_slot(stream_create, 80);
    assert_slot(stream_synchronize, 88);
    assert_slot(stream_query, 96);
    assert_slot(stream_wait_event, 104);
    assert_slot(launch_host_func, 112);
    assert_slot(event_create, 120);
    assert_slot(event_destroy, 128);
    assert_slot(event_record, 136);
    assert_slot(event_synchronize, 144);
    assert_slot(event_query, 152);
    assert_slot(event_elapsed, 160);
    assert_slot(allocate, 168);
    assert_slot(free, 176);
    assert_slot(host_allocate, 184);
    assert_slot(host_free, 192);
    assert_slot(host_register, 200);
    assert_slot(host_unregister, 208);
    assert_slot(pointer_attributes, 216);
    assert_slot(address_reserve, 224);
    assert_slot(address_free, 232);
    assert_slot(map, 240);
    assert_slot(unmap, 248);
    assert_slot(copy, 256);
    assert_slot(copy_async, 264);
    assert_slot(copy_2d_async, 272);
    assert_slot(copy_list_async, 280);
    assert_slot(copy_peer_async, 288);
    assert_slot(fill_async, 296);
    assert_slot(module_load, 304);
    assert_slot(module_unload, 312);
    assert_slot(module_get_kernel, 320);
    assert_slot(launch_kernel, 328);
    assert_slot(capture_begin, 336);
    assert_slot(capture_end, 344);
    assert_slot(graph_destroy, 352);
    assert_slot(graph_instantiate, 360);
    assert_slot(exec_launch, 368);
    assert_slot(exec_destroy, 376);
    assert_slot(capture_status, 384);
    assert_slot(capture_attach, 392);
    assert_slot(graph_copies_pageable, 400);
    assert_slot(exec_update, 408);
    assert_slot(current_device, 416);
    assert_offset(infinirtPlugin_t, rules, 424);
    assert_offset(infinirtPlugin_t, block_padding, 432);
    assert_offset(infinirtPlugin_t, most_executables, 440);
    assert_offset(infinirtPlugin_t, drain, 448);
    assert_offset(infinirtPlugin_t, stream_device, 456);
    assert_offset(infinirtPlugin_t, capture_id, 464);
    assert_offset(infinirtPlugin_t, pack_parameters, 472);
    assert_offset(infinirtPlugin_t, exec_upload, 480);
    assert_offset(infinirtPlugin_t, part_begin, 488);
    assert_offset(infinirtPlugin_t, part_end, 496);
    assert_offset(infinirtPlugin_t, part_destroy, 504);
    assert_offset(infinirtPlugin_t, patch_begin, 512);
    assert_offset(infinirtPlugin_t, patch_end, 520);
    assert_offset(infinirtPlugin_t, loop_create, 528);
    assert_offset(infinirtPlugin_t, loop_launch, 536);
    assert_offset(infinirtPlugin_t, loop_destroy, 544);
    assert_offset(infinirtPlugin_t, task_group_begin, 552);
    assert_offset(infinirtPlugin_t, task_group_end, 560);
    assert_offset(infinirtPlugin_t, task_update_begin, 568);
    assert_offset(infinirtPlugin_t, task_update_end, 576);
    assert_offset(infinirtPlugin_t, map_pieces, 584);
    assert_offset(infinirtPlugin_t, reaches_pinned, 592);
    assert_offset(infinirtPlugin_t, stream_id, 600);
    assert_offset(infinirtPlugin_t, shared_export, 608);
    assert_offset(infinirtPlugin_t, shared_open, 616);
    assert_offset(infinirtPlugin_t, shared_close, 624);
    assert_offset(infinirtPlugin_t, device_identity, 632);
    assert_int_equal(sizeof(infinirtPlugin_t), 640);
}

TEST(structs_that_slots_take_are_frozen) {
    assert_offset(infinirtDeviceProperties_t, name, 8);
    assert_offset(infinirtDeviceProperties_t, capabilities, 264);
    assert_offset(infinirtDeviceProperties_t, total_bytes, 272);
    assert_offset(infinirtDeviceProperties_t, map_granularity, 280);
    assert_offset(infinirtDeviceProperties_t, processor_count, 288);
    assert_offset(infinirtDeviceProperties_t, warp_size, 292);
    assert_offset(infinirtDeviceProperties_t, max_threads_per_block, 296);
    assert_offset(infinirtDeviceProperties_t, max_shared_bytes, 300);
    assert_offset(infinirtDeviceProperties_t, architecture_major, 304);
    assert_offset(infinirtDeviceProperties_t, architecture_minor, 308);
    assert_offset(infinirtDeviceProperties_t, least_priority, 312);
    assert_offset(infinirtDeviceProperties_t, greatest_priority, 316);
    assert_offset(infinirtPointerAttributes_t, space, 8);
    assert_offset(infinirtPointerAttributes_t, device_type, 12);
    assert_offset(infinirtPointerAttributes_t, device_id, 16);
    assert_offset(infinirtPointerAttributes_t, base, 24);
    assert_offset(infinirtPointerAttributes_t, size, 32);
    assert_offset(infinirtLaunchConfig_t, block, 12);
    assert_offset(infinirtLaunchConfig_t, shared_bytes, 24);
    assert_offset(infinirtLaunchConfig_t, flags, 28);
    assert_offset(infinirtCopy_t, src, 8);
    assert_offset(infinirtCopy_t, size, 16);
    assert_int_equal(sizeof(infinirtCopy_t), 24);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_table_is_frozen),
        cmocka_unit_test(plugin_table_is_frozen),
        cmocka_unit_test(structs_that_slots_take_are_frozen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
