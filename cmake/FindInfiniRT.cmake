# Defines InfiniRT::infinirt from INFINI_RT_ROOT (a CMake variable, or else the environment's), and
# without one from the installed CMake package. A root that lacks the header or the library is an
# error: falling back would link another copy than the one asked for.
#
# This file stands alone. Copy it into a project's CMAKE_MODULE_PATH.
function(_infinirt_import root)
  file(REAL_PATH "${root}" root BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" EXPAND_TILDE)
  set(missing "")
  if(NOT EXISTS "${root}/include/infini/rt.h")
    string(APPEND missing "\n  include/infini/rt.h")
  endif()
  set(library "")
  foreach(directory lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
    if(EXISTS "${root}/${directory}/libinfinirt.so")
      set(library "${root}/${directory}/libinfinirt.so")
    endif()
  endforeach()
  if(NOT library)
    string(APPEND missing "\n  lib/libinfinirt.so or lib64/libinfinirt.so")
  endif()
  if(missing)
    message(FATAL_ERROR "INFINI_RT_ROOT is \"${root}\", which lacks:${missing}\n")
  endif()
  if(NOT TARGET InfiniRT::infinirt)
    add_library(InfiniRT::infinirt SHARED IMPORTED)
    set_target_properties(InfiniRT::infinirt PROPERTIES IMPORTED_LOCATION "${library}"
                          IMPORTED_SONAME libinfinirt.so
                          INTERFACE_INCLUDE_DIRECTORIES "${root}/include")
  endif()
endfunction()

string(STRIP "${INFINI_RT_ROOT}" _infinirt_root)
if(_infinirt_root STREQUAL "")
  string(STRIP "$ENV{INFINI_RT_ROOT}" _infinirt_root)
endif()
if(_infinirt_root STREQUAL "")
  find_package(InfiniRT ${InfiniRT_FIND_VERSION} CONFIG QUIET)
  include(FindPackageHandleStandardArgs)
  find_package_handle_standard_args(InfiniRT CONFIG_MODE)
else()
  _infinirt_import("${_infinirt_root}")
  set(InfiniRT_FOUND TRUE)
endif()
unset(_infinirt_root)
