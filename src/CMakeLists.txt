file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.c trace/*.c threads/*.c runtime/*.c memory/*.c
     work/*.c graph/*.c api/*.c devices/cpu/*.c)

# Tests of the internals link these objects; everyone else links the shared library.
add_library(infinirt_objects OBJECT ${sources})
set_target_properties(infinirt_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)
target_include_directories(infinirt_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(infinirt_objects PRIVATE RT_VERSION="${PROJECT_VERSION}")
target_compile_options(infinirt_objects PRIVATE -fno-plt -fno-semantic-interposition
                       -fasynchronous-unwind-tables)
# The replay loop is a tenth slower where it straddles a cache line.
set_source_files_properties(graph/replay/run.c PROPERTIES COMPILE_OPTIONS -falign-loops=64)
target_link_libraries(infinirt_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# No version in the name: users copy this one file into wheels. Workers and thread destructors run
# its code, so dlclose must leave it mapped.
add_library(infinirt SHARED)
add_library(InfiniRT::infinirt ALIAS infinirt)
target_link_libraries(infinirt PRIVATE infinirt_objects)
target_link_options(infinirt PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
target_include_directories(infinirt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
