# The example configurations are compiled in, so that the test program runs from anywhere.
file(GLOB configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/configs/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs})
set(entries "")
foreach(config IN LISTS configs)
  cmake_path(GET config STEM name)
  file(READ ${config} text)
  string(APPEND entries "{\"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT include/example_configs.inc CONTENT "@entries@" @ONLY)
set_property(SOURCE engine_config_test.cpp TARGET_DIRECTORY hearth-tests
             PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/include)
