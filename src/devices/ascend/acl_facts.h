/* ACL's numbers and layouts. A test compares them with Huawei's headers. */
#ifndef ASCEND_ACL_FACTS_H
#define ASCEND_ACL_FACTS_H

#include <stdint.h>

enum {
    ALREADY_INITIALIZED = 100002,
    NO_HOST_MEMORY = 200000,
    NOT_SUPPORTED = 207000,
    NOT_READY = -1, /* ours: ACL's queries answer through a parameter */
    HBM = 1,
    AI_CORES = 101,
    TOTAL_MEMORY = 301,
    EVENT_FOR_WAITS = 1,
    EVENT_FOR_TIMING = 8,
    ON_HOST = 0,
    ON_DEVICE = 1,
    UNREGISTERED = 2,
    INT32 = 3,
    PLAIN_FORMAT = 2,
    /* Operators may touch this much past a block, after rounding its size up to it. */
    SPARE_BYTES = 32,
    /* A graph keeps a stream for each of its branches, up to 8, out of the device's 1024 or more.
     */
    MOST_GRAPHS = 120,
};

typedef struct {
    uint32_t device;
    int place; /* ON_HOST and so on */
    uint32_t page_bytes, reserved[4];
} acl_pointer;

#endif
