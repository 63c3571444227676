find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp *_test.cpp)
add_executable(hearth-tests ${sources})
hearth_configure(hearth-tests)
# Tests spend their time in the libraries, so optimising them would only slow the build.
target_compile_options(hearth-tests PRIVATE -O0)
target_include_directories(hearth-tests PRIVATE . ${PROJECT_SOURCE_DIR}/core/src)
target_compile_definitions(hearth-tests PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_link_libraries(hearth-tests PRIVATE hearth::hearth GTest::gtest MPI::MPI_C fmt::fmt)
