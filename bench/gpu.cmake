# The rows for NVIDIA GPUs. They need cuda.h to build, and open the driver when they run.
find_path(INFINIRT_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(NOT INFINIRT_CUDA_INCLUDE_DIR)
  target_sources(infinirt-bench PRIVATE gpu/absent.c)
  return()
endif()

# The conformance suite's kernels, and a copy whose axpb_u32 waits for the kernel before it.
set(ptx_file ${PROJECT_SOURCE_DIR}/tools/conformance/kernels.ptx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ptx_file})
file(READ ${ptx_file} plain_ptx)
string(REGEX REPLACE "\\.version [0-9.]+\n\\.target sm_[0-9]+" ".version 7.8\n.target sm_90"
       dependent_ptx "${plain_ptx}")
string(REGEX REPLACE "(mov.u32 %block, %ctaid.x;)"
       "griddepcontrol.launch_dependents;\ngriddepcontrol.wait;\n\\1" dependent_ptx "${dependent_ptx}")
if(NOT dependent_ptx MATCHES "sm_90.*griddepcontrol")
  message(FATAL_ERROR "${ptx_file} has changed: bench/gpu.cmake cannot derive its dependent kernel")
endif()
foreach(name IN ITEMS plain_ptx dependent_ptx)
  string(HEX "${${name}}" hex)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
  file(CONFIGURE OUTPUT gpu_${name}.inc CONTENT "${bytes}0\n")
endforeach()

add_library(infinirt-bench-gpu OBJECT gpu/gpu.c gpu/calls.c gpu/graphs.c gpu/memory.c
            gpu/steps.c)
target_include_directories(infinirt-bench-gpu PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(infinirt-bench-gpu SYSTEM PRIVATE ${INFINIRT_CUDA_INCLUDE_DIR})
target_link_libraries(infinirt-bench-gpu PUBLIC infinirt ${CMAKE_DL_LIBS})
target_link_libraries(infinirt-bench PRIVATE infinirt-bench-gpu)
add_dependencies(infinirt-bench infinirt_nvidia)

if(COMMAND infinirt_run_on_simulator)
  add_test(NAME bench_gpu_logic COMMAND infinirt-bench gpu)
  set_tests_properties(bench_gpu_logic PROPERTIES TIMEOUT 120
                       PASS_REGULAR_EXPRESSION "gpu_memory/.*simulated.* goals met, 0 missed"
                       FAIL_REGULAR_EXPRESSION "gpu_[a-z]+: |no NVIDIA")
  infinirt_run_on_simulator(bench_gpu_logic nvidia)
endif()
