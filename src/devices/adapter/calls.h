/* The calls of a runtime that has a current device per thread, in the CUDA runtime's shape. A
 * vendor's function is bound to one directly if it takes these arguments, and else through a
 * function that rearranges them.
 *
 * Where vendors disagree on how many arguments there are, the longest form is listed and the extra
 * ones are 0. A function that takes fewer ignores them on every 64-bit Linux ABI. */
#ifndef ADAPTER_CALLS_H
#define ADAPTER_CALLS_H

/* REQUIRED is what InfiniRT itself calls on every vendor that it supports, less what the adapter or
 * the core can supply. */
/* clang-format off */
#define RUNTIME_CALLS(X) \
    X(REQUIRED, GetDeviceCount, (int *count)) \
    X(REQUIRED, GetDevice, (int *index)) \
    X(REQUIRED, SetDevice, (int index)) \
    X(OPTIONAL, DeviceSynchronize, (void)) \
    X(OPTIONAL, DeviceGetAttribute, (int *value, int attribute, int index)) \
    X(OPTIONAL, DeviceGetName, (char *name, int size, int index)) \
    X(OPTIONAL, GetDeviceProperties, (void *properties, int index)) \
    X(OPTIONAL, DeviceTotalMem, (size_t *bytes, int index)) \
    X(OPTIONAL, DeviceGetPCIBusId, (char *address, int size, int index)) \
    X(OPTIONAL, DeviceGetStreamPriorityRange, (int *least, int *greatest)) \
    X(OPTIONAL, GetLastError, (void)) \
    X(OPTIONAL, PeekAtLastError, (void)) \
    X(REQUIRED, StreamCreate, (void **stream)) \
    X(OPTIONAL, StreamCreateWithFlags, (void **stream, unsigned flags)) \
    X(OPTIONAL, StreamCreateWithPriority, (void **stream, unsigned flags, int priority)) \
    X(REQUIRED, StreamDestroy, (void *stream)) \
    X(REQUIRED, StreamSynchronize, (void *stream)) \
    X(OPTIONAL, StreamQuery, (void *stream)) \
    X(OPTIONAL, StreamWaitEvent, (void *stream, void *event, unsigned zero)) \
    X(OPTIONAL, LaunchHostFunc, (void *stream, void (*fn)(void *), void *user)) \
    X(OPTIONAL, EventCreate, (void **event)) \
    X(OPTIONAL, EventCreateWithFlags, (void **event, unsigned flags)) \
    X(OPTIONAL, EventDestroy, (void *event)) \
    X(OPTIONAL, EventRecord, (void *event, void *stream)) \
    X(OPTIONAL, EventSynchronize, (void *event)) \
    X(OPTIONAL, EventQuery, (void *event)) \
    X(OPTIONAL, EventElapsedTime, (float *ms, void *start, void *end)) \
    X(OPTIONAL, MemGetInfo, (size_t *free_bytes, size_t *total_bytes)) \
    X(REQUIRED, Malloc, (void **ptr, size_t size, int zero)) \
    X(REQUIRED, Free, (void *ptr)) \
    X(OPTIONAL, MallocHost, (void **ptr, size_t size, unsigned zero)) \
    X(OPTIONAL, FreeHost, (void *ptr)) \
    X(OPTIONAL, HostRegister, (void *ptr, size_t size, unsigned zero)) \
    X(OPTIONAL, HostUnregister, (void *ptr)) \
    X(REQUIRED, Memcpy, (void *dst, const void *src, size_t size, int kind)) \
    X(OPTIONAL, MemcpyAsync, (void *dst, const void *src, size_t size, int kind, void *stream)) \
    X(OPTIONAL, Memcpy2DAsync, (void *dst, size_t dst_pitch, const void *src, size_t src_pitch, \
                                size_t width, size_t height, int kind, void *stream)) \
    X(OPTIONAL, MemcpyPeerAsync, (void *dst, int dst_index, const void *src, int src_index, \
                                  size_t size, void *stream)) \
    X(OPTIONAL, MemsetAsync, (void *ptr, int value, size_t size, void *stream)) \
    X(OPTIONAL, ThreadExchangeStreamCaptureMode, (int *mode)) \
    X(OPTIONAL, StreamBeginCapture, (void *stream, int mode)) \
    X(OPTIONAL, StreamEndCapture, (void *stream, void **graph)) \
    X(OPTIONAL, StreamIsCapturing, (void *stream, int *status)) \
    X(OPTIONAL, GraphDestroy, (void *graph)) \
    X(OPTIONAL, GraphInstantiate, (void **exec, void *graph, void *null, char *null_log, \
                                   size_t zero)) \
    X(OPTIONAL, GraphLaunch, (void *exec, void *stream)) \
    X(OPTIONAL, GraphExecDestroy, (void *exec))

/* These have no name or shape that vendors share, so a prefix alone does not bind them. */
#define SPECIAL_CALLS(X) \
    /* Where a thread's device is one of several contexts. */ \
    X(OPTIONAL, GetCurrentContext, (void **context)) \
    X(OPTIONAL, SetCurrentContext, (void *context)) \
    X(OPTIONAL, DevicePrimaryCtxGetState, (int index, unsigned *flags, int *active)) \
    /* `answer` has room for a node or for CUDA 12's struct, which leaves `result` unused. */ \
    X(OPTIONAL, GraphExecUpdate, (void *exec, void *graph, void *answer, int *result)) \
    X(OPTIONAL, StreamGetDevice, (void *stream, int *index)) \
    X(OPTIONAL, StreamGetCaptureInfo, (void *stream, int *status, uint64_t *id, void **graph, \
                                       void *null_nodes, void *null_count)) \
    /* Has `fn` called once the graph, its executables and their launches have ended. */ \
    X(OPTIONAL, GraphAttach, (void *graph, void (*fn)(void *), void *user)) \
    /* Leaves `attributes` alone for an address that the vendor does not know. */ \
    X(OPTIONAL, PointerAttributes, (const void *ptr, infinirtPointerAttributes_t *attributes)) \
    /* Only where MemcpyPeerAsync fails between devices that cannot reach each other. */ \
    X(OPTIONAL, CanAccessPeer, (unsigned *can, int index, int peer_index)) \
    /* As the plugin's slots for shared memory. SharedClose is the importer's, and SharedEnd the */ \
    /* exporter's where the vendor has one. */ \
    X(OPTIONAL, SharedExport, (void *key, void *ptr, size_t size)) \
    X(OPTIONAL, SharedOpen, (void **ptr, const void *key)) \
    X(OPTIONAL, SharedClose, (void *ptr, const void *key)) \
    X(OPTIONAL, SharedEnd, (const void *key)) \
    X(OPTIONAL, DeviceIdentity, (char *text, int size, int index)) \
    X(OPTIONAL, TaskGroupBegin, (void *stream)) \
    X(OPTIONAL, TaskGroupEnd, (void *stream, void **group)) \
    X(OPTIONAL, TaskUpdateBegin, (void *stream, void *group)) \
    X(OPTIONAL, TaskUpdateEnd, (void *stream)) \
    X(OPTIONAL, ModuleLoad, (void **module, const void *image, size_t size)) \
    X(OPTIONAL, ModuleUnload, (void *module)) \
    X(OPTIONAL, ModuleGetFunction, (void **kernel, void *module, const char *name)) \
    X(OPTIONAL, Launch, (void *kernel, const infinirtLaunchConfig_t *config, const void *args, \
                         size_t args_size, void *stream))
/* clang-format on */

#endif
