/* How the C++ layer reaches this library. C code has no use for it.
 *
 * InfiniCore's own runtime exports many of the same names as this library. In a process that holds
 * both, each of those names binds to whichever library was loaded first. Only this library exports
 * infinirtGetCalls, so calls through its table always arrive here. */
#ifndef INFINI_RT_CALLS_H
#define INFINI_RT_CALLS_H

#include "c_api.h"

/* The list is closed, so that no program reads past an older library's table. The C++ layer makes
 * newer calls by their own names. */
/* clang-format off */
#define INFINIRT_CALLS(X)                                                                          \
    X(SetLastErrorMessage) X(GetDeviceCount) X(SetDevice) X(GetDevice) X(ExchangeDevice)           \
    X(GetDeviceProperties) X(GetMemInfo) X(DeviceSynchronize)                                      \
    X(Malloc) X(MallocHost) X(MallocAsync) X(Free) X(FreeHost) X(FreeAsync)                        \
    X(Memcpy) X(MemcpyAsync) X(Memset) X(MemsetAsync)                                              \
    X(StreamCreate) X(StreamDestroy) X(StreamSynchronize) X(StreamWaitEvent)                       \
    X(EventCreate) X(EventCreateWithFlags) X(EventRecord) X(EventQuery) X(EventSynchronize)        \
    X(EventDestroy) X(EventElapsedTime)                                                            \
    X(StreamBeginCapture) X(StreamEndCapture) X(GraphDestroy) X(GraphInstantiate)                  \
    X(GraphExecDestroy) X(GraphLaunch)                                                             \
    X(ModuleLoad) X(ModuleUnload) X(ModuleGetKernel) X(KernelDestroy) X(LaunchOp)
/* clang-format on */

typedef struct {
    /* This thread's device, or NULL while nothing has chosen one. */
    void *(*SaveDevice)(void);
    /* Takes what SaveDevice gave on this thread. */
    void (*RestoreDevice)(void *saved);
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define INFINIRT_MEMBER(name) __typeof__(infinirt##name) *name;
    INFINIRT_CALLS(INFINIRT_MEMBER)
#undef INFINIRT_MEMBER
} infinirtCalls_t;

INFINIRT_API __attribute__((const)) const infinirtCalls_t *infinirtGetCalls(void);

#endif
