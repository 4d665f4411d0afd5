/* What CUDA's driver and runtime share with the runtimes that follow them. */
#ifndef DEVICES_CUDA_FAMILY_H
#define DEVICES_CUDA_FAMILY_H

#include "host.h"

enum {

    CUDA_FAMILY_NO_CONTEXT = 201,
    CUDA_FAMILY_NOT_READY = 600,
    /* Event flags: the reverse of ours. */
    CUDA_FAMILY_EVENT_BLOCKING = 1,
    CUDA_FAMILY_EVENT_UNTIMED = 2,
};

/* The status for one of CUDA's error codes. */
infiniStatus_t cuda_family_status(int code);

/* The `extra` list of a launch whose parameters are packed in one buffer. `end` closes it; the
 * NULLs after that stop a library that expects another marker. */
#define PACKED_ARGUMENTS(args, size, end)                                                          \
    ((void *[]){(void *)1, (void *)(args), (void *)2, (size), (void *)(uintptr_t)(end), NULL, NULL})

typedef int (*cuda_family_launcher)(void *function, unsigned grid_x, unsigned grid_y,
                                    unsigned grid_z, unsigned block_x, unsigned block_y,
                                    unsigned block_z, unsigned shared_bytes, void *stream,
                                    void **parameters, void **extra);

static inline int cuda_family_launch(cuda_family_launcher launch, void *function,
                                     const infinirtLaunchConfig_t *config, void *stream,
                                     void **extra) {
    const uint32_t *grid = config->grid, *block = config->block;
    return launch(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                  config->shared_bytes, stream, NULL, extra);
}

/* For a driver that cannot say where a kernel's parameters end, yet refuses a buffer that includes
 * a struct's trailing padding. Lowers `*size`, which `extra` points to, until the launch is taken.
 */
int cuda_family_launch_trimming(cuda_family_launcher launch, void *function,
                                const infinirtLaunchConfig_t *config, void *stream, void **extra,
                                size_t *size);

#endif
