infinirt_test(plugin_offsets SOURCES offsets.c)

add_test(NAME plugin_kit COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/out_of_tree.sh ${CMAKE_COMMAND}
         ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/examples/plugin ${CMAKE_INSTALL_BINDIR}
         ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_INCLUDEDIR})
set_tests_properties(plugin_kit PROPERTIES LABELS package TIMEOUT 180
                     ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
