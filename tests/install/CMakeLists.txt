# Hearth, used by another project.

# That project must find the compilers and libraries that this build found.
set(settings ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake)
file(WRITE ${settings} "")
foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_PREFIX_PATH MPI_C_COMPILER
             MPIEXEC_EXECUTABLE HDF5_C_COMPILER_EXECUTABLE HDF5_PREFER_PARALLEL HDF5_ROOT)
  if(NOT "${${name}}" STREQUAL "")
    file(APPEND ${settings} "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()

hearth_launcher(launcher 2)
function(hearth_add_use name script)
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND}
                   -DSETTINGS=${settings}
                   -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/${name}
                   -DGENERATOR=${CMAKE_GENERATOR}
                   "-DLAUNCHER=${launcher}"
                   ${ARGN} -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  hearth_run_alone(${name} 300)
endfunction()

hearth_add_use(subproject use_subproject.cmake -DSOURCE=${PROJECT_SOURCE_DIR})
if(HEARTH_INSTALL AND PROJECT_IS_TOP_LEVEL)
  set(contents -DBUILD=${PROJECT_BINARY_DIR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
               -DHAS_CUDA=$<TARGET_EXISTS:hearth_cuda> -DHAS_PROGRAMS=$<TARGET_EXISTS:hearth-train>)
  hearth_add_use(install use_install.cmake ${contents})
  hearth_add_use(install-archive use_archive.cmake ${contents})
  set_tests_properties(install-archive PROPERTIES SKIP_REGULAR_EXPRESSION "there is no pkg-config")
endif()
