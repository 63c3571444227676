execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(hearth_python NB_SUPPRESS_WARNINGS PROTECT_STACK ${sources})
hearth_configure(hearth_python)
hearth_precompile(hearth_python <nanobind/nanobind.h>)
hearth_join_sources(hearth_python)
# Optimising for size, g++ takes the unused room in an empty Shape for a read.
target_compile_options(hearth_python PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_include_directories(hearth_python PRIVATE
  src ${PROJECT_SOURCE_DIR}/core/src ${PROJECT_SOURCE_DIR}/nn/src)
target_link_libraries(hearth_python PRIVATE hearth::hearth MPI::MPI_C fmt::fmt)
target_compile_definitions(hearth_python PRIVATE
  HEARTH_VERSION=${PROJECT_VERSION} MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)

# With build/python on PYTHONPATH, the package runs from its sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hearth)
set_target_properties(hearth_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB links ${package}/*)
foreach(link IN LISTS links)
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB entries CONFIGURE_DEPENDS hearth/[a-z]* hearth/_*.py hearth/_*.pyi)
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
