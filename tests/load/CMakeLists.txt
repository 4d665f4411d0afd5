include(axpb.cmake)
infinirt_test_on_both(load SOURCES main.c lane.c step.c graph.c neighbour.c)
infinirt_simulated_test(load_reuse FRONTS nvidia SOURCES reuse.c)
