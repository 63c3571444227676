cmake_minimum_required(VERSION 3.25)
# FindHDF5 needs C.
project(hearth VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Distributed arrays and data-parallel training on MPI and CUDA")

set(HEARTH_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
option(HEARTH_BUILD_EXAMPLES "Build hearth-train, hearth-bench and the examples"
       ${PROJECT_IS_TOP_LEVEL})
option(HEARTH_BUILD_PYTHON "Build the Python package; needs nanobind" OFF)
option(HEARTH_BUILD_TESTS "Build the tests" OFF)
option(HEARTH_BUILD_FUZZERS "Build the libFuzzer targets of the file parsers; needs clang" OFF)
option(HEARTH_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(optim)
add_subdirectory(nn)
add_subdirectory(ml)

add_library(hearth INTERFACE)
add_library(hearth::hearth ALIAS hearth)
target_sources(hearth INTERFACE FILE_SET HEADERS BASE_DIRS include FILES include/hearth/hearth.hpp)
target_link_libraries(hearth INTERFACE hearth_core hearth_io hearth_optim hearth_nn hearth_ml)
# Nothing links the CUDA back end, but a program that is built alone must still find it.
if(TARGET hearth_cuda)
  add_dependencies(hearth hearth_cuda)
endif()

if(HEARTH_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
if(HEARTH_BUILD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)
if(HEARTH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HEARTH_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
