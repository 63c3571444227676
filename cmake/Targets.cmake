# The settings that all of Hearth's own targets share.
function(hearth_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    COMPILE_WARNING_AS_ERROR ${HEARTH_WARNINGS_AS_ERRORS}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

# Parsing these takes a third of the time of a typical file. Further arguments are more headers.
function(hearth_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <cmath> <complex> <functional> <map> <memory> <numeric> <optional> <span>
    <string> <variant> <vector> <fmt/core.h> ${ARGN})
endfunction()

# Adds hearth::<name> from this folder's include/ and src/. EXCLUDE is a regular expression.
function(hearth_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.hpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()

  set(target hearth_${name})
  add_library(${target} SHARED ${sources})
  add_library(hearth::${name} ALIAS ${target})
  hearth_configure(${target})
  hearth_precompile(${target})
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  target_include_directories(${target} PRIVATE src ${PROJECT_SOURCE_DIR}/core/src)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # Calls within a library go direct, and may be inlined.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VISIBILITY_INLINES_HIDDEN ON)
  # A wheel has no links, so it would hold a library once for each of its names.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endfunction()
