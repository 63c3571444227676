if(TARGET hearth_cuda)
  target_link_libraries(hearth-tests PRIVATE hearth_cuda_compiler)
  file(GLOB compiler_tests CONFIGURE_DEPENDS *_compiler_test.cpp)
  set_source_files_properties(${compiler_tests} TARGET_DIRECTORY hearth-tests
    PROPERTIES COMPILE_DEFINITIONS HEARTH_HAS_CUDA)
endif()
