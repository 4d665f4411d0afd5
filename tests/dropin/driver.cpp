// The calls that a Triton launcher makes, on the simulated driver, and images that NVIDIA's own
// compiler made.
#include <fstream>
#include <sstream>

#include "simulator/control.h"
#include "support/testing.h"

using namespace infini::rt;
using Gpu = runtime::Runtime<Device::Type::kNvidia>;
using Driver = driver::Driver<Device::Type::kNvidia>;

static const char kPtx[] = ".extern .shared .b8 dynamic[];\n.entry axpb_u32() { ld.shared.u32 }";

static int attribute(Gpu::DeviceAttr which) {
    int value = -1;
    assert_ok(Gpu::DeviceGetAttribute(&value, which, 1));
    return value;
}

TEST(attributes_are_the_devices_properties) {
    infinirtDeviceProperties_t has = {};
    has.struct_size = sizeof has;
    assert_ok(infinirtGetDeviceProperties(INFINI_DEVICE_NVIDIA, 1, &has));
    assert_int_equal(attribute(Gpu::kDevAttrComputeCapabilityMajor), has.architecture_major);
    assert_int_equal(attribute(Gpu::kDevAttrComputeCapabilityMinor), has.architecture_minor);
    assert_int_equal(attribute(Gpu::kDevAttrWarpSize), 32);
    assert_int_equal(attribute(Gpu::kDevAttrMaxThreadsPerBlock), 1024);
    assert_int_equal(attribute(Gpu::kDevAttrMultiProcessorCount), has.processor_count);
    assert_int_equal(attribute(Gpu::kDevAttrMaxSharedMemoryPerBlockOptin), has.max_shared_bytes);
    int value = 0;
    assert_fails(Gpu::DeviceGetAttribute(&value, Gpu::kDevAttrWarpSize, 9),
                 INFINI_STATUS_DEVICE_NOT_FOUND, "nvidia:9");
    assert_fails(Gpu::DeviceGetAttribute(nullptr, Gpu::kDevAttrWarpSize, 0),
                 INFINI_STATUS_NULL_POINTER, "NULL");
}

TEST(a_kernel_runs_with_much_shared_memory_and_can_be_recorded) {
    Driver::Module module;
    Driver::Function function, again;
    Gpu::Stream stream;
    infinirtRecording_t recording;
    void *data;
    std::uint32_t value = 5, a = 3, b = 1, count = 1;
    int fixed = -1;
    set_runtime_device_type(Device::Type::kCpu);
    assert_ok(Gpu::SetDevice(1));
    assert_ok(Gpu::StreamCreate(&stream));
    assert_ok(Gpu::Malloc(&data, 4));
    assert_ok(Gpu::Memcpy(data, &value, 4, Gpu::kMemcpyHostToDevice));
    const size_t plugins_own = sim_control("nvidia")->live().modules;
    assert_ok(Driver::ModuleLoadData(&module, kPtx));
    assert_ok(Driver::ModuleGetFunction(&function, module, "axpb_u32"));
    assert_ok(Driver::ModuleGetFunction(&again, module, "axpb_u32"));
    assert_ptr_equal(again, function);
    assert_ok(Driver::FuncGetAttribute(&fixed, Driver::kFuncAttributeSharedSizeBytes, function));
    assert_int_equal(fixed, 0);
    const int most = attribute(Gpu::kDevAttrMaxSharedMemoryPerBlockOptin);
    assert_ok(Driver::FuncSetCacheConfig(function, Driver::kFuncCachePreferShared));
    assert_ok(
        Driver::FuncSetAttribute(function, Driver::kFuncAttributeMaxDynamicSharedSizeBytes, most));

    void *params[] = {&data, &data, &a, &b, &count};
    const auto launch = [&](unsigned grid_y, int shared, Gpu::Stream on) {
        return Driver::LaunchKernel(function, 1, grid_y, 1, 32, 1, 1, shared, on, params, nullptr);
    };
    assert_ok(launch(1, most, nullptr));
    assert_fails(launch(1, most + 1, stream), INFINI_STATUS_BAD_PARAM, "shared memory");
    assert_fails(launch(0, 0, stream), INFINI_STATUS_BAD_PARAM, "a dimension is 0");
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(launch(1, 0, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    a = 0;
    assert_ok(Driver::ModuleUnload(module));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(Gpu::StreamSynchronize(stream));
    assert_ok(Gpu::Memcpy(&value, data, 4, Gpu::kMemcpyDeviceToHost));
    assert_int_equal(value, (5 * 3 + 1) * 3 + 1);

    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(Gpu::Free(data));
    assert_ok(Gpu::StreamDestroy(stream));
    assert_ok(Gpu::DeviceSynchronize());
    assert_int_equal(sim_control("nvidia")->live().modules, plugins_own);
}

TEST(what_cannot_be_done_is_refused) {
    Driver::Module module;
    Driver::Function function;
    int bytes;
    assert_int_not_equal(Driver::ModuleLoadData(&module, "no kernel"), Driver::kSuccess);
    assert_null(module);
    assert_ok(Driver::ModuleLoadData(&module, ".entry empty() { .shared .b8 fixed[64]; }"));
    assert_int_not_equal(Driver::ModuleGetFunction(&function, module, "absent"), Driver::kSuccess);
    assert_ok(Driver::ModuleGetFunction(&function, module, "empty"));
    assert_fails(Driver::FuncGetAttribute(&bytes, Driver::kFuncAttributeSharedSizeBytes, function),
                 INFINI_STATUS_NOT_IMPLEMENTED, "cubin");
    assert_ok(Driver::ModuleUnload(module));
}

TEST(real_images_are_read_to_their_end) {
#ifdef IMAGES
    for (const std::string name : {"sm_80.cubin", "sm_90.cubin", "sm_90.fatbin"}) {
        std::ostringstream file;
        file << std::ifstream(IMAGES "/" + name).rdbuf();
        const std::string bytes = file.str();
        const detail::CudaImage image(bytes.data());
        const bool is_cubin = name.find("cubin") != std::string::npos;
        assert_true(bytes.size() > 1000);
        assert_int_equal(image.Size(), bytes.size());
        assert_int_equal(image.StaticSharedBytes("dynamic_only").value_or(-1), is_cubin ? 0 : -1);
        assert_int_equal(image.StaticSharedBytes("with_400").value_or(-1), is_cubin ? 400 : -1);
    }
#else
    skip();
#endif
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(attributes_are_the_devices_properties),
        cmocka_unit_test(a_kernel_runs_with_much_shared_memory_and_can_be_recorded),
        cmocka_unit_test(what_cannot_be_done_is_refused),
        cmocka_unit_test(real_images_are_read_to_their_end),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
