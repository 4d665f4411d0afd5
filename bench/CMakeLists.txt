enable_language(CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)

add_executable(infinirt-bench main.c measure.c results.c)
target_include_directories(infinirt-bench PRIVATE .)
target_link_libraries(infinirt-bench PRIVATE infinirt PkgConfig::cjson Threads::Threads m)
add_custom_target(bench COMMAND infinirt-bench USES_TERMINAL)

# Each area adds its sources and libraries to infinirt-bench.
file(GLOB areas CONFIGURE_DEPENDS *.cmake)
foreach(area IN LISTS areas)
  include(${area})
endforeach()
