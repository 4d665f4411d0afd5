target_sources(infinirt-bench PRIVATE trace.c)
