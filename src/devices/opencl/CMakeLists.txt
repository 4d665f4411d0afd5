infinirt_plugin(opencl SOURCES plugin.c discovery.c streams.c events.c host_funcs.c memory.c
                               kernels.c parameters.c)
