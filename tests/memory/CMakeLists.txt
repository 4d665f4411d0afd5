infinirt_test(memory_internals INTERNAL SOURCES internals.c ENVIRONMENT INFINI_RT_DEVICES=cpu)
set_tests_properties(memory_internals PROPERTIES LABELS native)

foreach(part allocation copy pool)
  infinirt_test(memory_${part} SOURCES ${part}.c ENVIRONMENT INFINI_RT_DEVICES=cpu)
endforeach()
