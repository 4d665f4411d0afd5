target_sources(infinirt-bench PRIVATE memory.c memory_footprint.c memory_scale.c)
target_link_libraries(infinirt-bench PRIVATE ${CMAKE_DL_LIBS})
