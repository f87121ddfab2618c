# cmake --install, and the .deb that cpack makes.
include(CMakePackageConfigHelpers)

install(TARGETS auxc2c)
install(TARGETS auxc2c-heap LIBRARY DESTINATION lib/auxc2c)
install(TARGETS auxc2c_library EXPORT auxc2c INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/auxc2c TYPE INCLUDE)
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/auxc2c)
install(EXPORT auxc2c NAMESPACE auxc2c:: FILE auxc2cConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(auxc2cConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/auxc2cConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/auxc2c.pc.in auxc2c.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/auxc2c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The program writes these itself, so a cross build needs an emulator for them.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(manuals ${PROJECT_BINARY_DIR}/manuals)
  set(program ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:auxc2c>)
  add_custom_command(OUTPUT ${manuals}/man1/auxc2c.1 DEPENDS auxc2c VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DPROGRAM=${program}" -DFOLDER=${manuals}
            -P ${CMAKE_CURRENT_LIST_DIR}/GenerateManuals.cmake)
  add_custom_target(auxc2c_manuals ALL DEPENDS ${manuals}/man1/auxc2c.1)
  install(DIRECTORY ${manuals}/man1 TYPE MAN)
  install(FILES ${manuals}/auxc2c DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${manuals}/_auxc2c DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The auxc2c authors")
set(CPACK_PACKAGE_DESCRIPTION "Finds false and true sharing in a program, names the fields and says
what to change. Reads PEBS, IBS, Arm SPE, Intel PT and CoreSight
recordings, and samples with a timer where there is no PMU.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(REGEX MATCH "^[0-9]+" capstone_major "${checked_capstone_VERSION}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdebuginfod1, libcapstone${capstone_major}") # loaded on demand
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
