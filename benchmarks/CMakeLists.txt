find_package(CLI11 REQUIRED)

file(GLOB cases CONFIGURE_DEPENDS *_cases.cpp)
add_executable(hearth-bench main.cpp cases.cpp measure.cpp report.cpp strategies.cpp ${cases})
add_executable(hearth-overlap overlap.cpp)
add_executable(hearth-zero zero.cpp)
foreach(target hearth-bench hearth-overlap hearth-zero)
  hearth_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(${target} PRIVATE hearth::hearth CLI11::CLI11 fmt::fmt)
endforeach()
hearth_join_sources(hearth-bench)
target_link_libraries(hearth-bench PRIVATE MPI::MPI_C nlohmann_json::nlohmann_json)
set_property(SOURCE report.cpp PROPERTY COMPILE_DEFINITIONS MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX
  HEARTH_VERSION="${PROJECT_VERSION}"
  "HEARTH_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")
