enable_language(CXX)
# The hardware check builds this on a bare machine, so every other library must be optional.
find_package(PkgConfig QUIET)

add_executable(infinirt-bench main.c measure.c results.c)
target_include_directories(infinirt-bench PRIVATE .)
target_link_libraries(infinirt-bench PRIVATE infinirt Threads::Threads m)
add_custom_target(bench COMMAND infinirt-bench USES_TERMINAL)

# Each area adds its sources and libraries to infinirt-bench.
file(GLOB areas CONFIGURE_DEPENDS *.cmake)
foreach(area IN LISTS areas)
  include(${area})
endforeach()
