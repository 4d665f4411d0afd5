# The simulated device (core/) and the vendors' libraries in front of it (fronts/). A front is laid
# out under <build>/simulator/<front> as its vendor does, and is never installed.
#
#   infinirt_simulated_test(<name> FRONTS <front>... <arguments of infinirt_test>...)
#       A cmocka program whose plugins find these fronts. It may include "simulator/control.h" and
#       call sim_control("<front>"). With `LIBRARIES simulator_nvidia` it may include <cuda.h> and
#       call the driver itself.
#   infinirt_run_on_simulator(<test> <front>...)
#       The same for a test made with add_test. Call it after setting the test's ENVIRONMENT.
#   TARGET simulator_<front>
#       Whether the front is built. `nvidia` needs cuda.h; without it both functions leave a test
#       that says it was skipped.
#
# By hand: LD_LIBRARY_PATH=$PWD/build/simulator/nvidia/lib build/bin/infinirt check nvidia

set(root ${PROJECT_BINARY_DIR}/simulator)

# Linked into each front, which so has a device of its own.
file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(simulator_core OBJECT ${core_sources})
set_target_properties(simulator_core PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)
target_link_libraries(simulator_core PUBLIC Threads::Threads)

add_library(simulator_control INTERFACE)
target_compile_definitions(simulator_control INTERFACE SIM_ROOT="${root}")
target_link_libraries(simulator_control INTERFACE ${CMAKE_DL_LIBS})

# simulator_library(<target> <path under the root> <source>...)
function(simulator_library target path)
  get_filename_component(folder ${root}/${path} DIRECTORY)
  get_filename_component(file ${path} NAME)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
                        LIBRARY_OUTPUT_DIRECTORY ${folder} C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)
endfunction()

function(simulator_link path target)
  get_filename_component(folder ${root}/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${target} ${root}/${path} SYMBOLIC)
endfunction()

# simulator_front(<front> <library's path under its folder> <variable>=<folder under it> <source>...)
function(simulator_front front path setting)
  simulator_library(simulator_${front} ${front}/${path} ${ARGN})
  target_link_libraries(simulator_${front} PRIVATE simulator_core)
  simulator_link(${front}/control.so ${path})
  string(REPLACE "=" "=path_list_prepend:${root}/${front}" setting ${setting})
  if(NOT setting MATCHES "^LD_LIBRARY_PATH")
    string(REPLACE "=path_list_prepend:" "=set:" setting ${setting})
  endif()
  set_target_properties(simulator_${front} PROPERTIES SIMULATOR_SETTING ${setting})
endfunction()

find_path(INFINIRT_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(INFINIRT_CUDA_INCLUDE_DIR)
  simulator_front(nvidia lib/libcuda.so.1 LD_LIBRARY_PATH=/lib fronts/nvidia/devices.c
                  fronts/nvidia/memory.c fronts/nvidia/streams.c fronts/nvidia/graphs.c)
  target_include_directories(simulator_nvidia SYSTEM PUBLIC ${INFINIRT_CUDA_INCLUDE_DIR})
  simulator_library(simulator_nvml nvidia/lib/libnvidia-ml.so.1 fronts/nvidia/nvml.c)
  add_dependencies(simulator_nvidia simulator_nvml)
else()
  message(STATUS "No cuda.h: the tests on the simulated NVIDIA driver will be skipped")
endif()

include(fronts/vendors.cmake OPTIONAL)

function(infinirt_run_on_simulator test)
  foreach(front IN LISTS ARGN)
    if(NOT TARGET simulator_${front})
      set_tests_properties(${test} PROPERTIES DISABLED ON)
      return()
    endif()
    get_target_property(setting simulator_${front} SIMULATOR_SETTING)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT_MODIFICATION ${setting})
  endforeach()
endfunction()

function(infinirt_simulated_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INTERNAL" "" "FRONTS;SOURCES;LIBRARIES;ENVIRONMENT")
  foreach(front IN LISTS arg_FRONTS)
    if(NOT TARGET simulator_${front})
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: no simulated ${front}")
      set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
      return()
    endif()
  endforeach()
  if(arg_INTERNAL)
    set(internal INTERNAL)
  endif()
  infinirt_test(${name} ${internal} SOURCES ${arg_SOURCES}
                LIBRARIES simulator_control ${arg_LIBRARIES} ENVIRONMENT ${arg_ENVIRONMENT})
  infinirt_run_on_simulator(${name} ${arg_FRONTS})
  foreach(front IN LISTS arg_FRONTS)
    add_dependencies(test_${name} simulator_${front})
    string(REGEX REPLACE "_.*" "" vendor ${front})
    if(TARGET infinirt_${vendor})
      add_dependencies(test_${name} infinirt_${vendor})
    endif()
  endforeach()
endfunction()
