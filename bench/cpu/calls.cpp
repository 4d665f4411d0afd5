// The time of each public call on the CPU, in C and through the C++ layer. Calls that make
// something are timed with the call that ends it.
#include <initializer_list>

#include "contenders.h"
#include "trivial.h"

namespace {

namespace rt = infini::rt::runtime;

void check(bool failed) {
    if (failed) {
        bench_fail("%s", infinirtGetLastErrorMessage());
    }
}

template <typename Call>
bench_side side_of(const char *name, Call &call) {
    const auto run = [](void *state, size_t repetitions) {
        Call local = *static_cast<Call *>(state);
        for (size_t i = 0; i < repetitions; i++) {
            check(local());
        }
    };
    return {name, run, &call, nullptr};
}

void measure(const char *name, double max_ratio, std::initializer_list<bench_side> sides) {
    bench_row row = {};
    row.name = name;
    row.max_ratio = max_ratio;
    row.no_pause = true;
    bench_compare(&row, sides.begin(), sides.size());
}

template <typename Call>
void time_call(const char *name, Call call) {
    measure(name, 0, {side_of("infinirt", call)});
}

template <typename C, typename Cxx>
void time_both(const char *name, C c, Cxx cxx) {
    time_call(name, c);
    measure(bench_name("%s, in C++", name), 0,
            {side_of("infinirt", cxx), side_of("the C call", c)});
}

#define CALL(...) [&] { return __VA_ARGS__; }

void device_calls() {
    infiniDevice_t type, types[32];
    int id, counts[INFINI_DEVICE_TYPE_COUNT];
    size_t free_bytes, total_bytes;
    auto get_device = CALL(infinirtGetDevice(&type, &id));
    auto trivial = CALL(bench_trivial_call(counts, &id));
    measure("GetDevice, beside a trivial call", 2,
            {side_of("infinirt", get_device), side_of("trivial call", trivial)});
    time_both("GetDevice", get_device, CALL(rt::GetDevice(&id)));
    time_both("SetDevice", CALL(infinirtSetDevice(INFINI_DEVICE_CPU, 0)), CALL(rt::SetDevice(0)));
    time_both("GetDeviceCount", CALL(infinirtGetDeviceCount(INFINI_DEVICE_CPU, &id)),
              CALL(rt::GetDeviceCount(&id)));
    time_both("DeviceSynchronize", CALL(infinirtDeviceSynchronize()),
              CALL(rt::DeviceSynchronize()));
    time_both("GetMemInfo",
              CALL(infinirtGetMemInfo(INFINI_DEVICE_CPU, 0, &free_bytes, &total_bytes)),
              CALL(rt::MemGetInfo(&free_bytes, &total_bytes)));
    time_call("Init", CALL(infinirtInit()));
    time_call("GetAllDeviceCount", CALL(infinirtGetAllDeviceCount(counts)));
    time_call("GetDeviceTypes", CALL(infinirtGetDeviceTypes(types, 32, &total_bytes)));
    time_call("GetDeviceTypeByName", CALL(infinirtGetDeviceTypeByName("cpu", &type)));
    infinirtDeviceTypeInfo_t info = {};
    info.struct_size = sizeof info;
    time_call("GetDeviceTypeInfo", CALL(infinirtGetDeviceTypeInfo(INFINI_DEVICE_CPU, &info)));
    infinirtDeviceProperties_t properties = {};
    properties.struct_size = sizeof properties;
    time_call("GetDeviceProperties",
              CALL(infinirtGetDeviceProperties(INFINI_DEVICE_CPU, 0, &properties)));
    infinirtDeviceResourceSnapshot_t snapshot;
    time_call("GetDeviceResourceSnapshot",
              CALL(infinirtGetDeviceResourceSnapshot(INFINI_DEVICE_CPU, 0, &snapshot)));
}

void stream_calls() {
    infinirtStream_t made, stream = bench_make_stream(true), other = bench_make_stream(true);
    infinirtEventStatus_t state;
    infinirtCaptureStatus_t capture;
    int number;
    time_both("StreamCreate, StreamDestroy",
              CALL(infinirtStreamCreate(&made) || infinirtStreamDestroy(made)),
              CALL(rt::StreamCreate(&made) || rt::StreamDestroy(made)));
    time_call("StreamCreateWithFlags (non-blocking), StreamDestroy",
              CALL(infinirtStreamCreateWithFlags(&made, INFINIRT_STREAM_NON_BLOCKING) ||
                   infinirtStreamDestroy(made)));
    time_both("StreamSynchronize", CALL(infinirtStreamSynchronize(stream)),
              CALL(rt::StreamSynchronize(stream)));
    time_call("StreamQuery", CALL(infinirtStreamQuery(stream, &state)));
    time_call("StreamGetPriority", CALL(infinirtStreamGetPriority(stream, &number)));
    time_call("StreamGetDevice", CALL(infinirtStreamGetDevice(stream, nullptr, &number)));
    time_call("StreamGetCaptureStatus", CALL(infinirtStreamGetCaptureStatus(stream, &capture)));

    infinirtEvent_t event, untimed;
    time_both("EventCreate, EventDestroy",
              CALL(infinirtEventCreate(&event) || infinirtEventDestroy(event)),
              CALL(rt::EventCreate(&event) || rt::EventDestroy(event)));
    check(infinirtEventCreate(&event) || infinirtEventRecord(event, stream));
    check(infinirtEventCreateWithFlags(&untimed, INFINIRT_EVENT_DISABLE_TIMING));
    float ms;
    time_both("EventRecord", CALL(infinirtEventRecord(event, stream)),
              CALL(rt::EventRecord(event, stream)));
    time_both("EventQuery", CALL(infinirtEventQuery(event, &state)), CALL(rt::EventQuery(event)));
    time_both("EventSynchronize", CALL(infinirtEventSynchronize(event)),
              CALL(rt::EventSynchronize(event)));
    time_both("EventElapsedTime", CALL(infinirtEventElapsedTime(&ms, event, event)),
              CALL(rt::EventElapsedTime(&ms, event, event)));
    time_both("StreamWaitEvent", CALL(infinirtStreamWaitEvent(other, event)),
              CALL(rt::StreamWaitEvent(other, event, 0)));
    time_call("launch, record, wait on another stream, synchronise",
              CALL(infinirtLaunchHostFunc([](void *) {}, nullptr, stream) ||
                   infinirtEventRecord(untimed, stream) ||
                   infinirtStreamWaitEvent(other, untimed) || infinirtStreamSynchronize(other)));
}

void memory_calls() {
    infinirtStream_t stream = bench_make_stream(false);
    void *ptr, *block;
    static char host[4096];
    check(infinirtMalloc(&block, sizeof host));
    time_both("Malloc, Free", CALL(infinirtMalloc(&ptr, 256) || infinirtFree(ptr)),
              CALL(rt::Malloc(&ptr, 256) || rt::Free(ptr)));
    time_both("MallocHost, FreeHost", CALL(infinirtMallocHost(&ptr, 256) || infinirtFreeHost(ptr)),
              CALL(rt::MallocHost(&ptr, 256) || rt::FreeHost(ptr)));
    time_both("MallocAsync, FreeAsync",
              CALL(infinirtMallocAsync(&ptr, 256, stream) || infinirtFreeAsync(ptr, stream)),
              CALL(rt::MallocAsync(&ptr, 256, stream) || rt::FreeAsync(ptr, stream)));
    time_call("MallocTemp, FreeAsync",
              CALL(infinirtMallocTemp(&ptr, 256, stream) || infinirtFreeAsync(ptr, stream)));
    time_call("HostRegister, HostUnregister",
              CALL(infinirtHostRegister(host, sizeof host) || infinirtHostUnregister(host)));
    time_both("Memcpy", CALL(infinirtMemcpy(block, host, 8, INFINIRT_MEMCPY_H2D)),
              CALL(rt::Memcpy(block, host, 8, rt::kMemcpyHostToDevice)));
    time_both("MemcpyAsync", CALL(infinirtMemcpyAsync(block, host, 8, INFINIRT_MEMCPY_H2D, stream)),
              CALL(rt::MemcpyAsync(block, host, 8, rt::kMemcpyHostToDevice, stream)));
    time_both("Memset", CALL(infinirtMemset(block, 0, 8)), CALL(rt::Memset(block, 0, 8)));
    time_both("MemsetAsync", CALL(infinirtMemsetAsync(block, 0, 8, stream)),
              CALL(rt::MemsetAsync(block, 0, 8, stream)));
    time_call("Memcpy2DAsync",
              CALL(infinirtMemcpy2DAsync(block, 64, host, 32, 8, 2, INFINIRT_MEMCPY_H2D, stream)));
    const infinirtCopy_t copy = {block, host, 8};
    time_call("MemcpyBatchAsync",
              CALL(infinirtMemcpyBatchAsync(&copy, 1, INFINIRT_MEMCPY_H2D, stream)));
    time_call("MemcpyPeerAsync", CALL(infinirtMemcpyPeerAsync(block, INFINI_DEVICE_CPU, 0, host,
                                                              INFINI_DEVICE_CPU, 0, 8, stream)));
    infinirtPointerAttributes_t attributes = {};
    attributes.struct_size = sizeof attributes;
    time_call("PointerGetAttributes", CALL(infinirtPointerGetAttributes(block, &attributes)));
    infinirtMemPoolStats_t stats = {};
    stats.struct_size = sizeof stats;
    time_call("MemPoolGetStats", CALL(infinirtMemPoolGetStats(&stats)));
    time_call("MemPoolTrim", CALL(infinirtMemPoolTrim(0)));
    time_call("MemPoolSetReleaseThreshold", CALL(infinirtMemPoolSetReleaseThreshold(SIZE_MAX)));
}

infiniStatus_t do_nothing(void *const *, const void *, infinirtStream_t) {
    return INFINI_STATUS_SUCCESS;
}

// On graphs of one operation, which leaves what each call costs by itself.
void graph_calls() {
    infinirtStream_t stream = bench_make_stream(false), queue = bench_make_stream(true);
    static uint64_t value, other_value;
    const infinirtBuffer_t buffer = {&value, sizeof value, INFINIRT_ACCESS_WRITE};
    const infinirtOp_t op = {"empty", do_nothing, nullptr, INFINIRT_OP_CAPTURABLE};
    const auto launch = [&](infinirtStream_t on) {
        return infinirtLaunchOp(&op, &buffer, 1, nullptr, 0, on);
    };
    time_both("LaunchOp", CALL(launch(stream)),
              CALL(infini::rt::LaunchOp("empty", op.flags, {buffer}, stream,
                                        [](void *const *, void *) {})));
    infinirtKernel_t kernel;
    time_call("KernelCreateCpu, KernelDestroy",
              CALL(infinirtKernelCreateCpu(&kernel, "loop", bench_kernel) ||
                   infinirtKernelDestroy(kernel)));

    infinirtRecording_t recording;
    auto begin = CALL(infinirtRecordBegin(stream) || launch(stream));
    time_call("RecordBegin, RecordAbort", CALL(begin() || infinirtRecordAbort(stream)));
    time_call("RecordBegin, RecordEnd, RecordingDestroy",
              CALL(begin() || infinirtRecordEnd(stream, &recording) ||
                   infinirtRecordingDestroy(recording)));
    check(begin() || infinirtRecordEnd(stream, &recording));
    time_call("RecordBegin, RecordUpdate",
              CALL(begin() || infinirtRecordUpdate(stream, recording)));
    time_call("RecordingPrepare", CALL(infinirtRecordingPrepare(recording, 0, stream)));
    time_call("Replay", CALL(infinirtReplay(recording, stream)));
    time_call("Replay (non-blocking), StreamSynchronize",
              CALL(infinirtReplay(recording, queue) || infinirtStreamSynchronize(queue)));
    const infinirtBinding_t binding = {&value, sizeof value, &other_value};
    time_call("ReplayWith", CALL(infinirtReplayWith(recording, &binding, 1, stream)));
    infinirtRecordingInfo_t info = {};
    info.struct_size = sizeof info;
    time_call("RecordingGetInfo", CALL(infinirtRecordingGetInfo(recording, &info)));
    infinirtOpInfo_t op_info = {};
    op_info.struct_size = sizeof op_info;
    time_call("RecordingGetOpInfo", CALL(infinirtRecordingGetOpInfo(recording, 0, &op_info)));
    char text[1024];
    size_t length;
    time_call("RecordingExportDot",
              CALL(infinirtRecordingExportDot(recording, text, sizeof text, &length)));

    infinirtGraph_t graph;
    infinirtGraphExec_t exec;
    auto capture = CALL(infinirtStreamBeginCapture(queue, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL) ||
                        launch(queue) || infinirtStreamEndCapture(queue, &graph));
    time_both(
        "BeginCapture, EndCapture, GraphDestroy", CALL(capture() || infinirtGraphDestroy(graph)),
        CALL(rt::StreamBeginCapture(queue, rt::StreamCaptureMode::kStreamCaptureModeGlobal) ||
             launch(queue) || rt::StreamEndCapture(queue, &graph) || rt::GraphDestroy(graph)));
    check(capture());
    auto instantiate = CALL(infinirtGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    time_both("GraphInstantiate, GraphExecDestroy",
              CALL(instantiate() || infinirtGraphExecDestroy(exec)),
              CALL(rt::GraphInstantiate(&exec, graph) || rt::GraphExecDestroy(exec)));
    check(instantiate());
    time_both("GraphLaunch", CALL(infinirtGraphLaunch(exec, stream)),
              CALL(rt::GraphLaunch(exec, stream)));
}

} // namespace

BENCH_GROUP(calls) {
    device_calls();
    stream_calls();
    memory_calls();
    graph_calls();
}
