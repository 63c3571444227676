# Installs Hearth, moves the prefix, and uses it through find_package.

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

set(prefix ${SCRATCH}/moved)
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/first)
file(RENAME ${SCRATCH}/first ${prefix})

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

configure_consumer(-Dhearth_ROOT=${prefix})
run(${CMAKE_COMMAND} --build consumer)
train_from(${prefix} ${SCRATCH}/consumer/consumer)
file(REMOVE_RECURSE ${SCRATCH})
