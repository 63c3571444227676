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

# Compiles a folder's files a dozen at a time, since most of a file's time goes to the headers and
# templates that it shares with the others. So a file's private names are seen by its
# neighbours, and may clash. CMake leaves out files with options of their own.
function(hearth_join_sources target)
  if(NOT HEARTH_JOIN_SOURCES)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH files_in_${folder} earlier)
    list(APPEND files_in_${folder} ${source})
    math(EXPR dozen "${earlier} / 12")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${dozen})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # g++ takes an included source file for a header, where an unnamed namespace is a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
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
  hearth_join_sources(${target})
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
