/* Host memory: allocation, address ranges that grow in place, and how much there is. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/settings.h"
#include "devices/cpu/cpu.h"

enum { ALIGNMENT = 64, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

/* Stands just before each allocation. */
typedef struct {
    void *base;
    size_t mapped_bytes; /* 0 if `base` is malloc's */
} block_header;

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

size_t rt_cpu_host_memory(void) { return (size_t)sysconf(_SC_PHYS_PAGES) * page_size(); }

size_t rt_cpu_memory_limit(void) {
    static atomic_size_t known;
    size_t limit = known, free_bytes;
    if (RT_UNLIKELY(!limit)) {
        rt_cpu_memory_info(NULL, &free_bytes, &limit);
        known = limit;
    }
    return limit;
}

infiniStatus_t rt_cpu_memory_info(void *device, size_t *free_bytes, size_t *total_bytes) {
    (void)device;
    uint64_t total = rt_cpu_host_memory();
    uint64_t unused = (uint64_t)sysconf(_SC_AVPHYS_PAGES) * page_size();
    uint64_t available = rt_read_number("/proc", "meminfo", "MemAvailable:", unused / 1024) * 1024;
    rt_cgroup_limit_memory(RT_PROC_SELF, &available, &total);
    *free_bytes = RT_MIN(available, total);
    *total_bytes = total;
    return RT_OK;
}

static infiniStatus_t fail_for(const char *action, size_t size, int error) {
    return rt_fail(INFINI_STATUS_OUT_OF_MEMORY, "cannot %s %zu bytes: %s", action, size,
                   strerror(error));
}

static void ask_for_huge_pages(void *ptr, size_t size) {
    if (!rt_settings.no_huge_pages) {
        madvise(ptr, size, MADV_HUGEPAGE);
    }
}

/* Maps `size` bytes that start on a huge page, and `lead` bytes before them; both in pages. */
static char *map_aligned(size_t lead, size_t size, int protection) {
    size_t padded = lead + size + RT_CPU_HUGE_PAGE;
    char *base = mmap(NULL, padded, protection, ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        return NULL;
    }
    size_t skipped = rt_align_up((uintptr_t)base + lead, RT_CPU_HUGE_PAGE) - lead - (uintptr_t)base;
    if (skipped) {
        munmap(base, skipped);
    }
    munmap(base + skipped + lead + size, RT_CPU_HUGE_PAGE - skipped);
    return base + skipped + lead;
}

infiniStatus_t rt_cpu_allocate(void *device, size_t size, void **ptr) {
    (void)device;
    char *block = NULL;
    block_header header = {0};
    if (size < RT_CPU_HUGE_PAGE) {
        /* Several times quicker than aligned_alloc, which misses malloc's per-thread cache. */
        header.base = malloc(size + sizeof header + ALIGNMENT - 1);
        if (header.base) {
            uintptr_t base = (uintptr_t)header.base;
            block = (char *)header.base + (rt_align_up(base + sizeof header, ALIGNMENT) - base);
        }
    } else if (size < SIZE_MAX / 2) {
        size_t page = page_size(), length = rt_align_up(size, page);
        block = map_aligned(page, length, PROT_READ | PROT_WRITE);
        if (block) {
            header = (block_header){block - page, page + length};
            ask_for_huge_pages(header.base, header.mapped_bytes);
        }
    }
    if (!block) {
        return fail_for("allocate", size, ENOMEM);
    }
    ((block_header *)block)[-1] = header;
    *ptr = block;
    return RT_OK;
}

infiniStatus_t rt_cpu_free(void *device, void *ptr) {
    block_header header = ((block_header *)ptr)[-1];
    if (header.mapped_bytes) {
        return rt_cpu_address_free(device, header.base, header.mapped_bytes);
    }
    free(header.base);
    return RT_OK;
}

infiniStatus_t rt_cpu_address_reserve(void *device, size_t size, void **ptr) {
    (void)device;
    *ptr = size < SIZE_MAX / 2 ? map_aligned(0, size, PROT_NONE) : NULL;
    return *ptr ? RT_OK : fail_for("reserve addresses for", size, ENOMEM);
}

infiniStatus_t rt_cpu_address_free(void *device, void *ptr, size_t size) {
    (void)device;
    return munmap(ptr, size) == 0 ? RT_OK : fail_for("release", size, errno);
}

infiniStatus_t rt_cpu_map(void *device, void *ptr, size_t size) {
    (void)device;
    /* Not a fixed mmap, whose failure may leave a hole in the reserved range. */
    if (mprotect(ptr, size, PROT_READ | PROT_WRITE) != 0) {
        return fail_for("map", size, errno);
    }
    ask_for_huge_pages(ptr, size);
    return RT_OK;
}

/* The kernel can unmap any part of a mapping. */
infiniStatus_t rt_cpu_map_pieces(void *device, void *ptr, size_t size, size_t piece) {
    (void)piece;
    return rt_cpu_map(device, ptr, size);
}

infiniStatus_t rt_cpu_unmap(void *device, void *ptr, size_t size) {
    (void)device;
    void *fresh = mmap(ptr, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
    return fresh == ptr ? RT_OK : fail_for("unmap", size, errno);
}
