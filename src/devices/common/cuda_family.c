#include "cuda_family.h"

infiniStatus_t cuda_family_status(int code) {
    switch (code) {
    case 2:
        return INFINI_STATUS_OUT_OF_MEMORY;
    case 1:   /* invalid value */
    case 9:   /* invalid launch configuration */
    case 12:  /* invalid pitch */
    case 17:  /* invalid device pointer */
    case 21:  /* invalid copy direction */
    case 200: /* invalid image */
    case 218: /* invalid PTX */
    case 300: /* invalid source */
    case 400: /* invalid handle */
    case 500: /* no such symbol */
    case 701: /* the launch needs too much */
    case 712: /* registered already */
    case 713: /* not registered */
        return INFINI_STATUS_BAD_PARAM;
    case 34:  /* link stub */
    case 35:  /* the driver is too old, or missing */
    case 46:  /* device unavailable */
    case 100: /* no device */
    case 101: /* invalid device */
        return INFINI_STATUS_DEVICE_NOT_FOUND;
    case 3: /* not initialised */
    case 4: /* shut down */
        return INFINI_STATUS_DEVICE_NOT_INITIALIZED;
    case 209: /* no code for this GPU */
    case 222: /* PTX too new */
        return INFINI_STATUS_DEVICE_ARCHITECTURE_NOT_SUPPORTED;
    case 36:  /* needs a newer driver */
    case 801: /* not supported */
        return INFINI_STATUS_NOT_IMPLEMENTED;
    case 401:         /* illegal state */
    case 600:         /* not ready */
    case 800:         /* not permitted */
    case 900 ... 908: /* capture */
    case 910:         /* the update was refused */
        return INFINI_STATUS_INVALID_STATE;
    case 214:         /* uncorrectable memory error */
    case 220:         /* uncorrectable link error */
    case 226:         /* contained exception */
    case 700:         /* illegal address */
    case 702:         /* timeout */
    case 709:         /* the context was destroyed */
    case 710:         /* assertion */
    case 714 ... 719: /* other kernel faults */
    case 721:         /* tensor memory left allocated */
    case 810:         /* MPS ended this client */
    case 911:         /* an external device failed */
        return INFINI_STATUS_DEVICE_LOST;
    default:
        return INFINI_STATUS_INTERNAL_ERROR;
    }
}

int cuda_family_launch_trimming(cuda_family_launcher launch, void *function,
                                const infinirtLaunchConfig_t *config, void *stream, void **extra,
                                size_t *size) {
    enum { OUT_OF_RESOURCES = 701, MAX_ALIGNMENT = 16 };
    size_t alignment = *size % MAX_ALIGNMENT ? *size & -*size : MAX_ALIGNMENT;
    int first = cuda_family_launch(launch, function, config, stream, extra), code = first;
    for (size_t padding = 1; code == OUT_OF_RESOURCES && *size && padding < alignment; ++padding) {
        --*size;
        code = cuda_family_launch(launch, function, config, stream, extra);
    }
    return code == 0 ? 0 : first;
}
