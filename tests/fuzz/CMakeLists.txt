if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "HEARTH_BUILD_FUZZERS needs clang; set CMAKE_CXX_COMPILER=clang++-16")
endif()

# The parsers need no MPI and no device, so they are compiled again alone, under the sanitizers.
set(io ${PROJECT_SOURCE_DIR}/io)
set(core ${PROJECT_SOURCE_DIR}/core)
file(GLOB base_sources CONFIGURE_DEPENDS ${core}/src/base/*.cpp)
file(GLOB csv_sources CONFIGURE_DEPENDS ${io}/src/csv/*.cpp)
list(FILTER csv_sources EXCLUDE REGEX "/(options|pieces|read|write)\\.cpp$")  # These are collective.
add_library(hearth_parsers STATIC ${base_sources} ${csv_sources} ${core}/src/backend/cpu/simd.cpp
  ${io}/src/files/input_file.cpp ${io}/src/files/stored_array.cpp ${io}/src/idx/stored.cpp
  ${io}/src/npy/header.cpp ${io}/src/safetensors/float8.cpp ${io}/src/safetensors/header.cpp)
hearth_configure(hearth_parsers)
target_include_directories(hearth_parsers PUBLIC
  ${io}/include ${io}/src ${core}/include ${core}/src)
target_link_libraries(hearth_parsers PUBLIC fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_definitions(hearth_parsers PUBLIC _GLIBCXX_ASSERTIONS)
target_compile_options(hearth_parsers PUBLIC
  -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_link_options(hearth_parsers PUBLIC -fsanitize=fuzzer,address,undefined)

add_custom_target(fuzzers)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${fuzzers})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  hearth_configure(${name})
  target_link_libraries(${name} PRIVATE hearth_parsers)
  add_dependencies(fuzzers ${name})
endforeach()
