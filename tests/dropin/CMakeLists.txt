enable_language(CXX)

add_test(NAME dropin_headers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers.sh ${CMAKE_C_COMPILER}
                                     ${CMAKE_CXX_COMPILER})
set_tests_properties(dropin_headers PROPERTIES LABELS compile)

set(cpu_only INFINI_RT_DEVICES=cpu EXPECTED_TYPE=cpu)
infinirt_test(dropin_cxx_types SOURCES cxx_types.cpp)
target_link_options(test_dropin_cxx_types PRIVATE LINKER:--wrap=_Znam)
infinirt_test(dropin_cxx_runtime SOURCES cxx_runtime.cpp ENVIRONMENT ${cpu_only})
infinirt_test(dropin_habits SOURCES habits.c ENVIRONMENT ${cpu_only})

# The same program again, with the simulated NVIDIA driver within reach.
function(habits_with name)
  add_test(NAME dropin_habits_${name} COMMAND test_dropin_habits)
  set_tests_properties(dropin_habits_${name} PROPERTIES TIMEOUT 120 LABELS native ENVIRONMENT "${ARGN}")
  infinirt_run_on_simulator(dropin_habits_${name} nvidia)
endfunction()
habits_with(nvidia EXPECTED_TYPE=nvidia)
habits_with(hidden_gpu ${cpu_only})

set(broken ${CMAKE_CURRENT_BINARY_DIR}/broken)
file(WRITE ${broken}/lib/infinirt/nvidia.so "not a library")
habits_with(broken_plugin INFINI_RT_ROOT=${broken} EXPECTED_TYPE=cpu)

infinirt_simulated_test(dropin_nvidia FRONTS nvidia SOURCES nvidia.cpp LIBRARIES simulator_nvidia)
set_tests_properties(dropin_nvidia PROPERTIES LABELS native)

add_test(NAME dropin_two_runtimes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two_runtimes.sh
         ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} $<TARGET_FILE:infinirt>)
set_tests_properties(dropin_two_runtimes PROPERTIES LABELS compile TIMEOUT 120)
infinirt_run_on_simulator(dropin_two_runtimes metax)

# With the switches of two vendors there is no GPU to start on, so these tests of the CPU still pass.
target_compile_definitions(test_dropin_cxx_runtime PRIVATE WITH_NVIDIA ENABLE_METAX_API)

infinirt_simulated_test(dropin_driver FRONTS nvidia SOURCES driver.cpp)
set_tests_properties(dropin_driver PROPERTIES LABELS native)
if(TARGET test_dropin_driver)
  target_compile_definitions(test_dropin_driver PRIVATE WITH_NVIDIA)
  find_program(INFINIRT_NVCC nvcc HINTS ${INFINIRT_CUDA_INCLUDE_DIR}/../bin)
endif()
if(INFINIRT_NVCC)
  target_compile_definitions(test_dropin_driver PRIVATE IMAGES="${CMAKE_CURRENT_BINARY_DIR}")
  set(ptx ${CMAKE_CURRENT_SOURCE_DIR}/shared_memory.ptx)
  foreach(image IN ITEMS sm_80.cubin sm_90.cubin sm_90.fatbin)
    string(REPLACE "." ";--" options -arch=${image})
    add_custom_command(OUTPUT ${image} DEPENDS ${ptx}
                       COMMAND ${INFINIRT_NVCC} ${options} ${ptx} -o ${image})
    target_sources(test_dropin_driver PRIVATE ${image})
  endforeach()
endif()

include(vendors.cmake)
