# These tests make and inspect files with the formats' own libraries.
target_link_libraries(hearth-tests PRIVATE HDF5::HDF5 ZLIB::ZLIB)
set_source_files_properties(hdf5_test.cpp TARGET_DIRECTORY hearth-tests PROPERTIES
  COMPILE_DEFINITIONS HEARTH_H5PY_FILE="${CMAKE_CURRENT_SOURCE_DIR}/from_h5py.h5")
