/* The limits that control groups, version 1 or 2, put on this process. */
#ifndef RT_CGROUP_H
#define RT_CGROUP_H

#include <stdint.h>

/* `proc` is the folder that holds the process's `cgroup` and `mountinfo`. */
#define RT_PROC_SELF "/proc/self"

/* Lowers `cpus` to the tightest quota of the group and its ancestors, in whole CPUs, at least 1. */
unsigned rt_cgroup_limit_cpus(const char *proc, unsigned cpus);

/* Lowers the host's figures to the tightest limits. Reclaimable cache counts as free. */
void rt_cgroup_limit_memory(const char *proc, uint64_t *free_bytes, uint64_t *total_bytes);

/* The number after `key` at the start of a line of `folder`/`file`, or else `fallback`. */
uint64_t rt_read_number(const char *folder, const char *file, const char *key, uint64_t fallback);

#endif
