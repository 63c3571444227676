# The manual: its snippets build and run, its pages show them as they are, and its links resolve.

set(manual ${PROJECT_SOURCE_DIR}/examples/manual)
file(GLOB sources CONFIGURE_DEPENDS ${manual}/*.cpp)
list(REMOVE_ITEM sources ${manual}/readme.cpp)
add_executable(hearth-manual ${sources})
add_executable(hearth-manual-readme ${manual}/readme.cpp)
add_executable(hearth-manual-tutorial ${PROJECT_SOURCE_DIR}/examples/tutorial/tutorial.cpp)
foreach(program hearth-manual hearth-manual-readme hearth-manual-tutorial)
  hearth_configure(${program})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE hearth::hearth)
endforeach()

foreach(ranks 2 3)
  hearth_launcher(launcher ${ranks})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/manual-${ranks})
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME manual-${ranks} COMMAND ${launcher} $<TARGET_FILE:hearth-manual>)
  set_tests_properties(manual-${ranks} PROPERTIES
                       WORKING_DIRECTORY ${folder} FIXTURES_SETUP manual-${ranks})
  hearth_run_alone(manual-${ranks} 120)

  # These read the images that it leaves.
  set(readers manual-readme-${ranks})
  add_test(NAME manual-readme-${ranks} COMMAND ${launcher} $<TARGET_FILE:hearth-manual-readme>)
  if(HEARTH_BUILD_PYTHON)
    list(APPEND readers manual-python-${ranks})
    add_test(NAME manual-python-${ranks}
             COMMAND ${launcher} ${Python_EXECUTABLE} ${manual}/in_python.py)
  endif()
  foreach(reader IN LISTS readers)
    set_tests_properties(${reader} PROPERTIES
                         WORKING_DIRECTORY ${folder} FIXTURES_REQUIRED manual-${ranks})
    hearth_run_alone(${reader} 120 PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endforeach()

foreach(part fft gpu)
  hearth_launcher(launcher 2)
  add_test(NAME manual-${part} COMMAND ${launcher} $<TARGET_FILE:hearth-manual> ${part})
  hearth_run_alone(manual-${part} 120)
  set_tests_properties(manual-${part} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endforeach()

hearth_launcher(on_two 2)
hearth_launcher(on_three 3)
add_test(NAME manual-tutorial
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:hearth-manual-tutorial>
                 "-DON_TWO=${on_two}" "-DON_THREE=${on_three}" -DFOLDER=manual-tutorial
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/follow_tutorial.cmake)
hearth_run_alone(manual-tutorial 120)

find_program(HEARTH_PYTHON3 python3)
add_test(NAME manual-snippets COMMAND ${HEARTH_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/snippets --check)
add_test(NAME manual-links COMMAND ${HEARTH_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/check-links)
add_test(NAME manual-scripts COMMAND ${HEARTH_PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/manual_scripts_test.py)
if(NOT HEARTH_PYTHON3)
  set_tests_properties(manual-snippets manual-links manual-scripts PROPERTIES DISABLED ON)
endif()
