# Builds inside the tree, or on its own against an installed prefix:
#   cmake -S examples/decode -B build-decode -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.21)
project(Decode LANGUAGES C)

option(INFINIRT_EXAMPLE_CUDA "Build the example's CUDA kernels if nvcc is found" ON)

find_package(PkgConfig REQUIRED)
pkg_check_modules(cjson REQUIRED IMPORTED_TARGET GLOBAL libcjson)
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  pkg_check_modules(infinirt REQUIRED IMPORTED_TARGET infinirt)
  set(runtime PkgConfig::infinirt)
else()
  set(runtime InfiniRT::infinirt)
endif()

add_library(decoder STATIC backend_cpu.c checkpoint.c config.c decoder.c failure.c files.c model.c
            ops.c step.c)
target_compile_features(decoder PUBLIC c_std_11)
target_include_directories(decoder PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(decoder PUBLIC ${runtime} PkgConfig::cjson m)

add_executable(decode main.c options.c)
target_link_libraries(decode PRIVATE decoder)

if(INFINIRT_EXAMPLE_CUDA AND NOT CMAKE_CROSSCOMPILING)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    target_sources(decode PRIVATE backend_cuda.cu)
    target_compile_definitions(decode PRIVATE DECODE_CUDA)
  endif()
endif()
