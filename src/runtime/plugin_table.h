/* Normalises a plugin's table once, so that each later call needs only a test for NULL. */
#ifndef RT_PLUGIN_TABLE_H
#define RT_PLUGIN_TABLE_H

#include <infini/rt/plugin.h>

/* Refuses a table of another ABI, or one that lacks a required slot. */
infiniStatus_t rt_plugin_table_copy(const infinirtPlugin_t *theirs, infinirtPlugin_t *ours);

/* Drops each capability that lacks a slot, and the slots of each capability that is not set. */
void rt_plugin_table_reconcile(infinirtPlugin_t *ops, infinirtDeviceProperties_t *properties);

#endif
