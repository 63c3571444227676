# What the tests in this folder share. They work in SCRATCH, which starts empty.

include(${SETTINGS})
file(REMOVE_RECURSE ${SCRATCH})
file(MAKE_DIRECTORY ${SCRATCH})
set(consumer_source ${CMAKE_CURRENT_LIST_DIR}/consumer)

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${SCRATCH} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Configures in SCRATCH/consumer. Takes further options for CMake.
function(configure_consumer)
  run(${CMAKE_COMMAND} -S ${consumer_source} -B consumer -G ${GENERATOR} -C ${SETTINGS} ${ARGN})
endfunction()

# Trains with the consumer, and then with the prefix's own program on the file that it left.
function(train_from prefix consumer)
  if(HAS_CUDA AND NOT EXISTS ${prefix}/${LIBDIR}/libhearth_cuda.so)
    message(FATAL_ERROR "the CUDA back end is not beside libhearth_core")
  endif()
  run(${LAUNCHER} ${consumer})
  if(HAS_PROGRAMS)
    run(${LAUNCHER} ${prefix}/bin/hearth-train --data images.h5 --model mlp --epochs 1)
  endif()
endfunction()
