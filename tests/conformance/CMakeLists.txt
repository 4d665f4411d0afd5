pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
find_file(POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors NO_DEFAULT_PATH)
find_program(PTXAS ptxas PATHS /usr/local/cuda/bin)

# Sizes that no allocator can serve must fail, and not abort, under the sanitizers too. TSan would
# sleep for a second at each worker's exit. The options that the caller has set stay.
function(add_sanitizer_options test)
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT_MODIFICATION
               ASAN_OPTIONS=path_list_append:allocator_may_return_null=1
               TSAN_OPTIONS=path_list_append:allocator_may_return_null=1:atexit_sleep_ms=0)
endfunction()

set(pocl_environment OCL_ICD_VENDORS=${POCL_ICD}
    POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl-cache
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/pocl_leaks.txt:print_suppressions=0)

# The suite itself.
function(conformance_test device)
  add_test(NAME conformance_${device} COMMAND infinirt_tool check ${device})
  set_tests_properties(conformance_${device} PROPERTIES TIMEOUT 300
                       ENVIRONMENT "INFINI_RT_DEVICES=cpu,${device};${ARGN}")
  add_sanitizer_options(conformance_${device})
endfunction()

# A prefix of its own, so that no other test meets these plugins.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
infinirt_plugin(skeleton SOURCES ${PROJECT_SOURCE_DIR}/examples/plugin/skeleton.c PREFIX ${prefix})
infinirt_plugin(altered SOURCES altered_plugin.c PREFIX ${prefix})

conformance_test(cpu)
conformance_test(skeleton INFINI_RT_ROOT=${prefix})

# The tool.
add_library(tool_runner OBJECT run_tool.c)
target_include_directories(tool_runner PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tool_runner PUBLIC PkgConfig::cjson PkgConfig::cmocka)
target_compile_definitions(tool_runner PUBLIC TOOL="$<TARGET_FILE:infinirt_tool>"
                           PREFIX="${prefix}" OPENCL_PLUGIN="$<TARGET_FILE:infinirt_opencl>")
add_custom_target(tool_and_plugins ALL)
add_dependencies(tool_and_plugins infinirt_tool infinirt_skeleton infinirt_altered infinirt_opencl)
infinirt_test(tool_info SOURCES info.c LIBRARIES tool_runner)
infinirt_test(tool_check SOURCES check.c LIBRARIES tool_runner)
add_sanitizer_options(tool_check)

# The OpenCL plugin.
add_library(mock_opencl MODULE mock_opencl.c mock_opencl_rest.c)
target_include_directories(mock_opencl PRIVATE ${PROJECT_SOURCE_DIR}/src/devices
                           ${PROJECT_SOURCE_DIR}/include)
set_target_properties(mock_opencl PROPERTIES PREFIX "" OUTPUT_NAME libOpenCL SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
infinirt_test(opencl_discovery SOURCES opencl_discovery.c LIBRARIES tool_runner)
target_compile_definitions(test_opencl_discovery PRIVATE MOCK="$<TARGET_FILE:mock_opencl>"
                           MOCK_FOLDER="$<TARGET_FILE_DIR:mock_opencl>")
add_dependencies(test_opencl_discovery mock_opencl)

if(POCL_ICD AND OPENCL_INCLUDE_DIR)
  conformance_test(opencl ${pocl_environment} "POCL_DEVICES=pthread pthread")
  infinirt_test(opencl SOURCES opencl.c opencl_declarations.c LIBRARIES tool_runner OpenCL
                ENVIRONMENT ${pocl_environment})
  add_sanitizer_options(opencl)
  target_include_directories(test_opencl PRIVATE ${PROJECT_SOURCE_DIR}/src/devices
                             ${OPENCL_INCLUDE_DIR})
  target_compile_definitions(test_opencl PRIVATE CL_TARGET_OPENCL_VERSION=200
                             KERNELS="${PROJECT_SOURCE_DIR}/tools/conformance/kernels.cl")
else()
  message(STATUS "PoCL or OpenCL's headers are missing: the OpenCL plugin is tested on a mock only")
endif()

set(INFINIRT_OTHER_OPENCL_ICD "" CACHE FILEPATH "The .icd file of a second OpenCL driver")
if(INFINIRT_OTHER_OPENCL_ICD)
  add_test(NAME conformance_opencl_other COMMAND infinirt_tool check opencl)
  set_tests_properties(conformance_opencl_other PROPERTIES TIMEOUT 300 ENVIRONMENT
                       "INFINI_RT_DEVICES=cpu,opencl;OCL_ICD_VENDORS=${INFINIRT_OTHER_OPENCL_ICD}")
endif()

if(PTXAS)
  add_test(NAME conformance_ptx COMMAND ${PTXAS} --warning-as-error --gpu-name sm_75
           ${PROJECT_SOURCE_DIR}/tools/conformance/kernels.ptx --output-file kernels.cubin)
  set_tests_properties(conformance_ptx PROPERTIES LABELS compile)
endif()
