# The values are compiled in, so that the test program runs from anywhere.
set(values ${CMAKE_CURRENT_SOURCE_DIR}/pytorch_values.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${values})
file(READ ${values} text)
file(CONFIGURE OUTPUT include/pytorch_values.inc CONTENT "R\"(@text@)\"\n" @ONLY)
target_include_directories(hearth-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
