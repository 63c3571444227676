# Runs the list COMMAND. It must end within SECONDS, fail exactly if FAILS is set, and print the
# regular expression MESSAGE. Hearth may report REPORTS times: by default once in a job that fails,
# and never in one that succeeds.
if(NOT REPORTS AND FAILS)
  set(REPORTS 1)
elseif(NOT REPORTS)
  set(REPORTS 0)
endif()
if(NOT SECONDS)
  set(SECONDS 20)
endif()
execute_process(COMMAND ${COMMAND} TIMEOUT ${SECONDS}
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
message("exit status: ${status}\n${output}")

if(status MATCHES "timeout")
  message(FATAL_ERROR "the job hung")
elseif(FAILS AND status EQUAL 0)
  message(FATAL_ERROR "the job should have failed")
elseif(NOT FAILS AND NOT status EQUAL 0)
  message(FATAL_ERROR "the job should have succeeded")
endif()

string(REGEX MATCHALL "hearth: " reports "${output}")
list(LENGTH reports count)
if(count GREATER REPORTS)
  message(FATAL_ERROR "there are ${count} reports")
endif()
if(MESSAGE AND NOT output MATCHES "${MESSAGE}")
  message(FATAL_ERROR "the output lacks \"${MESSAGE}\"")
endif()
