#include "runtime/builtin_plugins.h"

#include <string.h>

#include "base/compiler.h"

/* cmake/BuiltinPlugins.cmake sets it to PLUGIN(name) for each, and renames their entry points. */
#ifndef RT_BUILTIN_PLUGINS
#define RT_BUILTIN_PLUGINS
#endif

/* A hidden declaration also keeps the definition out of the library's exports. */
#define PLUGIN(name) RT_HIDDEN rt_plugin_init rt_builtin_##name;
RT_BUILTIN_PLUGINS
#undef PLUGIN

static const struct builtin {
    const char *name;
    rt_plugin_init *init;
} plugins[] = {
#define PLUGIN(name) {#name, rt_builtin_##name},
    RT_BUILTIN_PLUGINS{NULL, NULL}};

rt_plugin_init *rt_builtin_plugin(const char *name) {
    const struct builtin *plugin = plugins;
    while (plugin->name && strcmp(plugin->name, name) != 0) {
        plugin++;
    }
    return plugin->init;
}
