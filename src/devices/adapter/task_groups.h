/* Ascend's run instances, and patching them through task groups. */
#ifndef ADAPTER_TASK_GROUPS_H
#define ADAPTER_TASK_GROUPS_H

#include "device.h"

/* A run instance is both the graph and its executables, so they share it. */
typedef struct {
    void *instance;
    atomic_uint owners;
    /* Only if it has parts: an event after its latest launch or patch, and the stream of that. */
    void *last_use, *last_stream;
    bool has_been_used;
    pthread_mutex_t lock;
} shared_graph;

/* Adds the task-group and patch slots to a finished table, whose graphs are `shared_graph`s. Parts
 * are made only on a device that passes self_test_patches with `fill`. */
void adapter_add_task_groups(infinirtPlugin_t *plugin, kernel_fill fill);

#endif
