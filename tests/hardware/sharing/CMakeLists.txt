# Builds with the tests or, for the hardware check, on its own against a build of the library:
#   cmake -S tests/hardware/sharing -B build-sharing -DINFINIRT_BUILD=$PWD/build
cmake_minimum_required(VERSION 3.21)
project(Sharing LANGUAGES C)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
if(PROJECT_IS_TOP_LEVEL)
  find_package(Threads REQUIRED)
  find_package(CUDAToolkit REQUIRED)
  add_library(infinirt INTERFACE)
  target_include_directories(infinirt INTERFACE ${root}/include)
  target_link_libraries(infinirt INTERFACE ${INFINIRT_BUILD}/lib/libinfinirt.so)
endif()

# Shared, so that guests.py can load it.
add_library(sharing SHARED cases.c disturbances.c runner.c)
target_compile_definitions(sharing PRIVATE SUITE_KERNELS="${root}/tools/conformance/kernels.ptx")
target_link_libraries(sharing PUBLIC infinirt CUDA::cuda_driver Threads::Threads)

function(add_guest name)
  add_executable(share_${name} ${name}.c)
  target_link_libraries(share_${name} PRIVATE sharing ${ARGN})
endfunction()

add_guest(driver)

# The hardware check shows the reasons below.
if(TARGET CUDA::cublas)
  add_guest(cublas CUDA::cublas)
else()
  message(STATUS "cublas is left out: the CUDA toolkit has no cuBLAS")
endif()

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ENV NCCL_HOME ${CUDAToolkit_LIBRARY_DIR}
             PATH_SUFFIXES lib)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  add_guest(nccl ${NCCL_LIBRARY})
  target_include_directories(share_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
else()
  message(STATUS "nccl is left out: nccl.h or libnccl was not found; set NCCL_HOME to their root")
endif()
