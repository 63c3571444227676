# Installs Hearth, moves the prefix, and then builds and runs a project that uses it.

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${SCRATCH} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(prefix ${SCRATCH}/moved)
file(REMOVE_RECURSE ${SCRATCH})
file(MAKE_DIRECTORY ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/first)
file(RENAME ${SCRATCH}/first ${prefix})

if(HAS_CUDA AND NOT EXISTS ${prefix}/${LIBDIR}/libhearth_cuda.so)
  message(FATAL_ERROR "the CUDA back end is not beside libhearth_core")
endif()
if(HAS_PROGRAMS)
  run(${prefix}/bin/hearth-train --help)
endif()

# The dependencies' headers are on this machine, so compiling would not show their use.
file(GLOB_RECURSE headers ${prefix}/include/*.hpp)
list(FILTER headers EXCLUDE REGEX "/core/(mpi|xtensor)\\.hpp$")
foreach(header ${headers})
  file(STRINGS ${header} includes REGEX "^#include")
  list(FILTER includes EXCLUDE REGEX "<([a-z_]+|hearth/.*)>")
  if(includes)
    message(FATAL_ERROR "${header} needs more than the standard library: ${includes}")
  endif()
endforeach()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B consumer -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${prefix})
run(${CMAKE_COMMAND} --build consumer)
run(${LAUNCHER} ${SCRATCH}/consumer/consumer)
file(REMOVE_RECURSE ${SCRATCH})
