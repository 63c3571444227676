if(TARGET hearth_cuda)
  target_link_libraries(hearth-tests PRIVATE hearth_cuda_compiler)
  set_source_files_properties(cuda_compiler_test.cpp TARGET_DIRECTORY hearth-tests
    PROPERTIES COMPILE_DEFINITIONS HEARTH_HAS_CUDA)
endif()
