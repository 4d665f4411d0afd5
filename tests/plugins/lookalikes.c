/* A card appears once, under its own type. */
#include <sys/stat.h>
#include <unistd.h>

#include "scenario.h"

#define PATH(front, folder) "LD_LIBRARY_PATH=" SIM_ROOT "/" front "/" folder
#define ROOT(variable, front) variable "=" SIM_ROOT "/" front

/* A real card of the machine is no failure. */
static bool has_simulated_card(infiniDevice_t type) {
    infinirtDeviceProperties_t card = {.struct_size = sizeof card};
    return infinirtGetDeviceProperties(type, 0, &card) == INFINI_STATUS_SUCCESS &&
           strstr(card.name, "Simulated");
}

/* For a front named <type>_by_<owner>. */
TEST(an_imitation_is_refused_and_its_owner_named) {
    char reason[64];
    snprintf(reason, sizeof reason, "it belongs to %s", strrchr(front, '_') + 1);
    assert_contains(type_info(type_of_front(front)).search_log, reason);
    assert_false(has_simulated_card(type_of_front(front)));
}

TEST(only_the_owner_has_the_card) {
    for (const vendor *v = vendors; v->name; ++v) {
        infiniDevice_t type = type_of_front(v->name);
        assert_int_equal(has_simulated_card(type), type == type_of_front(front));
    }
}

TEST(an_unmarked_runtime_is_not_even_loaded) {
    for (const vendor *v = vendors; v->name; ++v) {
        assert_false(has_simulated_card(type_of_front(v->name)));
    }
    assert_contains(type_info(INFINI_DEVICE_ALI).search_log, "if it is, set PPU_SDK");
    assert_null(
        dlopen(SIM_ROOT "/ali_minimal/CUDA_SDK/lib64/libcudart.so", RTLD_NOW | RTLD_NOLOAD));
}

TEST(a_cards_name_gives_it_away) {
    assert_fails(infinirtSetDevice(type_of_front(front), 0), INFINI_STATUS_DEVICE_NOT_FOUND,
                 "going by its name");
}

TEST(a_cards_pci_vendor_gives_it_away) {
    const char *devices = new_folder();
    assert_int_equal(chdir(devices), 0);
    assert_int_equal(mkdir("0000:3b:00.0", 0700), 0);
    FILE *file = fopen("0000:3b:00.0/vendor", "w");
    assert_non_null(file);
    fputs("0x1e3e\n", file);
    assert_int_equal(fclose(file), 0);
    assert_ptr_equal(vendor_of_pci_device(devices, "0000:3B:00.0"), vendor_named("iluvatar"));
    assert_null(vendor_of_pci_device(devices, "0000:3C:00.0"));
    assert_null(vendor_of_pci_device(devices, ""));
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
#define REFUSED(front, ...)                                                                        \
    SCENARIO(an_imitation_is_refused_and_its_owner_named, front, NAMES(__VA_ARGS__))
#define OWNED(front, ...) SCENARIO(only_the_owner_has_the_card, front, NAMES(__VA_ARGS__))
        SCENARIO(an_imitation_is_refused_and_its_owner_named, "amd_by_hygon"),
        OWNED("hygon", PATH("hygon", "hip/lib")),
        OWNED("hygon", PATH("hygon", "hip/lib"), "DTK_ROOT="),
        OWNED("hygon_cuda", PATH("hygon_cuda", "cuda/cuda/lib64")),
        OWNED("metax", PATH("metax", "tools/cu-bridge/lib")),
        OWNED("iluvatar", PATH("iluvatar", "lib64")),
        OWNED("iluvatar", PATH("iluvatar", "lib64"), "COREX_HOME="),
        OWNED("ali", PATH("ali", "CUDA_SDK/lib64")),
        OWNED("qy", PATH("qy", "sdk/lib")),
        SCENARIO(an_unmarked_runtime_is_not_even_loaded, NULL,
                 NAMES(PATH("ali_minimal", "CUDA_SDK/lib64"))),
        SCENARIO(a_cards_name_gives_it_away, "iluvatar", NAMES("INFINIRT_SIM_NAME=NVIDIA H100")),
        SCENARIO(a_cards_pci_vendor_gives_it_away),
#ifdef HAS_SIMULATED_NVIDIA
        REFUSED("nvidia_by_iluvatar", PATH("nvidia_by_iluvatar", "lib64")),
        REFUSED("nvidia_by_metax", PATH("nvidia_by_metax", "tools/cu-bridge/lib")),
        REFUSED("nvidia_by_mars", PATH("nvidia_by_mars", "tools/cu-bridge/lib")),
        REFUSED("nvidia_by_kunlun", PATH("nvidia_by_kunlun", "so")),
        REFUSED("nvidia_by_hygon", PATH("nvidia_by_hygon", "cuda/cuda/lib64"),
                ROOT("DTK_ROOT", "nvidia_by_hygon")),
        REFUSED("nvidia_by_ali", PATH("nvidia_by_ali", "CUDA_SDK/lib64"),
                ROOT("PPU_SDK", "nvidia_by_ali")),
        /* The real driver is found behind an imitation. */
        OWNED("nvidia", PATH("nvidia_by_iluvatar", "lib64") ":" SIM_ROOT "/nvidia/lib"),
        SCENARIO(a_cards_name_gives_it_away, "nvidia",
                 NAMES(PATH("nvidia", "lib"), "INFINIRT_SIM_NAME=PPU-ZW810E")),
#endif
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
