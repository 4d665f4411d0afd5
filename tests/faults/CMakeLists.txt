include(../load/axpb.cmake)

set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.txt)
add_custom_command(OUTPUT ${exports} DEPENDS infinirt VERBATIM
                   COMMAND ${CMAKE_NM} -D -P --defined-only $<TARGET_FILE:infinirt> > ${exports})
add_custom_target(exported_symbols DEPENDS ${exports})

infinirt_test_on_both(faults_arguments SOURCES arguments.c spoil.c)
infinirt_test_on_both(faults_injection SOURCES injection.c tour.c wrap.c INTERNAL)
foreach(function malloc calloc realloc aligned_alloc posix_memalign strdup strndup free mmap
                 pthread_create)
  target_link_options(test_faults_injection PRIVATE LINKER:--wrap=${function})
endforeach()
# Sanitizers make the tours slow, so they sample the positions; other builds try every one.
set(strides FIRST_USE_STRIDE=1 REPEAT_STRIDE=1)
if(CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
  set(strides FIRST_USE_STRIDE=23 REPEAT_STRIDE=11)
elseif(CMAKE_C_FLAGS MATCHES "-fsanitize=")
  set(strides FIRST_USE_STRIDE=7 REPEAT_STRIDE=1)
endif()
target_compile_definitions(test_faults_injection PRIVATE ${strides})
foreach(target test_faults_arguments test_faults_injection)
  add_dependencies(${target} exported_symbols)
  target_compile_definitions(${target} PRIVATE EXPORTS_PATH="${exports}")
endforeach()
