/* The folders where plugins are looked for. */
#ifndef RT_PLUGIN_FOLDERS_H
#define RT_PLUGIN_FOLDERS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* In order: INFINI_RT_ROOT's two, the one beside the library's file, and the one beside the
 * symbolic link through which it was loaded. */
enum { RT_ROOT_FOLDERS = 2, RT_PLUGIN_FOLDERS = 4 };

/* Returns false if this process has no such folder to try. */
bool rt_plugin_folder(size_t index, char folder[PATH_MAX]);

#endif
