# The library, its headers, and the files by which builds find them. Every path in those files is
# relative, so a prefix can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/InfiniRT)

install(TARGETS infinirt EXPORT InfiniRTTargets)
install(DIRECTORY include/ TYPE INCLUDE)

install(EXPORT InfiniRTTargets NAMESPACE InfiniRT:: DESTINATION ${package_dir})
# The ABI only grows, so any later version serves.
write_basic_package_version_file(InfiniRTConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/InfiniRTConfig.cmake cmake/FindInfiniRT.cmake
              ${PROJECT_BINARY_DIR}/InfiniRTConfigVersion.cmake DESTINATION ${package_dir})

set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${pc_dir} OUTPUT_VARIABLE pc_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE pc_libdir)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE pc_includedir)
configure_file(pkgconfig/infinirt.pc.in infinirt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/infinirt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_NAME infinirt)
  set(CPACK_PACKAGE_CONTACT "The libinfinirt maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "Memory, copies, streams, events and graphs behind one C API.")
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
