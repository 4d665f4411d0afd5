# Builds inside the tree, or on its own against an installed prefix:
#   cmake -S examples/decode -B build-decode -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.21)
project(Decode LANGUAGES C)

option(INFINIRT_EXAMPLE_CUDA "Build the example's CUDA kernels if nvcc is found" ON)

find_package(PkgConfig QUIET)
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  pkg_check_modules(infinirt REQUIRED IMPORTED_TARGET infinirt)
  set(runtime PkgConfig::infinirt)
else()
  set(runtime InfiniRT::infinirt)
endif()

add_library(decoder STATIC backend_cpu.c decoder.c failure.c model.c ops.c region.c step.c)
target_compile_features(decoder PUBLIC c_std_11)
target_include_directories(decoder PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(decoder PUBLIC ${runtime} m)

# The same kernels for each instruction set; backend_cpu.c chooses when the program runs.
function(cpu_kernels name floats_in_a_vector)
  add_library(decoder_${name} OBJECT kernels_cpu.c)
  target_link_libraries(decoder_${name} PRIVATE ${runtime})
  target_compile_definitions(decoder_${name} PRIVATE TABLE=${name}_kernels
                             VECTOR=${floats_in_a_vector})
  # No flag here lets the compiler reorder a sum or assume that values are finite.
  target_compile_options(decoder_${name} PRIVATE -ffp-contract=fast -fno-trapping-math
                         $<$<CONFIG:RelWithDebInfo>:-O3> ${ARGN})
  target_sources(decoder PRIVATE $<TARGET_OBJECTS:decoder_${name}>)
endfunction()
cpu_kernels(portable 4)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cpu_kernels(avx2 8 -mavx2 -mfma)
  target_compile_definitions(decoder PRIVATE DECODE_AVX2)
endif()

# Only a model's files are JSON, so a bare machine can still run the seeded model.
pkg_check_modules(cjson QUIET IMPORTED_TARGET GLOBAL libcjson)
if(cjson_FOUND)
  target_sources(decoder PRIVATE checkpoint.c config.c files.c pretrained.c)
  target_link_libraries(decoder PUBLIC PkgConfig::cjson)
else()
  message(STATUS "No cJSON: the decode example will have only its seeded model")
  target_sources(decoder PRIVATE pretrained_absent.c)
endif()

set(sources main.c options.c)
if(INFINIRT_EXAMPLE_CUDA AND NOT CMAKE_CROSSCOMPILING)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA) # before the target, which takes its default architectures from it
    list(APPEND sources backend_cuda.cu)
    set_property(SOURCE main.c PROPERTY COMPILE_DEFINITIONS DECODE_CUDA)
  endif()
endif()
add_executable(decode ${sources})
target_link_libraries(decode PRIVATE decoder)
