/* The device under test, and dst[i] = a * src[i] + b on it, as a kernel and as an operation. */
#ifndef TESTS_LOAD_AXPB_H
#define TESTS_LOAD_AXPB_H

#include <stdatomic.h>
#include <stdbool.h>

#include <infini/rt.h>

enum { WORDS = 64, BYTES = WORDS * sizeof(uint32_t) };

/* NVIDIA if INFINIRT_TEST_DEVICE is "nvidia", and else the CPU. */
infiniDevice_t tested_device(void);
bool testing_cpu(void);

/* PTX with the kernel "axpb_u32". */
const char *axpb_image(void);
void axpb_on_cpu(const void *args, size_t first_block, size_t end_block);
/* For the current device. */
infinirtKernel_t axpb_create(void);

typedef struct {
    infinirtKernel_t kernel;
    uint32_t a, b;
} axpb;

infiniStatus_t axpb_launch(axpb how, void *dst, const void *src, infinirtStream_t stream);
infiniStatus_t axpb_launch_op(axpb how, uint32_t flags, void *dst, void *src,
                              infinirtStream_t stream);

/* Operations launched, less those released. */
extern atomic_long axpb_unreleased;

#endif
