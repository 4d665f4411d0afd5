set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_FOUND)
  message(STATUS "No MPI: the tensor_parallel example is left out")
  return()
endif()

add_executable(tensor_parallel main.c)
target_link_libraries(tensor_parallel PRIVATE InfiniRT::infinirt MPI::MPI_C m)

if(BUILD_TESTING)
  add_test(NAME tensor_parallel COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:tensor_parallel>)
  # This machine only, over shared memory, whoever runs it and however few its cores.
  set(open_mpi OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm OMPI_MCA_plm=isolated
               OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_vader_single_copy_mechanism=none
               OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
               OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
  set_tests_properties(tensor_parallel PROPERTIES ENVIRONMENT "${open_mpi}" LABELS mpi TIMEOUT 120
                       PASS_REGULAR_EXPRESSION "2 ranks match one process")
endif()
