/* The plugins that INFINIRT_BUILTIN_PLUGINS links into the library. */
#ifndef RT_BUILTIN_PLUGINS_H
#define RT_BUILTIN_PLUGINS_H

#include <infini/rt/plugin.h>

typedef __typeof__(infinirtPluginInit) rt_plugin_init;

/* NULL if the library holds no plugin of this name. */
rt_plugin_init *rt_builtin_plugin(const char *name);

#endif
