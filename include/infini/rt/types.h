/* The types that libinfinirt shares with InfiniCore, and the values that it adds to them.
 *
 * InfiniCore's infinicore.h and infinirt.h define the same types, and may be included before or
 * after this file. Whichever comes first defines them and takes the include guard. */
#ifndef INFINI_RT_TYPES_H
#define INFINI_RT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INFINIRT_API extern "C" __attribute__((visibility("default")))
#else
#define INFINIRT_API __attribute__((visibility("default")))
#endif

/* InfiniCore's header may be newer, with more devices and data types, so it is preferred. */
#if __has_include(<infinicore.h>)
#include <infinicore.h>
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier): InfiniCore chose these names */
#ifndef __INFINICORE_API_H__
#define __INFINICORE_API_H__

/* infinicore.h will now be skipped, so InfiniCore's other headers need these two macros and
 * infiniDtype_t from here. */
#define __export __attribute__((visibility("default")))
#ifdef __cplusplus
#define __INFINI_C extern "C"
#else
#define __INFINI_C
#endif

typedef enum {
    INFINI_STATUS_SUCCESS = 0,
    INFINI_STATUS_INTERNAL_ERROR = 1,
    INFINI_STATUS_NOT_IMPLEMENTED = 2,
    INFINI_STATUS_BAD_PARAM = 3,
    INFINI_STATUS_NULL_POINTER = 4,
    INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED = 5,
    INFINI_STATUS_DEVICE_NOT_FOUND = 6,
    INFINI_STATUS_DEVICE_NOT_INITIALIZED = 7,
    INFINI_STATUS_DEVICE_ARCHITECTURE_NOT_SUPPORTED = 8,
    INFINI_STATUS_BAD_TENSOR_DTYPE = 10,
    INFINI_STATUS_BAD_TENSOR_SHAPE = 11,
    INFINI_STATUS_BAD_TENSOR_STRIDES = 12,
    INFINI_STATUS_INSUFFICIENT_WORKSPACE = 13,
    INFINIRT_STATUS_RANGE_ = 0x7fffffff
} infiniStatus_t;

typedef enum {
    INFINI_DEVICE_CPU = 0,
    INFINI_DEVICE_NVIDIA = 1,
    INFINI_DEVICE_CAMBRICON = 2,
    INFINI_DEVICE_ASCEND = 3,
    INFINI_DEVICE_METAX = 4,
    INFINI_DEVICE_MOORE = 5,
    INFINI_DEVICE_ILUVATAR = 6,
    INFINI_DEVICE_KUNLUN = 7,
    INFINI_DEVICE_HYGON = 8,
    INFINI_DEVICE_QY = 9,
    INFINI_DEVICE_ALI = 10,
    INFINI_DEVICE_TYPE_COUNT = 11,
    INFINIRT_DEVICE_RANGE_ = 0x7fffffff
} infiniDevice_t;

typedef enum {
    INFINI_DTYPE_INVALID = 0,
    INFINI_DTYPE_BYTE = 1,
    INFINI_DTYPE_BOOL = 2,
    INFINI_DTYPE_I8 = 3,
    INFINI_DTYPE_I16 = 4,
    INFINI_DTYPE_I32 = 5,
    INFINI_DTYPE_I64 = 6,
    INFINI_DTYPE_U8 = 7,
    INFINI_DTYPE_U16 = 8,
    INFINI_DTYPE_U32 = 9,
    INFINI_DTYPE_U64 = 10,
    INFINI_DTYPE_F8 = 11,
    INFINI_DTYPE_F16 = 12,
    INFINI_DTYPE_F32 = 13,
    INFINI_DTYPE_F64 = 14,
    INFINI_DTYPE_C16 = 15,
    INFINI_DTYPE_C32 = 16,
    INFINI_DTYPE_C64 = 17,
    INFINI_DTYPE_C128 = 18,
    INFINI_DTYPE_BF16 = 19
} infiniDtype_t;
#endif

#ifndef __INFINIRT_API_H__
#define __INFINIRT_API_H__
/* NOLINTEND(bugprone-reserved-identifier) */

typedef void *infinirtStream_t;
typedef void *infinirtEvent_t;
typedef void *infinirtGraph_t;
typedef void *infinirtGraphNode_t;
typedef void *infinirtGraphExec_t;

typedef enum {
    INFINIRT_MEMCPY_H2H = 0,
    INFINIRT_MEMCPY_H2D = 1,
    INFINIRT_MEMCPY_D2H = 2,
    INFINIRT_MEMCPY_D2D = 3
} infinirtMemcpyKind_t;

typedef enum { INFINIRT_EVENT_COMPLETE = 0, INFINIRT_EVENT_NOT_READY = 1 } infinirtEventStatus_t;

typedef enum {
    INFINIRT_EVENT_DEFAULT = 0,
    INFINIRT_EVENT_DISABLE_TIMING = 1,
    INFINIRT_EVENT_BLOCKING_SYNC = 2
} infinirtEventFlags_t;

typedef enum {
    INFINIRT_STREAM_CAPTURE_MODE_GLOBAL = 0,
    INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    INFINIRT_STREAM_CAPTURE_MODE_RELAXED = 2
} infinirtStreamCaptureMode_t;

typedef enum {
    INFINIRT_RESOURCE_FIELD_NONE = 0,
    INFINIRT_RESOURCE_FIELD_MEMORY_CAPACITY = 1,
    INFINIRT_RESOURCE_FIELD_COMPUTE_UTILIZATION = 2,
    INFINIRT_RESOURCE_FIELD_MEMORY_BANDWIDTH_UTILIZATION = 4,
    INFINIRT_RESOURCE_FIELD_KERNEL_TIME_RATIO = 8,
    INFINIRT_RESOURCE_FIELD_COMMUNICATION = 16
} infinirtResourceField_t;

typedef struct {
    infiniDevice_t device_type;
    int device_id;
    uint64_t valid_fields, estimated_fields;
    size_t free_bytes, total_bytes, used_bytes, reserved_bytes;
    float compute_utilization, memory_bandwidth_utilization;
    float kernel_time_ratio, communication_time_ratio;
    uint64_t communication_bytes;
} infinirtDeviceResourceSnapshot_t;
#endif

/* Our additions are macros, because InfiniCore's header may be the one that defines the enums. */
#define INFINI_STATUS_OUT_OF_MEMORY ((infiniStatus_t)100)
/* The device faulted. Every later call on it fails until the process ends. */
#define INFINI_STATUS_DEVICE_LOST ((infiniStatus_t)101)
/* The call is not allowed now: under capture, while recording, in a host function, after fork. */
#define INFINI_STATUS_INVALID_STATE ((infiniStatus_t)102)
/* The work would touch memory that has been freed, or that is reserved but not committed. */
#define INFINI_STATUS_STALE_MEMORY ((infiniStatus_t)103)
/* With INFINI_RT_CHECK=1: an operation does something other than it declared or promised. */
#define INFINI_STATUS_CHECK_FAILED ((infiniStatus_t)104)
/* Only from the C++ EventQuery, which has no other way to say that work is pending. */
#define INFINI_STATUS_NOT_READY ((infiniStatus_t)105)

#define INFINIRT_DEVICE_MARS ((infiniDevice_t)11)
#define INFINIRT_DEVICE_AMD ((infiniDevice_t)64)
#define INFINIRT_DEVICE_OPENCL ((infiniDevice_t)65)
/* Other plugins are numbered from here. Their numbers can differ between processes, so find them
 * with infinirtGetDeviceTypeByName. */
#define INFINIRT_DEVICE_FIRST_CUSTOM ((infiniDevice_t)128)

#endif
