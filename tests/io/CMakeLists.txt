# These tests make and inspect files with the formats' own libraries.
target_link_libraries(hearth-tests PRIVATE HDF5::HDF5 ZLIB::ZLIB)

# Sample files are compiled in, so that the test program runs from anywhere.
foreach(name from_h5py.h5 from_netcdf.nc version_1.h5 version_1_daso.h5)
  set(sample ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sample})
  file(READ ${sample} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  cmake_path(GET name STEM stem)
  file(CONFIGURE OUTPUT include/${stem}.inc CONTENT "@bytes@\n" @ONLY)
endforeach()
target_include_directories(hearth-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
