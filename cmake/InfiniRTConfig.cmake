# An explicit INFINI_RT_ROOT wins over the package that CMake happened to find, and is checked.
if("${INFINI_RT_ROOT}$ENV{INFINI_RT_ROOT}" MATCHES "[^ \t]")
  include(${CMAKE_CURRENT_LIST_DIR}/FindInfiniRT.cmake)
elseif(NOT TARGET InfiniRT::infinirt)
  include(${CMAKE_CURRENT_LIST_DIR}/InfiniRTTargets.cmake)
endif()
