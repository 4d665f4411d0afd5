/* Streams, events, modules and launches. */
#include "front.h"

enum { WAITS = SIM_CONTEXT | SIM_UNSAFE, DESTROYS = SIM_CONTEXT | SIM_RELEASES };

#define STREAM_INFO(name, Type, value)                                                             \
    SIM_EXPORT CUresult name(CUstream hStream, Type out) {                                         \
        sim_stream_info_t info;                                                                    \
        SIM_RUN(status, 0,                                                                         \
                sim_stream_info(hStream, &info) ? SIM_INVALID_HANDLE : SIM_PUT(out, value));       \
        return (CUresult)status;                                                                   \
    }
STREAM_INFO(cuStreamGetCtx, CUcontext *, context_of(info.device))
#if CUDA_VERSION >= 12000
STREAM_INFO(cuStreamGetId, unsigned long long *, info.id)
#endif
STREAM_INFO(cuStreamGetFlags, unsigned *, info.non_blocking)
STREAM_INFO(cuStreamGetPriority, int *, info.priority)

static sim_status_t load_with_log(CUmodule *module, const void *image, unsigned count,
                                  const CUjit_option *options, void **values) {
    sim_status_t status = sim_module_load((void **)module, image);
    char *log = NULL;
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        log = options[i] == CU_JIT_ERROR_LOG_BUFFER ? values[i] : log;
        size = options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES ? (size_t)values[i] : size;
    }
    if (log && status == SIM_INVALID_IMAGE) {
        snprintf(log, size, "the image has no .entry");
    }
    return status;
}

static sim_status_t function_attribute(int *value, CUfunction_attribute attribute, CUfunction f) {
    size_t offset = 0;
    if (sim_function_param(f, 0, &offset, NULL) == SIM_INVALID_HANDLE) {
        return SIM_INVALID_HANDLE;
    }
    return SIM_PUT(value,
                   attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? SIM_MAX_THREADS : 0);
}

static sim_status_t launch(const CUlaunchConfig *config, CUfunction f, void **params,
                           void **extra) {
    sim_launch_t shape = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                          {config->blockDimX, config->blockDimY, config->blockDimZ},
                          config->sharedMemBytes,
                          .params = params};
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        switch (config->attrs[i].id) {
        case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
            shape.attributes.dependent = value->programmaticStreamSerializationAllowed;
            break;
        case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
            shape.attributes.cooperative = value->cooperative;
            break;
        case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
            memcpy(shape.attributes.cluster, &value->clusterDim, sizeof value->clusterDim);
            break;
        default:
            return SIM_NOT_SUPPORTED;
        }
    }
    return sim_launch(f, shape, extra, CU_LAUNCH_PARAM_END_AS_INT, config->hStream);
}

/* clang-format off */
CALL(cuStreamCreate, (CUstream *phStream, unsigned Flags), SIM_CONTEXT,
     sim_stream_create((void **)phStream, Flags, 0))
CALL(cuStreamCreateWithPriority, (CUstream *phStream, unsigned flags, int priority), SIM_CONTEXT,
     sim_stream_create((void **)phStream, flags, priority))
CALL(cuStreamDestroy, (CUstream hStream), DESTROYS, sim_stream_destroy(hStream))
CALL(cuStreamSynchronize, (CUstream hStream), WAITS, sim_stream_synchronize(hStream))
CALL(cuStreamQuery, (CUstream hStream), WAITS, sim_stream_query(hStream))
CALL(cuStreamWaitEvent, (CUstream hStream, CUevent hEvent, unsigned Flags), SIM_CONTEXT,
     sim_stream_wait(hStream, hEvent, Flags))
CALL(cuLaunchHostFunc, (CUstream hStream, CUhostFn fn, void *userData), SIM_CONTEXT,
     sim_host_func(hStream, fn, userData))

CALL(cuEventCreate, (CUevent *phEvent, unsigned Flags), SIM_CONTEXT,
     sim_event_create_cuda((void **)phEvent, Flags))
CALL(cuEventDestroy, (CUevent hEvent), DESTROYS, sim_event_destroy(hEvent))
CALL(cuEventRecord, (CUevent hEvent, CUstream hStream), SIM_CONTEXT,
     sim_event_record(hEvent, hStream))
CALL(cuEventSynchronize, (CUevent hEvent), SIM_CONTEXT, sim_event_synchronize(hEvent))
CALL(cuEventQuery, (CUevent hEvent), SIM_CONTEXT, sim_event_query(hEvent))
CALL(cuEventElapsedTime, (float *pMilliseconds, CUevent hStart, CUevent hEnd), SIM_CONTEXT,
     sim_event_elapsed(pMilliseconds, hStart, hEnd))

CALL(cuModuleLoadData, (CUmodule *module, const void *image), WAITS,
     sim_module_load((void **)module, image))
CALL(cuModuleLoadDataEx,
     (CUmodule *module, const void *image, unsigned numOptions, CUjit_option *options,
      void **optionValues), WAITS,
     load_with_log(module, image, numOptions, options, optionValues))
CALL(cuModuleUnload, (CUmodule hmod), WAITS | SIM_RELEASES, sim_module_unload(hmod))
CALL(cuModuleGetFunction, (CUfunction *hfunc, CUmodule hmod, const char *name), SIM_CONTEXT,
     sim_module_function((void **)hfunc, hmod, name))
CALL(cuModuleGetGlobal, (CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name),
     SIM_CONTEXT, sim_module_global((void **)dptr, bytes, hmod, name))
CALL(cuFuncGetParamInfo,
     (CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize), SIM_CONTEXT,
     sim_function_param(func, paramIndex, paramOffset, paramSize))
CALL(cuFuncGetAttribute, (int *pi, CUfunction_attribute attrib, CUfunction hfunc), SIM_CONTEXT,
     function_attribute(pi, attrib, hfunc))
CALL(cuFuncSetAttribute, (CUfunction hfunc, CUfunction_attribute attrib, int value), SIM_CONTEXT,
     attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
         ? sim_function_allow_shared(hfunc, value) : SIM_INVALID_VALUE)
CALL(cuLaunchKernel,
     (CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
      unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
      void **kernelParams, void **extra), SIM_CONTEXT,
     launch(&(CUlaunchConfig){gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                              sharedMemBytes, .hStream = hStream}, f, kernelParams, extra))
CALL(cuLaunchKernelEx,
     (const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra), SIM_CONTEXT,
     config ? launch(config, f, kernelParams, extra) : SIM_INVALID_VALUE)
/* clang-format on */
