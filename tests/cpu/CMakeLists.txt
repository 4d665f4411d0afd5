infinirt_test(cpu_cgroup INTERNAL SOURCES cgroup.c)
infinirt_test(cpu_memory INTERNAL SOURCES memory.c)
infinirt_test(cpu_loop INTERNAL SOURCES loop.c ENVIRONMENT INFINI_RT_THREADS=5)
infinirt_test(cpu_fp_mode SOURCES fp_mode.c LIBRARIES m ENVIRONMENT INFINI_RT_THREADS=3)
infinirt_test(cpu_queue SOURCES queue.c)
infinirt_test(cpu_process INTERNAL SOURCES process.c
              ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0)
target_link_options(test_cpu_process PRIVATE LINKER:--wrap=pthread_create)
set_tests_properties(cpu_process PROPERTIES LABELS native)

foreach(threads 1 6)
  add_test(NAME cpu_queue_${threads}_threads COMMAND test_cpu_queue)
  set_tests_properties(cpu_queue_${threads}_threads PROPERTIES TIMEOUT 120
                       ENVIRONMENT INFINI_RT_THREADS=${threads})
endforeach()
