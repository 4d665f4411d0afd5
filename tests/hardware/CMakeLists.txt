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
