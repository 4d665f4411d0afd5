add_subdirectory(decode)
add_subdirectory(handover)
add_subdirectory(tensor_parallel)
