/* Stands in for InfiniCore's header of this name: its guard, and enough of its names to clash with
 * ours or to be missed. Like the one in development there, it has a device that ours lacks. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#ifndef __INFINICORE_API_H__
#define __INFINICORE_API_H__

#define __export
#ifdef __cplusplus
#define __INFINI_C extern "C"
#else
#define __INFINI_C
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

/* clang-format off */
typedef enum {
    INFINI_STATUS_SUCCESS, INFINI_STATUS_INTERNAL_ERROR, INFINI_STATUS_NOT_IMPLEMENTED,
    INFINI_STATUS_BAD_PARAM, INFINI_STATUS_NULL_POINTER = 4, INFINI_STATUS_INSUFFICIENT_WORKSPACE = 13
} infiniStatus_t;
typedef enum {
    INFINI_DEVICE_CPU, INFINI_DEVICE_NVIDIA, INFINI_DEVICE_CAMBRICON, INFINI_DEVICE_ASCEND,
    INFINI_DEVICE_METAX, INFINI_DEVICE_MOORE, INFINI_DEVICE_ILUVATAR, INFINI_DEVICE_KUNLUN,
    INFINI_DEVICE_HYGON, INFINI_DEVICE_QY, INFINI_DEVICE_ALI, INFINI_DEVICE_MARS,
    INFINI_DEVICE_TYPE_COUNT
} infiniDevice_t;
typedef enum { INFINI_DTYPE_F32 = 13, INFINI_DTYPE_BF16 = 19 } infiniDtype_t;
/* clang-format on */

#endif
