# The simulated device (core/) and the vendors' libraries in front of it (fronts/). A front is laid
# out under <build>/simulator/<front> as its vendor does, and is never installed.
# fronts/vendors.cmake lists them.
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

function(simulator_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC Threads::Threads)
endfunction()

# Linked into each front, which so has a device of its own.
file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
simulator_objects(simulator_core ${core_sources})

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

# simulator_front(<front> <library's path in its folder> [ROOT <variable>] [SEARCH <folder>]
#                 OBJECTS <target>... [LINKS <path>...] [ONLY <symbol>...] [WITHOUT <symbol>...])
# Tests find it through ROOT, which is set to its folder, or through SEARCH, which joins the
# loader's path. LINKS are more names for the library.
function(simulator_front front path)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "ROOT;SEARCH" "OBJECTS;LINKS;ONLY;WITHOUT")
  set(target simulator_${front})
  simulator_library(${target} ${front}/${path})
  target_link_libraries(${target} PRIVATE simulator_core ${arg_OBJECTS})
  foreach(link IN LISTS arg_LINKS ITEMS control.so)
    get_filename_component(folder ${root}/${front}/${link} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${root}/${front}/${path} ${root}/${front}/${link} SYMBOLIC)
  endforeach()
  if(arg_ONLY OR arg_WITHOUT)
    set(exports "{ local: ${arg_WITHOUT}; };")
    if(arg_ONLY)
      set(exports "{ global: infinirtSimControl;${arg_ONLY}; local: *; };")
    endif()
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${front}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "${exports}\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
  endif()
  if(arg_ROOT)
    list(APPEND settings ${arg_ROOT}=set:${root}/${front})
  endif()
  if(arg_SEARCH)
    list(APPEND settings LD_LIBRARY_PATH=path_list_prepend:${root}/${front}/${arg_SEARCH})
  endif()
  set_target_properties(${target} PROPERTIES SIMULATOR_SETTING "${settings}")
endfunction()

include(fronts/vendors.cmake)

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
    add_dependencies(test_${name} infinirt_${vendor})
  endforeach()
endfunction()
