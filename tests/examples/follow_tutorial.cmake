# Runs the tutorial's PROGRAM in a new FOLDER as its page does: ON_TWO ranks, then on from the
# checkpoint ON_THREE.
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})

function(expect_output expected)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${FOLDER} OUTPUT_VARIABLE output
                  ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "${expected}")
    message(FATAL_ERROR "the output lacks \"${expected}\"")
  endif()
endfunction()

expect_output("holds 10000 of 20000 .*pi is about 3\\.1[0-9]*\nepoch 1: .*epoch 3: accuracy 0\\.9[5-9]"
              ${ON_TWO} ${PROGRAM})
expect_output("holds 6667 of .*resuming after 3 epochs\nepoch 4: .*epoch 5: accuracy 0\\.9[5-9]"
              ${ON_THREE} ${PROGRAM} 5)
