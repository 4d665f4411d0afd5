target_sources(infinirt-bench PRIVATE bridge_scale.c cpu/change.c)
