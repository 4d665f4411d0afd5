option(INFINIRT_BUILTIN_PLUGINS "Also link the plugins into libinfinirt.so" OFF)
if(INFINIRT_BUILTIN_PLUGINS)
  include(${PROJECT_SOURCE_DIR}/cmake/BuiltinPlugins.cmake)
endif()

# Code that several plugins link. Each gets its own hidden copy, and so its own state.
function(plugin_part target type)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} ${type} ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()

plugin_part(infinirt_plugin_common STATIC common/*.c)
target_include_directories(infinirt_plugin_common PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_options(infinirt_plugin_common PUBLIC -fno-plt)
target_link_libraries(infinirt_plugin_common PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
plugin_part(infinirt_adapter STATIC adapter/*.c)
target_link_libraries(infinirt_adapter PUBLIC infinirt_plugin_common)
plugin_part(infinirt_cuda_shaped OBJECT cuda_shaped/plugin.c)
target_link_libraries(infinirt_cuda_shaped PUBLIC infinirt_adapter)

# A plugin is built with the library, as <build>/lib/infinirt/<name>.so, by target infinirt_<name>.
# With PREFIX it goes to <prefix>/lib/infinirt instead and is never installed.
# infinirt_plugin(<name> SOURCES <file>... [LIBRARIES <target>...] [PREFIX <folder>])
add_custom_target(infinirt_plugins)
function(infinirt_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX" "SOURCES;LIBRARIES")
  set(target infinirt_${name})
  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} infinirt_plugin_common)
  if(NOT arg_PREFIX)
    set(arg_PREFIX ${PROJECT_BINARY_DIR})
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/infinirt)
    add_dependencies(infinirt_plugins ${target})
    set_property(GLOBAL APPEND PROPERTY INFINIRT_PLUGINS ${name})
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${arg_PREFIX}/lib/infinirt)
endfunction()

file(GLOB nvidia_sources CONFIGURE_DEPENDS nvidia/*.c)
infinirt_plugin(nvidia SOURCES ${nvidia_sources})

foreach(name IN ITEMS cambricon ascend kunlun)
  infinirt_plugin(${name} SOURCES ${name}/plugin.c LIBRARIES infinirt_adapter)
endforeach()
foreach(name IN ITEMS amd hygon metax mars moore iluvatar qy ali)
  infinirt_plugin(${name} SOURCES cuda_shaped/${name}.c LIBRARIES infinirt_cuda_shaped)
endforeach()

# For the tests, and for the hardware check, which builds without them.
infinirt_plugin(cudart SOURCES cuda_shaped/cudart.c LIBRARIES infinirt_cuda_shaped
                PREFIX ${PROJECT_BINARY_DIR}/lib/infinirt-test)
set_target_properties(infinirt_cudart PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BUILD_TESTING}>>)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/opencl/CMakeLists.txt)
  add_subdirectory(opencl)
endif()

if(INFINIRT_BUILTIN_PLUGINS)
  infinirt_build_in_plugins()
endif()
