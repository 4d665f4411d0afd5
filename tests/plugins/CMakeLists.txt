add_subdirectory(real)

# More fronts: the implementation that is pointed at NVIDIA's runtime, an Ascend library with just
# InfiniRT's calls, one whose dependency lies outside the loader's path, and a Moore runtime whose
# driver does.
set(root ${PROJECT_BINARY_DIR}/simulator)
simulator_front(cudart lib64/libcudart.so ROOT CUDA_HOME OBJECTS simulator_shape_cuda
                LINKS lib64/libcuda.so.1)
set(ascend ROOT ASCEND_HOME_PATH OBJECTS simulator_ascend_calls)
simulator_front(ascend_infinirt lib64/libascendcl.so ${ascend}
                ONLY aclInit aclrtGetDeviceCount aclrt?etDevice aclrtSynchronizeDevice aclrtMalloc
                aclrtFree aclrtMemcpy* aclrtMemset* aclrt*Stream aclmdlRICaptureBegin
                aclmdlRICaptureEnd aclmdlRICaptureGetInfo aclmdlRIExecuteAsync aclmdlRIDestroy)
simulator_front(ascend_split ascend-toolkit/latest/lib64/libacl_rt.so ${ascend})
simulator_library(simulator_ascend_hal ascend_split/driver/lib64/driver/libascend_hal.so helper.c)
target_link_libraries(simulator_ascend_split PRIVATE -Wl,--no-as-needed simulator_ascend_hal)
set_target_properties(simulator_ascend_split PROPERTIES SKIP_BUILD_RPATH ON)
simulator_front(moore_apart lib/libmusart.so ROOT MUSA_ROOT OBJECTS simulator_shape_moore
                WITHOUT mu[A-Z]*)
simulator_front(moore_driver elsewhere/libmusa.so.1 OBJECTS simulator_shape_moore)
simulator_library(simulator_mars_helper mars/lib/libhcToolsExt.so helper.c)

# The conformance suite. Fronts that take the same paths through our code as one before them are
# left out under sanitizers. add_sanitizer_options is from ../conformance.
set(fronts nvidia amd moore cambricon ascend kunlun cambricon_minimal amd_hip5)
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  list(APPEND fronts hygon hygon_cuda metax mars iluvatar qy ali ali_native cudart
       metax_minimal ascend_minimal kunlun_minimal kunlun_renumbered)
endif()
foreach(front IN LISTS fronts)
  string(REGEX REPLACE "_.*" "" type ${front})
  set(environment INFINI_RT_DEVICES=cpu,${type})
  if(type STREQUAL cudart)
    list(APPEND environment INFINI_RT_ROOT=${PROJECT_BINARY_DIR}/lib/infinirt-test)
  endif()
  add_test(NAME plugins_check_${front} COMMAND infinirt_tool check ${type}
           --module ${PROJECT_SOURCE_DIR}/tools/conformance/kernels.ptx)
  set_tests_properties(plugins_check_${front} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
  add_sanitizer_options(plugins_check_${front})
  infinirt_run_on_simulator(plugins_check_${front} ${front})
endforeach()

add_library(plugins_scenario OBJECT scenario.c)
target_include_directories(plugins_scenario PUBLIC ..)
target_link_libraries(plugins_scenario PUBLIC infinirt_plugin_common simulator_control
                      PkgConfig::cmocka)
set(areas search lookalikes self_test vendors rules task_groups)
if(TARGET simulator_nvidia)
  target_compile_definitions(plugins_scenario PUBLIC HAS_SIMULATED_NVIDIA)
  list(APPEND areas nvidia)
endif()
foreach(area IN LISTS areas)
  infinirt_test(plugins_${area} SOURCES ${area}.c LIBRARIES plugins_scenario
                ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0)
endforeach()

infinirt_test(plugins_table SOURCES table.c LIBRARIES infinirt_plugin_common
              ENVIRONMENT INFINI_RT_DEVICES=cpu)
target_compile_definitions(test_plugins_table PRIVATE PAGE="${PROJECT_SOURCE_DIR}/docs/devices.md")

add_test(NAME plugins_binaries COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
         -DFOLDER=${PROJECT_BINARY_DIR}/lib/infinirt -P ${CMAKE_CURRENT_SOURCE_DIR}/binaries.cmake)
set_tests_properties(plugins_binaries PROPERTIES LABELS compile)
