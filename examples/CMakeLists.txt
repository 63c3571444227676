find_package(CLI11 REQUIRED)

add_executable(hearth-train train/main.cpp train/options.cpp train/configured.cpp train/trainer.cpp
  train/images.cpp train/parallel.cpp train/report.cpp train/tally.cpp train/training.cpp)
hearth_configure(hearth-train)
hearth_join_sources(hearth-train)
target_link_libraries(hearth-train PRIVATE hearth::hearth CLI11::CLI11 fmt::fmt)

file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(hearth-example-${name} ${source})
  hearth_configure(hearth-example-${name})
  target_link_libraries(hearth-example-${name} PRIVATE hearth::hearth)
endforeach()

add_subdirectory(gpt)
