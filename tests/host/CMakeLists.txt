include(../load/axpb.cmake)
infinirt_test_on_both(host_fork SOURCES fork.c busy.c)
infinirt_test_on_both(host_process SOURCES process.c busy.c)
infinirt_test_on_both(host_loading SOURCES loading.c busy.c)
target_compile_definitions(test_host_loading PRIVATE LIBRARY_PATH="$<TARGET_FILE:infinirt>")
if(CMAKE_C_FLAGS MATCHES "-fsanitize=")
  target_compile_definitions(test_host_fork PRIVATE SANITIZED)
endif()

add_test(NAME host_loading_without_static_tls COMMAND test_host_loading)
set_tests_properties(host_loading_without_static_tls PROPERTIES TIMEOUT 120 ENVIRONMENT
  "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0;TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0")

enable_language(CXX)
infinirt_test_on_both(host_unwinding SOURCES unwinding.cpp)

infinirt_test(host_openmp SOURCES openmp.c LIBRARIES ${CMAKE_DL_LIBS} ENVIRONMENT OMP_PROC_BIND=true)
