# Configures a project that has Hearth through FetchContent, and checks that it gains libraries and
# nothing else. Building them takes minutes, and is left to `scripts/variants fetchcontent`.

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

unset(ENV{CMAKE_BUILD_TYPE})
configure_consumer(-DREPOSITORY=file://${SOURCE} -DFETCHCONTENT_SOURCE_DIR_HEARTH=${SOURCE}
                   -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
set(build ${SCRATCH}/consumer)

file(STRINGS ${build}/CMakeCache.txt leaked
     REGEX "^(CMAKE_BUILD_TYPE:STRING=.|CMAKE_INSTALL_LIBDIR|BUILD_|CPACK_|CLI11_|GTest_|Python_)")
file(GLOB_RECURSE files ${build}/CPack*.cmake ${build}/CTestTestfile.cmake)
if(leaked OR files)
  message(FATAL_ERROR "Hearth left these in its parent's build: ${leaked} ${files}")
endif()

# Nothing is built, so a rule for a library would fail.
run(${CMAKE_COMMAND} --install consumer --prefix ${SCRATCH}/prefix)
if(EXISTS ${SCRATCH}/prefix)
  message(FATAL_ERROR "Hearth added install rules to its parent")
endif()

file(STRINGS ${build}/compile_commands.json commands REGEX "\"command\":")
foreach(command IN LISTS commands)
  string(FIND "${command}" ${consumer_source} parent_source)
  if(command MATCHES "/consumer\\.dir/")
    if(command MATCHES " -(W|f[a-z-]*math|fopenmp|D|include)" AND NOT CMAKE_CXX_FLAGS)
      message(FATAL_ERROR "Hearth's own flags reach its user: ${command}")
    endif()
  elseif(NOT command MATCHES "/hearth_(core|io|optim|nn|ml|cuda|cuda_compiler)\\.dir/")
    message(FATAL_ERROR "Hearth builds more than its libraries: ${command}")
  elseif(parent_source GREATER -1)
    message(FATAL_ERROR "Hearth takes its parent's folder for its own: ${command}")
  endif()
endforeach()
file(REMOVE_RECURSE ${SCRATCH})
