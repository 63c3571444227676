find_package(CLI11 REQUIRED)

add_executable(hearth-bench main.cpp array_cases.cpp optimizer_cases.cpp training_cases.cpp)
hearth_configure(hearth-bench)
target_include_directories(hearth-bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(hearth-bench PRIVATE hearth::hearth CLI11::CLI11 fmt::fmt)
