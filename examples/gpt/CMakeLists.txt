add_executable(hearth-gpt main.cpp folder.cpp options.cpp sampling.cpp text.cpp training.cpp)
hearth_configure(hearth-gpt)
hearth_join_sources(hearth-gpt)
target_link_libraries(hearth-gpt PRIVATE
  hearth::hearth CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Optimising the two parsers would only slow the build.
set_source_files_properties(folder.cpp options.cpp PROPERTIES COMPILE_OPTIONS -O0)
