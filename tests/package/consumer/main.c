/* Replays a recording, then prints where the library looked for its NVIDIA plugin. */
#include <stdio.h>

#include <infini/rt.h>

static infiniStatus_t increment(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    *(int *)buffers[0] += *(const int *)args;
    return INFINI_STATUS_SUCCESS;
}

int main(void) {
    const infinirtOp_t op = {.name = "increment", .run = increment};
    const int step = 21;
    int sum = 0;
    const infinirtBuffer_t buffer = {&sum, sizeof sum,
                                     INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE};
    infinirtDeviceTypeInfo_t nvidia = {.struct_size = sizeof nvidia};
    infinirtStream_t stream;
    infinirtRecording_t recording;
    if (infinirtStreamCreate(&stream) || infinirtRecordBegin(stream) ||
        infinirtLaunchOp(&op, &buffer, 1, &step, sizeof step, stream) ||
        infinirtRecordEnd(stream, &recording) || infinirtReplay(recording, stream) ||
        infinirtReplay(recording, stream) || infinirtStreamSynchronize(stream) ||
        infinirtGetDeviceTypeInfo(INFINI_DEVICE_NVIDIA, &nvidia)) {
        fprintf(stderr, "%s\n", infinirtGetLastErrorMessage());
        return 1;
    }
    printf("sum %d\n%s\n", sum, nvidia.search_log);
    return 0;
}
