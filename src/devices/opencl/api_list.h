/* The part of OpenCL 2.0 that the plugin uses, so that it builds without OpenCL's headers. A test
 * compares every line with them. */
#ifndef OPENCL_API_LIST_H
#define OPENCL_API_LIST_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): OpenCL chose these names */
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_event *cl_event;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
/* NOLINTEND(bugprone-reserved-identifier) */

#define OPENCL_CONSTANTS(X)                                                                        \
    X(CL_COMPLETE, 0)                                                                              \
    X(CL_CONTEXT_PLATFORM, 0x1084)                                                                 \
    X(CL_DEVICE_ADDRESS_BITS, 0x100d)                                                              \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f)                                                           \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                            \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                         \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                        \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                       \
    X(CL_DEVICE_NAME, 0x102b)                                                                      \
    X(CL_DEVICE_PLATFORM, 0x1031)                                                                  \
    X(CL_DEVICE_SVM_CAPABILITIES, 0x1053)                                                          \
    X(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 1)                                                        \
    X(CL_DEVICE_TYPE, 0x1000)                                                                      \
    X(CL_DEVICE_TYPE_ACCELERATOR, 8)                                                               \
    X(CL_DEVICE_TYPE_CPU, 2)                                                                       \
    X(CL_DEVICE_TYPE_GPU, 4)                                                                       \
    X(CL_DEVICE_VENDOR_ID, 0x1001)                                                                 \
    X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11d3)                                                   \
    X(CL_KERNEL_ARG_ADDRESS_LOCAL, 0x119c)                                                         \
    X(CL_KERNEL_ARG_ADDRESS_QUALIFIER, 0x1196)                                                     \
    X(CL_KERNEL_ARG_TYPE_NAME, 0x1198)                                                             \
    X(CL_KERNEL_NUM_ARGS, 0x1191)                                                                  \
    X(CL_MEM_READ_WRITE, 1)                                                                        \
    X(CL_PROFILING_COMMAND_END, 0x1283)                                                            \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)                                                                \
    X(CL_QUEUE_PROFILING_ENABLE, 2)                                                                \
    X(CL_QUEUE_PROPERTIES, 0x1093)

/* Each with the INFINI_STATUS_* that it becomes. */
#define OPENCL_ERRORS(X)                                                                           \
    X(CL_DEVICE_NOT_AVAILABLE, -2, DEVICE_NOT_FOUND)                                               \
    X(CL_COMPILER_NOT_AVAILABLE, -3, NOT_IMPLEMENTED)                                              \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4, OUT_OF_MEMORY)                                         \
    X(CL_OUT_OF_RESOURCES, -5, OUT_OF_MEMORY)                                                      \
    X(CL_OUT_OF_HOST_MEMORY, -6, OUT_OF_MEMORY)                                                    \
    X(CL_PROFILING_INFO_NOT_AVAILABLE, -7, INVALID_STATE)                                          \
    X(CL_MEM_COPY_OVERLAP, -8, BAD_PARAM)                                                          \
    X(CL_BUILD_PROGRAM_FAILURE, -11, BAD_PARAM)                                                    \
    X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14, DEVICE_LOST)                              \
    X(CL_INVALID_VALUE, -30, BAD_PARAM)                                                            \
    X(CL_INVALID_CONTEXT, -34, BAD_PARAM)                                                          \
    X(CL_INVALID_COMMAND_QUEUE, -36, BAD_PARAM)                                                    \
    X(CL_INVALID_KERNEL_NAME, -46, BAD_PARAM)                                                      \
    X(CL_INVALID_ARG_VALUE, -50, BAD_PARAM)                                                        \
    X(CL_INVALID_ARG_SIZE, -51, BAD_PARAM)                                                         \
    X(CL_INVALID_WORK_GROUP_SIZE, -54, BAD_PARAM)                                                  \
    X(CL_INVALID_WORK_ITEM_SIZE, -55, BAD_PARAM)                                                   \
    X(CL_INVALID_GLOBAL_WORK_SIZE, -63, BAD_PARAM)

#define OPENCL_ANSWER size_t, void *, size_t *
#define OPENCL_EVENTS uint32_t, const cl_event *, cl_event *

/* clang-format off */
#define OPENCL_CALLS(X)                                                                            \
    X(int, clGetPlatformIDs, (uint32_t, cl_platform_id *, uint32_t *))                             \
    X(int, clGetDeviceIDs, (cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *))       \
    X(int, clGetDeviceInfo, (cl_device_id, uint32_t, OPENCL_ANSWER))                               \
    X(cl_context, clCreateContext, (const intptr_t *, uint32_t, const cl_device_id *,              \
                                    void (*)(const char *, const void *, size_t, void *), void *,  \
                                    int *))                                                        \
    X(int, clReleaseContext, (cl_context))                                                         \
    X(cl_command_queue, clCreateCommandQueueWithProperties,                                        \
      (cl_context, cl_device_id, const uint64_t *, int *))                                         \
    X(int, clFlush, (cl_command_queue))                                                            \
    X(int, clEnqueueMarkerWithWaitList, (cl_command_queue, OPENCL_EVENTS))                         \
    X(int, clEnqueueBarrierWithWaitList, (cl_command_queue, OPENCL_EVENTS))                        \
    X(cl_event, clCreateUserEvent, (cl_context, int *))                                            \
    X(int, clSetUserEventStatus, (cl_event, int))                                                  \
    X(int, clSetEventCallback, (cl_event, int, void (*)(cl_event, int, void *), void *))           \
    X(int, clWaitForEvents, (uint32_t, const cl_event *))                                          \
    X(int, clGetEventInfo, (cl_event, uint32_t, OPENCL_ANSWER))                                    \
    X(int, clGetEventProfilingInfo, (cl_event, uint32_t, OPENCL_ANSWER))                           \
    X(int, clRetainEvent, (cl_event))                                                              \
    X(int, clReleaseEvent, (cl_event))                                                             \
    X(void *, clSVMAlloc, (cl_context, uint64_t, size_t, uint32_t))                                \
    X(void, clSVMFree, (cl_context, void *))                                                       \
    X(int, clEnqueueSVMMemcpy,                                                                     \
      (cl_command_queue, uint32_t, void *, const void *, size_t, OPENCL_EVENTS))                   \
    X(int, clEnqueueSVMMemFill,                                                                    \
      (cl_command_queue, void *, const void *, size_t, size_t, OPENCL_EVENTS))                     \
    X(cl_program, clCreateProgramWithSource,                                                       \
      (cl_context, uint32_t, const char **, const size_t *, int *))                                \
    X(int, clBuildProgram, (cl_program, uint32_t, const cl_device_id *, const char *,              \
                            void (*)(cl_program, void *), void *))                                 \
    X(int, clGetProgramBuildInfo, (cl_program, cl_device_id, uint32_t, OPENCL_ANSWER))             \
    X(int, clReleaseProgram, (cl_program))                                                         \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, int *))                                \
    X(int, clGetKernelInfo, (cl_kernel, uint32_t, OPENCL_ANSWER))                                  \
    X(int, clGetKernelArgInfo, (cl_kernel, uint32_t, uint32_t, OPENCL_ANSWER))                     \
    X(int, clSetKernelArg, (cl_kernel, uint32_t, size_t, const void *))                            \
    X(int, clSetKernelArgSVMPointer, (cl_kernel, uint32_t, const void *))                          \
    X(int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, uint32_t, const size_t *,         \
                                    const size_t *, const size_t *, OPENCL_EVENTS))                \
    X(int, clReleaseKernel, (cl_kernel))
/* clang-format on */

#endif
