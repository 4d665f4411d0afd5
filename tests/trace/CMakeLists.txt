pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)

infinirt_test(log SOURCES log.c)
infinirt_test(trace SOURCES trace.c LIBRARIES PkgConfig::cjson ${CMAKE_DL_LIBS}
              ENVIRONMENT TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0)
target_compile_definitions(test_trace PRIVATE LIBRARY_PATH="$<TARGET_FILE:infinirt>")

# The mock profiler is built against NVIDIA's own headers, which is what checks our side of NVTX.
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include)
if(NVTX_INCLUDE_DIR)
  add_library(mock_profiler MODULE mock_profiler.c)
  target_include_directories(mock_profiler SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
  infinirt_test(nvtx SOURCES nvtx.c LIBRARIES ${CMAKE_DL_LIBS})
  add_dependencies(test_nvtx mock_profiler)
  target_compile_definitions(test_nvtx PRIVATE PROFILER_PATH="$<TARGET_FILE:mock_profiler>")
else()
  message(STATUS "No nvtx3 headers: the NVTX test is left out")
endif()
