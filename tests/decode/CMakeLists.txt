if(NOT TARGET decoder)
  return()
endif()

add_compile_definitions(MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
infinirt_test(decode_tokens SOURCES tokens.c reference.c LIBRARIES decoder)
infinirt_test(decode_memory SOURCES memory.c reference.c LIBRARIES decoder)
infinirt_test(decode_kernels SOURCES kernels.c LIBRARIES decoder)
infinirt_test(decode_lanes SOURCES lanes.c reference.c LIBRARIES decoder)
infinirt_test(decode_reader SOURCES reader.c scratch.c LIBRARIES decoder)
infinirt_simulated_test(decode_native FRONTS nvidia SOURCES native.c LIBRARIES decoder)
if(TARGET test_decode_native)
  add_test(NAME decode_native_unmapped COMMAND test_decode_native)
  set_tests_properties(decode_native_unmapped PROPERTIES TIMEOUT 120
                       ENVIRONMENT INFINIRT_SIM_QUIRKS=no_virtual_memory)
  infinirt_run_on_simulator(decode_native_unmapped nvidia)
endif()

# The program fails unless its eager and replayed tokens are the same.
add_test(NAME decode_demo COMMAND decode)
add_test(NAME decode_experts COMMAND decode --experts 4 --batch 5 --layers 1 --tokens 8)

function(decode_says name pattern)
  add_test(NAME decode_${name} COMMAND decode ${ARGN})
  set_tests_properties(decode_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}")
endfunction()
decode_says(pasted_prompt "tokens: 42 12 6 24\n" --device CPU --tokens 4 --prompt "[5, 9, 2]"
            --model ${CMAKE_CURRENT_SOURCE_DIR}/models/llama/)
decode_says(dot "digraph.*causal_softmax" --layers 1 --tokens 1 --replay-only --dot /dev/stdout)
decode_says(slowest "slowest: +[0-9.]+ us  operation [0-9]+, [a-z_]+\nslowest.*digraph.*us\", color=red" --layers 1 --tokens 1
            --replay-only --slowest 2 --dot /dev/stdout)
decode_says(end "tokens: 6 29 2\n" --prompt 5,9,2 --model ${CMAKE_CURRENT_SOURCE_DIR}/models/mixtral)
decode_says(ignore_end "tokens: 6 29 2 31\n" --prompt 5,9,2 --tokens 4 --ignore-end
            --model ${CMAKE_CURRENT_SOURCE_DIR}/models/mixtral)
decode_says(text_prompt "takes token ids, such as 1,2,3, not \"Hello\"" --prompt "Hello there")
decode_says(no_kernels "no kernels for ascend" --device ascend)

add_test(NAME decode_model
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_model.py $<TARGET_FILE:decode>)
set_tests_properties(decode_model PROPERTIES LABELS model SKIP_RETURN_CODE 77 TIMEOUT 600)

# Always compiled, so that it keeps up with the reader; only fuzz.sh links it.
add_library(fuzz_reader_target OBJECT fuzz_reader.c)
target_link_libraries(fuzz_reader_target PUBLIC decoder)
if(INFINIRT_FUZZ)
  target_compile_options(decoder PUBLIC -fsanitize=fuzzer-no-link)
  add_executable(fuzz_reader scratch.c)
  target_link_libraries(fuzz_reader PRIVATE fuzz_reader_target -fsanitize=fuzzer)
endif()
