include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/runnel)
install(TARGETS runnel runnel_shared EXPORT runnel-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(RUNNEL_CLI)
  install(TARGETS runnel_cli)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/runnel TYPE INCLUDE)
install(EXPORT runnel-targets NAMESPACE runnel:: DESTINATION ${package_folder})
write_basic_package_version_file(runnel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/runnel-config.cmake ${PROJECT_BINARY_DIR}/runnel-config-version.cmake
  DESTINATION ${package_folder})

# Its paths start from its own folder, since `cmake --install --prefix` comes after this is written.
file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(${CMAKE_CURRENT_LIST_DIR}/runnel.pc.in runnel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/runnel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
