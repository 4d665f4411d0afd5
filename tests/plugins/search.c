/* Where a vendor's library is looked for, and what is said about each place. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scenario.h"

#define METAX SIM_ROOT "/metax"

static bool is_loaded(const char *path) { return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL; }

/* Makes a root for `variable` with an empty lib64, and goes there. */
static void enter_new_root(const char *variable) {
    const char *root = new_folder();
    setenv(variable, root, 1);
    assert_int_equal(chdir(root), 0);
    assert_int_equal(mkdir("lib64", 0700), 0);
}

TEST(every_place_is_listed_with_its_reason) {
    enter_new_root("MUSA_ROOT");
    assert_int_equal(fclose(fopen("lib64/libmusart.so", "w")), 0);
    assert_int_equal(symlink(METAX "/lib/libmcruntime.so", "lib64/libmusart.so.5"), 0);
    infinirtDeviceTypeInfo_t info = type_info(INFINI_DEVICE_MOORE);
    assert_contains(info.search_log, "/lib64/libmusart.so: file too short");
    assert_contains(info.search_log, "/lib64/libmusart.so.5: it exports no function for");
    assert_contains(info.search_log, "/lib64: has no libmusart.so.4");
    assert_contains(info.search_log, "/lib: not found");
    assert_contains(info.search_log, "/no/such/root: not found");
    assert_contains(info.search_log, "MUSA_PATH: not set");
    assert_contains(info.search_log, "/usr/local/musa");
    assert_fails(infinirtSetDevice(INFINI_DEVICE_MOORE, 0), INFINI_STATUS_DEVICE_NOT_FOUND,
                 "file too short");
    assert_works(INFINI_DEVICE_CPU);
}

TEST(a_broken_file_does_not_hide_a_good_one) {
    enter_new_root("MACA_PATH");
    assert_int_equal(fclose(fopen("lib64/libmcruntime.so", "w")), 0);
    assert_works(INFINI_DEVICE_METAX);
}

TEST(lib64_is_searched) {
    enter_new_root("MACA_PATH");
    assert_int_equal(symlink(METAX "/lib/libmcruntime.so", "lib64/libmcruntime.so"), 0);
    assert_works(INFINI_DEVICE_METAX);
}

static void keep_message(infinirtLogLevel_t level UNUSED, const char *message, void *kept) {
    snprintf(kept, PATH_MAX, "%s", message);
}

TEST(a_misnamed_plugin_is_reported) {
    char message[PATH_MAX] = "";
    enter_new_root("INFINI_RT_ROOT");
    assert_int_equal(mkdir("lib64/infinirt", 0700), 0);
    assert_int_equal(fclose(fopen("lib64/infinirt/MyDevice.so", "w")), 0);
    assert_ok(infinirtSetLog(INFINIRT_LOG_WARNING, keep_message, message));
    assert_ok(infinirtGetDeviceTypes(NULL, 0, &(size_t){0}));
    assert_contains(message, "MyDevice.so is ignored");
}

TEST(metax_is_found) { assert_works(INFINI_DEVICE_METAX); }

TEST(the_working_directory_is_never_searched) {
    assert_int_equal(chdir(METAX "/lib"), 0);
    assert_contains(type_info(INFINI_DEVICE_METAX).search_log, ": ignored, because it is");
    assert_false(is_loaded(METAX "/lib/libmcruntime.so"));
}

TEST(the_programs_own_copy_comes_first) {
    const sim_control_t *sim = sim_control("metax_minimal");
    assert_works(INFINI_DEVICE_METAX);
    assert_true(sim->has_context(0));
    assert_false(is_loaded(METAX "/lib/libmcruntime.so"));
}

TEST(a_dependency_outside_the_loaders_path_is_found) {
    setenv("ASCEND_HOME_PATH", SIM_ROOT "/ascend_split/ascend-toolkit/latest", 1);
    assert_works(INFINI_DEVICE_ASCEND);
}

TEST(helpers_load_only_with_their_vendor) {
    assert_works(INFINI_DEVICE_METAX);
    assert_false(is_loaded("libhcToolsExt.so"));
    assert_works(INFINIRT_DEVICE_MARS);
    assert_true(is_loaded("libhcToolsExt.so"));
    assert_null(dlsym(RTLD_DEFAULT, "vendor_helper"));
}

TEST(metax_and_mars_never_stand_in_for_each_other) {
    assert_int_equal(type_info(INFINI_DEVICE_METAX).device_count, 0);
    assert_int_equal(type_info(INFINIRT_DEVICE_MARS).device_count, 0);
}

TEST(a_library_without_cards_says_so) {
    assert_fails(infinirtSetDevice(type_of_front(front), 0), INFINI_STATUS_DEVICE_NOT_FOUND,
                 "mcGetDeviceCount: mcErrorNoDevice");
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(every_place_is_listed_with_its_reason, NULL, NAMES("MUSA_HOME=/no/such/root")),
        SCENARIO(a_broken_file_does_not_hide_a_good_one, NULL, NAMES("MACA_ROOT=" METAX)),
        SCENARIO(lib64_is_searched),
        SCENARIO(a_misnamed_plugin_is_reported),
        SCENARIO(metax_is_found, NULL, NAMES("MACA_PATH= " METAX "// ")),
        SCENARIO(metax_is_found, NULL, NAMES("MACA_PATH=", "MACA_HOME=" METAX)),
        SCENARIO(metax_is_found, NULL, NAMES("LD_LIBRARY_PATH=:" METAX "/lib")),
        SCENARIO(the_working_directory_is_never_searched, NULL, NAMES("LD_LIBRARY_PATH=/none:")),
        SCENARIO(the_working_directory_is_never_searched, NULL, NAMES("LD_LIBRARY_PATH=../lib")),
        SCENARIO(the_working_directory_is_never_searched, NULL, NAMES("MACA_PATH=..")),
        SCENARIO(the_programs_own_copy_comes_first, "metax"),
        SCENARIO(a_dependency_outside_the_loaders_path_is_found),
        SCENARIO(helpers_load_only_with_their_vendor, "metax",
                 NAMES("HPCC_PATH=" SIM_ROOT "/mars")),
        SCENARIO(metax_and_mars_never_stand_in_for_each_other, NULL,
                 NAMES("MACA_PATH=" SIM_ROOT "/mars", "HPCC_PATH=" METAX)),
        SCENARIO(a_library_without_cards_says_so, "metax", NAMES("INFINIRT_SIM_QUIRKS=no_devices")),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
