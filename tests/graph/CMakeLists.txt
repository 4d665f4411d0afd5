add_library(graph_fixture OBJECT fixture.c)
target_include_directories(graph_fixture PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(graph_fixture PUBLIC infinirt PkgConfig::cmocka)

infinirt_test(graph_planning SOURCES planning.c LIBRARIES graph_fixture
              ENVIRONMENT INFINI_RT_THREADS=4)
infinirt_test(graph_random SOURCES random_programs.c generator.c
              LIBRARIES graph_fixture simulator_control ENVIRONMENT INFINI_RT_THREADS=4)
infinirt_test(graph_nesting SOURCES nesting.c LIBRARIES graph_fixture)
infinirt_test(graph_record_again SOURCES record_again.c)
infinirt_test(graph_flow INTERNAL SOURCES flow.c ENVIRONMENT INFINI_RT_THREADS=3)
infinirt_test(graph_check SOURCES check_mode.c LIBRARIES graph_fixture
              ENVIRONMENT INFINI_RT_CHECK=1)
infinirt_simulated_test(graph_native FRONTS nvidia SOURCES native.c
                        LIBRARIES graph_fixture simulator_nvidia ENVIRONMENT TEST_DEVICE=nvidia)
infinirt_simulated_test(graph_patches FRONTS nvidia SOURCES patches.c
                        LIBRARIES graph_fixture simulator_nvidia ENVIRONMENT TEST_DEVICE=nvidia)
infinirt_simulated_test(graph_hosts FRONTS nvidia SOURCES hosts.c
                        LIBRARIES graph_fixture simulator_nvidia)
infinirt_simulated_test(graph_check_native FRONTS nvidia SOURCES check_native.c
                        LIBRARIES graph_fixture simulator_nvidia
                        ENVIRONMENT TEST_DEVICE=nvidia INFINI_RT_CHECK=1)

# graph_rerun(<name> <program> <front, or cpu> [<variable>=<value>...])
function(graph_rerun name program device)
  add_test(NAME ${name} COMMAND test_${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "TEST_DEVICE=${device};${ARGN}")
  if(CMAKE_C_FLAGS MATCHES "-fsanitize")
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT SEEDS=3)
  endif()
  if(NOT device STREQUAL cpu)
    infinirt_run_on_simulator(${name} ${device})
  endif()
endfunction()

graph_rerun(graph_random_checked graph_random cpu INFINI_RT_CHECK=1)
graph_rerun(graph_random_nvidia graph_random nvidia)
graph_rerun(graph_random_nvidia_checked graph_random nvidia INFINI_RT_CHECK=1 SEEDS=6)
graph_rerun(graph_random_nvidia_unmapped graph_random nvidia INFINIRT_SIM_QUIRKS=no_virtual_memory)
graph_rerun(graph_random_traced graph_random cpu
            INFINI_RT_TRACE=${CMAKE_CURRENT_BINARY_DIR}/random.json SEEDS=5)
graph_rerun(graph_random_nvidia_traced graph_random nvidia
            INFINI_RT_TRACE=${CMAKE_CURRENT_BINARY_DIR}/random_nvidia.json SEEDS=5)
graph_rerun(graph_random_ascend graph_random ascend)
graph_rerun(graph_random_amd graph_random amd SEEDS=10)
graph_rerun(graph_random_kunlun graph_random kunlun SEEDS=4)
graph_rerun(graph_nesting_nvidia graph_nesting nvidia)
infinirt_test(graph_rings SOURCES rings.c LIBRARIES graph_fixture simulator_control)
foreach(front IN ITEMS nvidia ascend amd)
  graph_rerun(graph_rings_${front} graph_rings ${front})
endforeach()
graph_rerun(graph_check_nvidia graph_check nvidia INFINI_RT_CHECK=1)
