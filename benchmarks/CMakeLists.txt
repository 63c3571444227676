find_package(CLI11 REQUIRED)

add_executable(hearth-bench
  main.cpp array_cases.cpp file_cases.cpp matmul_cases.cpp optimizer_cases.cpp training_cases.cpp)
add_executable(hearth-overlap overlap.cpp)
add_executable(hearth-zero zero.cpp)
foreach(target hearth-bench hearth-overlap hearth-zero)
  hearth_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(${target} PRIVATE hearth::hearth CLI11::CLI11 fmt::fmt)
endforeach()
