# Links the plugins' own objects into libinfinirt.so. Plugins share names, and each has its own state
# in the code that they have in common. So each is first linked into one object, in which every name
# but its entry point is made local.

# Those two steps need machine code.
add_compile_options(-fno-lto)

# Appends to `files` what a link of `target` takes from our other targets.
function(_infinirt_link_inputs target files)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    list(APPEND ${files} $<TARGET_FILE:${target}>)
  elseif(type MATCHES "OBJECT|MODULE")
    list(APPEND ${files} $<TARGET_OBJECTS:${target}>)
  endif()
  get_target_property(libraries ${target} LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^infinirt_")
  foreach(library IN LISTS libraries)
    _infinirt_link_inputs(${library} ${files})
  endforeach()
  set(${files} ${${files}} PARENT_SCOPE)
endfunction()

function(infinirt_build_in_plugins)
  get_property(names GLOBAL PROPERTY INFINIRT_PLUGINS)
  foreach(name IN LISTS names)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/builtin_${name}.o)
    set(inputs "")
    _infinirt_link_inputs(infinirt_${name} inputs)
    add_custom_command(OUTPUT ${object} DEPENDS infinirt_${name} VERBATIM COMMAND_EXPAND_LISTS
      COMMAND ${CMAKE_LINKER} -r -o ${object} "${inputs}"
      COMMAND ${CMAKE_OBJCOPY} --redefine-sym infinirtPluginInit=rt_builtin_${name}
              --keep-global-symbol rt_builtin_${name} ${object})
    list(APPEND objects ${object})
    string(APPEND list "PLUGIN(${name})")
  endforeach()
  add_library(infinirt_builtin_plugins STATIC ${objects})
  set_target_properties(infinirt_builtin_plugins PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(infinirt_objects INTERFACE infinirt_builtin_plugins)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/runtime/builtin_plugins.c
               TARGET_DIRECTORY infinirt_objects
               PROPERTY COMPILE_DEFINITIONS RT_BUILTIN_PLUGINS=${list})
endfunction()
