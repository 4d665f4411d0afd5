# Checks against the vendors' real headers and libraries, where this machine has them.
function(real_library_test name)
  infinirt_test(${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE infinirt_plugin_common)
  set_tests_properties(${name} PROPERTIES LABELS compile)
  add_dependencies(test_${name} infinirt_plugins)
endfunction()

# `name`.c's facts and the adapter's calls, against a CUDA-shaped runtime.
function(real_runtime_test name include_folder library)
  real_library_test(plugins_real_${name} ENVIRONMENT ${ARGN}
                    SOURCES ${name}.c ${PROJECT_SOURCE_DIR}/src/devices/cuda_shaped/${name}.c)
  set(target test_plugins_real_${name})
  target_include_directories(${target} SYSTEM PRIVATE ${include_folder})
  target_compile_definitions(${target} PRIVATE RUNTIME_LIBRARY="${library}")
  target_compile_options(${target} PRIVATE -Werror=cast-function-type -ffunction-sections)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
endfunction()

function(cuda_header_test name)
  real_library_test(plugins_real_nvidia_${name} SOURCES nvidia_header.c nvidia_layout.c)
  target_include_directories(test_plugins_real_nvidia_${name} SYSTEM PRIVATE ${ARGN})
endfunction()

foreach(age IN ITEMS oldest newest)
  string(TOUPPER INFINIRT_${age}_CUDA_INCLUDE variable)
  set(${variable} "" CACHE PATH "The folder that has the ${age} cuda.h to check against")
  if(${variable})
    cuda_header_test(${age} ${${variable}})
  endif()
endforeach()

find_package(CUDAToolkit 12.8 QUIET)
if(CUDAToolkit_FOUND AND NOT CMAKE_CROSSCOMPILING)
  cuda_header_test(header ${CUDAToolkit_INCLUDE_DIRS})
  find_file(INFINIRT_CUDA_STUB libcuda.so NO_DEFAULT_PATH
            PATHS ${CUDAToolkit_LIBRARY_DIR}/stubs ${CUDAToolkit_LIBRARY_ROOT}/lib64/stubs)
  if(INFINIRT_CUDA_STUB)
    set(stub_folder ${CMAKE_CURRENT_BINARY_DIR}/stub)
    file(MAKE_DIRECTORY ${stub_folder})
    file(CREATE_LINK ${INFINIRT_CUDA_STUB} ${stub_folder}/libcuda.so.1 SYMBOLIC)
    real_library_test(plugins_real_nvidia
                      SOURCES nvidia.c ${PROJECT_SOURCE_DIR}/src/devices/nvidia/layouts.c
                      ENVIRONMENT LD_LIBRARY_PATH=${stub_folder})
    target_include_directories(test_plugins_real_nvidia SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(test_plugins_real_nvidia PRIVATE
                               PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
  endif()
  cmake_path(GET CUDA_cudart_LIBRARY PARENT_PATH cudart_folder)
  real_runtime_test(cudart "${CUDAToolkit_INCLUDE_DIRS}" ${CUDA_cudart_LIBRARY}
                    INFINI_RT_ROOT=${PROJECT_BINARY_DIR}/lib/infinirt-test
                    CUDA_HOME=${cudart_folder}/.. CUDA_VISIBLE_DEVICES=-1)
  add_dependencies(test_plugins_real_cudart infinirt_cudart)
else()
  message(STATUS "No CUDA toolkit of 12.8 or later: the NVIDIA declarations are not checked")
endif()

find_path(INFINIRT_HIP_INCLUDE hip/hip_runtime_api.h PATHS /opt/rocm/include)
find_library(INFINIRT_HIP_LIBRARY amdhip64 PATHS /opt/rocm/lib)
if(INFINIRT_HIP_INCLUDE AND INFINIRT_HIP_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
  real_runtime_test(amd ${INFINIRT_HIP_INCLUDE} ${INFINIRT_HIP_LIBRARY} HIP_VISIBLE_DEVICES=-1)
else()
  message(STATUS "No HIP (libamdhip64-dev): the AMD declarations are not checked")
endif()

set(INFINIRT_HIP6_ROOT "" CACHE PATH "An installation of HIP 6, whose exports are checked")
if(INFINIRT_HIP6_ROOT AND TARGET test_plugins_real_amd)
  add_test(NAME plugins_real_amd6 COMMAND test_plugins_real_amd)
  set(hip6 HIP_VISIBLE_DEVICES=-1 ROCM_PATH=${INFINIRT_HIP6_ROOT}
      RUNTIME_LIBRARY=${INFINIRT_HIP6_ROOT}/lib/libamdhip64.so.6)
  set_tests_properties(plugins_real_amd6 PROPERTIES LABELS compile ENVIRONMENT "${hip6}")
endif()

set(INFINIRT_ACL_INCLUDE "" CACHE PATH "The folder that has Huawei's acl/acl.h")
set(INFINIRT_ACL_LIBRARY "" CACHE FILEPATH "Huawei's libacl_rt.so")
if(INFINIRT_ACL_INCLUDE AND INFINIRT_ACL_LIBRARY)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/acl_exports.txt)
  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${INFINIRT_ACL_LIBRARY}
                  OUTPUT_FILE ${exports} COMMAND_ERROR_IS_FATAL ANY)
  real_library_test(plugins_real_ascend SOURCES ascend.c LIBRARIES infinirt_adapter)
  target_include_directories(test_plugins_real_ascend SYSTEM PRIVATE ${INFINIRT_ACL_INCLUDE})
  target_compile_definitions(test_plugins_real_ascend PRIVATE EXPORTS="${exports}")
  target_compile_options(test_plugins_real_ascend PRIVATE -Werror=cast-function-type -ffunction-sections)
  target_link_options(test_plugins_real_ascend PRIVATE LINKER:--gc-sections)
endif()
