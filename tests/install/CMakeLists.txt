hearth_launcher(launcher 2)
add_test(NAME install
         COMMAND ${CMAKE_COMMAND}
                 -DBUILD=${PROJECT_BINARY_DIR}
                 -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch
                 -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -DGENERATOR=${CMAKE_GENERATOR}
                 -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
                 -DHAS_CUDA=$<TARGET_EXISTS:hearth_cuda>
                 -DHAS_PROGRAMS=$<TARGET_EXISTS:hearth-train>
                 "-DLAUNCHER=${launcher}"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/use_install.cmake)
hearth_run_alone(install 300)
