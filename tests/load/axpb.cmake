include_guard(GLOBAL)

add_library(axpb OBJECT ${CMAKE_CURRENT_LIST_DIR}/axpb.c)
target_include_directories(axpb PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(axpb PRIVATE
                           KERNELS_PATH="${PROJECT_SOURCE_DIR}/tools/conformance/kernels.ptx")

# As infinirt_test, with axpb.h, run once on the CPU and once on the simulated NVIDIA device.
# Children start threads after a fork, and many exit, so ThreadSanitizer is told to expect that.
function(infinirt_test_on_both name)
  set(environment TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0
                  INFINI_RT_ROOT=${PROJECT_BINARY_DIR})
  infinirt_test(${name} ${ARGN} ENVIRONMENT ${environment})
  target_link_libraries(test_${name} PRIVATE axpb simulator_control)
  add_test(NAME ${name}_simulated COMMAND test_${name})
  list(APPEND environment INFINIRT_TEST_DEVICE=nvidia)
  set_tests_properties(${name}_simulated PROPERTIES TIMEOUT 120 ENVIRONMENT "${environment}")
  infinirt_run_on_simulator(${name}_simulated nvidia)
  if(TARGET simulator_nvidia)
    add_dependencies(test_${name} simulator_nvidia infinirt_nvidia)
  endif()
endfunction()
