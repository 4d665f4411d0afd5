add_subdirectory(real)
