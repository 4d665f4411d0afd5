set(routes pkg_config find_package root broken_root moved_lib64 packages fetch_content lone_file
    other_root link_tree builtin_plugins)
if(INFINIRT_BUILD_EXAMPLES)
  list(APPEND routes example)
endif()
foreach(route IN LISTS routes)
  add_test(NAME package_${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh ${route}
           ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
  set_tests_properties(package_${route} PROPERTIES LABELS package TIMEOUT 600
                       ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()

# Built here too, so that it gets the project's warnings and static analysis.
add_executable(package_consumer consumer/main.c)
target_link_libraries(package_consumer PRIVATE InfiniRT::infinirt)
