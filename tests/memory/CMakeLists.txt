set(on_cpu INFINI_RT_DEVICES=cpu TSAN_OPTIONS=atexit_sleep_ms=0)
# Clang 14's leak checker may crash on the thread-local storage of a library that was dlopened.
set(dlopen_tls ASAN_OPTIONS=intercept_tls_get_addr=0)

infinirt_test(memory_internals INTERNAL SOURCES internals.c LIBRARIES simulator_control
              ENVIRONMENT ${on_cpu})
set_tests_properties(memory_internals PROPERTIES LABELS native)

# Runs a program again on a simulated vendor, with any further variables.
function(memory_test_again part suffix front)
  set(name memory_${part}_${suffix})
  add_test(NAME ${name} COMMAND test_memory_${part})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120
                       ENVIRONMENT "INFINI_RT_DEVICES=${front},cpu;${dlopen_tls};${ARGN}")
  infinirt_run_on_simulator(${name} ${front})
endfunction()

foreach(part allocation copy graphs pool)
  infinirt_test(memory_${part} SOURCES ${part}.c LIBRARIES simulator_control
                ENVIRONMENT ${on_cpu})
  memory_test_again(${part} nvidia nvidia)
  # No virtual memory, graphs, fills or queries.
  memory_test_again(${part} kunlun kunlun)
endforeach()
memory_test_again(pool unmapped nvidia INFINIRT_SIM_QUIRKS=no_virtual_memory)

memory_test_again(pool turned_off nvidia INFINI_RT_VIRTUAL_MEMORY=off)

# In these each scenario is a process of its own.
foreach(part shared limits)
  infinirt_test(memory_${part} SOURCES ${part}.c LIBRARIES simulator_control ENVIRONMENT ${on_cpu})
  set_tests_properties(memory_${part} PROPERTIES LABELS native)
endforeach()
foreach(front nvidia amd metax moore cambricon ascend)
  memory_test_again(shared ${front} ${front})
  if(TEST memory_shared_${front})
    set_tests_properties(memory_shared_${front} PROPERTIES LABELS native)
  endif()
endforeach()

foreach(part driver growth staging)
  infinirt_simulated_test(memory_${part} FRONTS nvidia SOURCES ${part}.c LIBRARIES simulator_nvidia
                          ENVIRONMENT INFINI_RT_DEVICES=nvidia,cpu ${dlopen_tls})
endforeach()
if(TARGET test_memory_driver)
  memory_test_again(driver unmapped nvidia INFINIRT_SIM_QUIRKS=no_virtual_memory)
endif()
infinirt_simulated_test(memory_peers FRONTS nvidia kunlun SOURCES peers.c
                        ENVIRONMENT INFINI_RT_DEVICES=nvidia,kunlun,cpu ${dlopen_tls})
