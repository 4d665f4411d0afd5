#include "vendors.h"

#include <string.h>

#define CUDART_FILES "libcudart.so", "libcudart.so.12", "libcudart.so.11.0", "libcudart.so.10.2"
#define HYGON_CUDA_FOLDERS                                                                         \
    "cuda/cuda/lib64", "cuda/cuda-12/lib64", "cuda/cuda-11/lib64", "cuda/lib64",                   \
        "cuda/targets/x86_64-linux/lib", "targets/x86_64-linux/lib"
#define ALI_CUDA_FOLDERS "CUDA_SDK/lib64", "CUDA_SDK/lib", "targets/x86_64-linux/lib"

const vendor vendors[] = {
    {
        .name = "nvidia",
        .search = {.files = NAMES("libcuda.so.1")},
        .card_names = NAMES("NVIDIA", "Tesla", "Quadro", "GeForce"),
        .pci_vendor = 0x10de,
    },
    {
        .name = "cambricon",
        .search = {.files = NAMES("libcnrt.so"),
                   .variables = NAMES("NEUWARE_HOME"),
                   .default_roots = NAMES("/usr/local/neuware")},
        .pci_vendor = 0xcabc,
    },
    {
        .name = "ascend",
        .search = {.files = NAMES("libacl_rt.so", "libascendcl.so"),
                   .variables = NAMES("ASCEND_HOME_PATH", "ASCEND_HOME", "ASCEND_TOOLKIT_HOME"),
                   .default_roots = NAMES("/usr/local/Ascend/ascend-toolkit/latest"),
                   .dependency_folders = NAMES("../../../driver/lib64/driver",
                                               "/usr/local/Ascend/driver/lib64/driver",
                                               "/usr/local/Ascend/driver/lib64/common")},
        .pci_vendor = 0x19e5,
    },
    {
        .name = "metax",
        .search = {.files = NAMES("libmcruntime.so"),
                   .variables = NAMES("MACA_PATH", "MACA_HOME", "MACA_ROOT"),
                   .default_roots = NAMES("/opt/maca")},
        .own_files = NAMES("libsymbol_cu", "libmcruntime"),
        .own_symbols = NAMES("mcGetDeviceCount"),
        .imitation_folders = NAMES("tools/cu-bridge/lib"),
        .card_names = NAMES("MetaX"),
        .pci_vendor = 0x9999,
    },
    {
        .name = "moore",
        .search = {.files = NAMES("libmusart.so", "libmusart.so.5", "libmusart.so.4"),
                   .variables = NAMES("MUSA_ROOT", "MUSA_HOME", "MUSA_PATH"),
                   .default_roots = NAMES("/usr/local/musa")},
        .pci_vendor = 0x1ed5,
    },
    {
        .name = "iluvatar",
        .search = {.files = NAMES(CUDART_FILES),
                   .variables = NAMES("COREX_HOME"),
                   .default_roots = NAMES("/usr/local/corex"),
                   .helpers = NAMES("libcuda.so.1")},
        .own_symbols = NAMES("ixdrvInit"),
        .imitation_folders = NAMES("lib64"),
        .card_names = NAMES("Iluvatar"),
        .pci_vendor = 0x1e3e,
    },
    {
        .name = "kunlun",
        .search = {.files = NAMES("libxpurt.so", "libxpurt.so.2"),
                   .variables = NAMES("KUNLUN_HOME", "XRE_PATH"),
                   .default_roots = NAMES("/usr/local/xpu"),
                   .folders = NAMES("xre/so", "so")},
        .own_files = NAMES("libxpucuda"),
        .own_symbols = NAMES("xpu_device_count"),
        .imitation_folders = NAMES("xre/so", "so"),
    },
    {
        .name = "hygon",
        /* A program that has loaded the CUDA shim casts our streams for it, so it comes first. */
        .search = {.files = NAMES(CUDART_FILES, "libgalaxyhip.so.5", "libgalaxyhip.so"),
                   .variables = NAMES("DTK_ROOT", "HYGON_CUDA_HOME"),
                   .default_roots = NAMES("/opt/dtk"),
                   .folders = NAMES("hip/lib", "lib", HYGON_CUDA_FOLDERS)},
        .own_files = NAMES("libgalaxyhip"),
        .imitation_folders = NAMES("hip/lib", HYGON_CUDA_FOLDERS),
        .card_names = NAMES("Hygon"),
        .pci_vendor = 0x1d94,
    },
    {
        .name = "qy",
        .search = {.files = NAMES("libcurt.so"),
                   .variables = NAMES("QY_ROOT", "QY_HOME", "QY_PATH"),
                   .default_roots = NAMES("/usr/local/denglin", "/usr/local/dlgpu"),
                   .folders = NAMES("sdk/lib")},
        .own_files = NAMES("libcurt"),
        .imitation_folders = NAMES("sdk/lib"),
    },
    {
        .name = "ali",
        .search = {.files = NAMES(CUDART_FILES, "libhggcrt1.so"),
                   .variables =
                       NAMES("PPU_SDK", "PPU_SDK_ROOT", "THEAD_CUDA_ROOT", "PPU_CUDA_ROOT"),
                   .default_roots = NAMES("/usr/local/PPU_SDK"),
                   .folders = NAMES(ALI_CUDA_FOLDERS),
                   .dependency_folders = NAMES("../../lib")},
        .own_files = NAMES("libhggc"),
        .own_symbols = NAMES("hgInit", "hggcGetDeviceCount"),
        .imitation_folders = NAMES(ALI_CUDA_FOLDERS),
        .card_names = NAMES("PPU"),
        .pci_vendor = 0x1ded,
    },
    {
        .name = "mars",
        .search = {.files = NAMES("libhcruntime.so"),
                   .variables = NAMES("HPCC_PATH", "HPCC_HOME"),
                   .default_roots = NAMES("/opt/hpcc"),
                   .helpers = NAMES("libhcToolsExt.so", "libruntime_cu.so", "libhccompiler.so")},
        .own_files = NAMES("libruntime_cu", "libhcruntime"),
        .own_symbols = NAMES("hcGetDeviceCount"),
        .imitation_folders = NAMES("tools/cu-bridge/lib"),
    },
    {
        .name = "amd",
        .search = {.files = NAMES("libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                  "libamdhip64.so.5"),
                   .variables = NAMES("ROCM_PATH", "ROCM_HOME"),
                   .default_roots = NAMES("/opt/rocm")},
        .card_names = NAMES("AMD ", "Radeon"),
        .pci_vendor = 0x1002,
    },
    {0},
};

const vendor *vendor_named(const char *name) {
    for (const vendor *v = vendors; v->name; ++v) {
        if (strcmp(v->name, name) == 0) {
            return v;
        }
    }
    return NULL;
}
