add_test(NAME hardware_script COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/script.sh)

# The hardware check's own configuration, on a machine that has no packages.
add_test(NAME hardware_bare_machine
         COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B bare -G ${CMAKE_GENERATOR}
                 -DBUILD_TESTING=OFF -DINFINIRT_BUILD_EXAMPLES=ON -DINFINIRT_BUILD_BENCH=ON
                 -DINFINIRT_EXAMPLE_CUDA=OFF -DPKG_CONFIG_EXECUTABLE=/nonexistent
                 -DCMAKE_FIND_ROOT_PATH=/nonexistent -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY
                 -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY
                 -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON)
set_tests_properties(hardware_script hardware_bare_machine PROPERTIES LABELS compile TIMEOUT 120)

# Every guest is compiled, and the one that calls only the driver runs on the simulator.
if(TARGET simulator_nvidia AND NOT CMAKE_CROSSCOMPILING)
  find_package(CUDAToolkit QUIET)
endif()
if(TARGET CUDA::cuda_driver)
  add_subdirectory(sharing)
  add_dependencies(share_driver simulator_nvidia infinirt_nvidia)
  add_test(NAME hardware_sharing COMMAND share_driver)
  set_tests_properties(hardware_sharing PROPERTIES TIMEOUT 120)
  infinirt_run_on_simulator(hardware_sharing nvidia)
endif()
