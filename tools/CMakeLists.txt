# Defines `name` as the bytes of a file in conformance/, for the suite to include.
function(embed_kernels name file)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/conformance/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "static const char ${name}[] = {${bytes}};\n")
endfunction()
embed_kernels(ptx_kernels kernels.ptx)
embed_kernels(opencl_kernels kernels.cl)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(infinirt_tool ${sources})
target_include_directories(infinirt_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(infinirt_tool PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_libraries(infinirt_tool PRIVATE infinirt Threads::Threads)

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(infinirt_tool PROPERTIES OUTPUT_NAME infinirt
                      INSTALL_RPATH "$ORIGIN/${libdir}")
install(TARGETS infinirt_tool)
