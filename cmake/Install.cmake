include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME hearth)
set(libraries hearth_core hearth_io hearth_optim hearth_nn hearth_ml)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hearth)

# Installed files find each other by relative paths, so the prefix can move. Dependencies outside
# the system's folders, as on a cluster, are looked for where the build found them.
function(hearth_set_install_rpath target path)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "${path}")
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

foreach(library ${libraries})
  hearth_set_install_rpath(${library} "$ORIGIN")
endforeach()
install(TARGETS hearth ${libraries} EXPORT hearth-targets FILE_SET HEADERS)

# hearth_core loads it from its own folder, so nothing links it and it is not exported.
if(TARGET hearth_cuda)
  hearth_set_install_rpath(hearth_cuda "$ORIGIN")
  install(TARGETS hearth_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cuda)
endif()

# A wheel holds the libraries beside the extension module.
if(SKBUILD)
  hearth_set_install_rpath(hearth_python "$ORIGIN")
  install(TARGETS hearth_python ${libraries} LIBRARY DESTINATION hearth COMPONENT python)
  if(TARGET hearth_cuda)
    install(TARGETS hearth_cuda LIBRARY DESTINATION hearth COMPONENT python)
  endif()
endif()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(program hearth-train hearth-gpt hearth-bench)
  if(TARGET ${program})
    hearth_set_install_rpath(${program} "$ORIGIN/${bin_to_lib}")
    install(TARGETS ${program})
  endif()
endforeach()

# Every dependency is private to a shared library, so the package need find none.
install(EXPORT hearth-targets NAMESPACE hearth:: DESTINATION ${package_dir})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/hearth-config.cmake.in hearth-config.cmake
                              INSTALL_DESTINATION ${package_dir})
# A program that was written for one release builds with every later one.
write_basic_package_version_file(hearth-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hearth-config.cmake
              ${PROJECT_BINARY_DIR}/hearth-config-version.cmake DESTINATION ${package_dir})

set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pkgconfig_dir}
           OUTPUT_VARIABLE pkgconfig_to_include)
list(TRANSFORM libraries PREPEND -l OUTPUT_VARIABLE link_flags)
list(JOIN link_flags " " link_flags)
configure_file(${CMAKE_CURRENT_LIST_DIR}/hearth.pc.in hearth.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hearth.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES LICENSE TYPE DOC)
