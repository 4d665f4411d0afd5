add_library(infinirt-bench-trivial SHARED cpu/trivial.c)
target_link_libraries(infinirt-bench PRIVATE infinirt-bench-trivial)
target_sources(infinirt-bench PRIVATE cpu/contenders.c cpu/ours.c cpu/work.c cpu/cold.c
               cpu/kernel.c cpu/launch.c cpu/replay.c cpu/calls.cpp cpu/sweep_bytes.c
               cpu/sweep_work.c cpu/kernel_patterns.c cpu/blas.c cpu/eager.c)
target_link_libraries(infinirt-bench PRIVATE ${CMAKE_DL_LIBS})

# Each peer that is installed adds itself to the rows that it can run.
function(infinirt_bench_peer name source library)
  if(TARGET ${library})
    add_library(infinirt-bench-${name} OBJECT ${source})
    target_include_directories(infinirt-bench-${name} PRIVATE .)
    target_link_libraries(infinirt-bench-${name} PRIVATE infinirt ${library})
    target_link_libraries(infinirt-bench PRIVATE infinirt-bench-${name})
  else()
    message(STATUS "Benchmarks: ${name} was not found, and is left out")
  endif()
endfunction()

find_package(TBB QUIET)
infinirt_bench_peer(oneTBB cpu/peer_tbb.cpp TBB::tbb)

find_package(Taskflow QUIET)
infinirt_bench_peer(Taskflow cpu/peer_taskflow.cpp Taskflow::Taskflow)
if(Taskflow_FOUND)
  set_target_properties(infinirt-bench-Taskflow PROPERTIES CXX_STANDARD 20)
endif()

find_package(OpenMP QUIET COMPONENTS C)
infinirt_bench_peer(OpenMP cpu/peer_openmp.c OpenMP::OpenMP_C)

find_library(PTHREADPOOL_LIBRARY pthreadpool)
if(PTHREADPOOL_LIBRARY)
  add_library(pthreadpool::pthreadpool UNKNOWN IMPORTED)
  set_target_properties(pthreadpool::pthreadpool PROPERTIES IMPORTED_LOCATION ${PTHREADPOOL_LIBRARY})
endif()
infinirt_bench_peer(pthreadpool cpu/peer_pthreadpool.c pthreadpool::pthreadpool)

find_package(OpenCL QUIET)
infinirt_bench_peer(PoCL cpu/peer_pocl.c OpenCL::OpenCL)

pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
infinirt_bench_peer(StarPU cpu/peer_starpu.c PkgConfig::starpu)
