find_package(GTest REQUIRED)

function(hearth_add_test_program name)
  add_executable(${name} ${ARGN})
  hearth_configure(${name})
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/core/src)
  target_compile_definitions(${name} PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
  target_link_libraries(${name} PRIVATE hearth::hearth MPI::MPI_C fmt::fmt ${CMAKE_DL_LIBS})
  # So that MPI finds the function in support/yielding.cpp.
  target_link_options(${name} PRIVATE LINKER:--export-dynamic-symbol=ucp_worker_progress)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     support/*.cpp array/property/*.cpp linalg/*.cpp nn/engine/*.cpp optim/*.cpp *_test.cpp)
hearth_add_test_program(hearth-tests ${sources})
target_link_libraries(hearth-tests PRIVATE GTest::gtest)
hearth_precompile(hearth-tests <gtest/gtest.h>)
hearth_join_sources(hearth-tests)
add_subdirectory(io)
add_subdirectory(nn)
add_subdirectory(recorded)
hearth_add_test_program(hearth-scenarios comm/scenarios.cpp support/yielding.cpp)

add_executable(hearth-allreduce-timing EXCLUDE_FROM_ALL comm/allreduce_timing.cpp)
hearth_configure(hearth-allreduce-timing)
target_compile_definitions(hearth-allreduce-timing PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
target_link_libraries(hearth-allreduce-timing PRIVATE hearth::core MPI::MPI_C fmt::fmt)

# Without these, Open MPI refuses root and more ranks than cores.
set(launcher_settings
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
# MPICH then reports two nodes. Other MPIs ignore it, and repeat the test on one.
set(two_nodes MPIR_CVAR_NUM_CLIQUES=2 MPIR_CVAR_CLIQUES_BY_BLOCK=1 OMP_NUM_THREADS=1)

# Sets `result` to the words that start a program on `ranks` ranks; none for no launcher.
function(hearth_launcher result ranks)
  if(ranks)
    set(${result} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
        PARENT_SCOPE)
  else()
    set(${result} "" PARENT_SCOPE)
  endif()
endfunction()

# Jobs that share cores slow each other down badly, so they run one at a time.
function(hearth_run_alone name timeout)
  set(settings ${launcher_settings} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    RUN_SERIAL ON TIMEOUT ${timeout} ENVIRONMENT "${settings}")
endfunction()

# Runs the suites of hearth-tests that match FILTER.
function(hearth_add_suites name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RANKS;FILTER" ENV)
  hearth_launcher(launcher "${arg_RANKS}")
  add_test(NAME ${name}
           COMMAND ${launcher} $<TARGET_FILE:hearth-tests> --gtest_filter=${arg_FILTER})
  hearth_run_alone(${name} 600 ${arg_ENV})
endfunction()

set(distributed "-Local*:Large*")
hearth_add_suites(local FILTER "Local*")
foreach(bytes 16 32)
  hearth_add_suites(vectors-of-${bytes}-bytes FILTER "Local*/cpu-LocalBig*"
                    ENV HEARTH_VECTOR_BYTES=${bytes} OMP_NUM_THREADS=1)
endforeach()
hearth_add_suites(without-amx FILTER "LocalLargeProduct*/cpu:LocalMatmulKernel*/cpu" ENV HEARTH_AMX=0)
foreach(ranks 1 2 3 4 7)
  hearth_add_suites(ranks-${ranks} RANKS ${ranks} FILTER ${distributed})
endforeach()
hearth_add_suites(daso-on-8-ranks RANKS 8 FILTER "Daso*")
hearth_add_suites(no-shared-memory RANKS 2 FILTER ${distributed} ENV HEARTH_SHARED_MEMORY=0)
hearth_add_suites(two-nodes RANKS 5 FILTER ${distributed} ENV ${two_nodes})
hearth_add_suites(short-messages RANKS 3 FILTER ${distributed}
                  ENV HEARTH_SHARED_MEMORY=0 HEARTH_MESSAGE_LIMIT=1001)
hearth_add_suites(large RANKS 2 FILTER "Large*")
set_tests_properties(large PROPERTIES LABELS large
                     SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")

# Runs a job of comm/scenarios.cpp, the one of this name unless RUN gives another. With the flags
# SRUN it runs under a Slurm that the test starts, and skips where it cannot.
function(hearth_add_scenario name)
  cmake_parse_arguments(PARSE_ARGV 1 arg FAILS "RANKS;RUN;MESSAGE;REPORTS" "ENV;SRUN")
  if(NOT arg_RUN)
    set(arg_RUN ${name})
  endif()
  set(test scenario-${name})
  hearth_launcher(launcher "${arg_RANKS}")
  if(arg_SRUN)
    set(test srun-${name})
    set(slurm ${PROJECT_SOURCE_DIR}/scripts/slurm)
    set(launcher srun --mpi=pmi2 ${arg_SRUN})
    if(MPI_C_INCLUDE_DIRS MATCHES openmpi)
      list(TRANSFORM launcher REPLACE pmi2 pmix)
    endif()
  endif()
  set(command ${launcher} $<TARGET_FILE:hearth-scenarios> ${arg_RUN})
  add_test(NAME ${test}
           COMMAND ${slurm} ${CMAKE_COMMAND} "-DCOMMAND=${command}" -DFAILS=${arg_FAILS}
                   -DSECONDS=10 -DREPORTS=${arg_REPORTS} "-DMESSAGE=${arg_MESSAGE}"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/comm/expect_outcome.cmake)
  hearth_run_alone(${test} 40 ${arg_ENV})
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

hearth_add_scenario(adopted RANKS 3)
hearth_add_scenario(slow_rank RANKS 3)
hearth_add_scenario(all_exit RANKS 3)
hearth_add_scenario(all_exit_during_transfer RANKS 2 ENV HEARTH_MESSAGE_LIMIT=1)
hearth_add_scenario(all_caught_outside RANKS 3 MESSAGE "handled: the cause")
hearth_add_scenario(one_throws RANKS 3 FAILS MESSAGE "hearth: rank 1: ValueError: the cause")
hearth_add_scenario(some_throw RANKS 4 FAILS MESSAGE "hearth: rank 1: ValueError: the cause")
hearth_add_scenario(all_throw RANKS 4 FAILS MESSAGE "hearth: rank 0: ValueError: the cause")
hearth_add_scenario(thread_throws RANKS 2 FAILS MESSAGE "hearth: rank 1: ValueError: the cause")
hearth_add_scenario(one_caught_outside RANKS 3 FAILS
                    MESSAGE "rank 1: an exception left.*handled: the cause")
hearth_add_scenario(one_exits RANKS 3 FAILS MESSAGE "allreduce.*rank 1, which exited with status 0")
hearth_add_scenario(one_exits_last RANKS 3 FAILS MESSAGE "rank 1: exited with status 0")
hearth_add_scenario(one_exits_unseen RANKS 3 FAILS MESSAGE "rank 1: exited with status 3")
hearth_add_scenario(one_killed RANKS 3 FAILS MESSAGE "Killed|signal 9|without a word")
hearth_add_scenario(one_killed_unseen RANKS 3 FAILS MESSAGE "rank 1 has ended without a word")
hearth_add_scenario(one_returns RANKS 3 FAILS MESSAGE "barrier: waits for rank 1, which has left")
hearth_add_scenario(one_returns_across_nodes RUN one_returns RANKS 4 ENV ${two_nodes}
                    FAILS MESSAGE "barrier: waits for rank 1, which has left")
hearth_add_scenario(one_skips_from_mpi RANKS 3 FAILS MESSAGE "from_mpi: waits for rank 1")
hearth_add_scenario(sender_returns RANKS 2 FAILS MESSAGE "recv.*waits for rank 1, which has left")
hearth_add_scenario(different_calls RANKS 3 FAILS
                    MESSAGE "rank 0 called allreduce.*but rank 1 called barrier")
hearth_add_scenario(different_communicators RANKS 3 FAILS MESSAGE "deadlock.*another communicator")
hearth_add_scenario(receive_against_collective RANKS 2 FAILS MESSAGE "deadlock.*recv.*barrier")
hearth_add_scenario(one_slow_and_one_silent RANKS 3 FAILS MESSAGE "SIGTERM, rank 2 does not answer")
hearth_add_scenario(one_cannot_save RANKS 3 FAILS MESSAGE "IOError: save_checkpoint.*on rank 0")
hearth_add_scenario(save_fails_uncaught FAILS MESSAGE "nothing is left.*needs a name")
hearth_add_scenario(exit_while_streaming)
hearth_add_scenario(one_is_late RANKS 2 ENV HEARTH_WAIT_WARNING=1 REPORTS 1
                    MESSAGE "warning: rank 0 has waited 1 s .* for rank 1.*rank 0: waiting in barrier")
hearth_add_scenario(one_is_stuck RANKS 4 ENV HEARTH_WAIT_TIMEOUT=1 FAILS MESSAGE
  "for ranks 1-2.*ranks 0, 3: waiting in barrier.*rank 1: waiting in recv.*rank 2: in no long wait")
hearth_add_scenario(one_is_stuck_at_the_end RANKS 3 ENV HEARTH_WAIT_TIMEOUT=1 FAILS
                    MESSAGE "for rank 0.*ranks 1-2: waiting for the end of the job")
hearth_add_scenario(receives_in_a_ring RANKS 3 ENV HEARTH_WAIT_TIMEOUT=1 FAILS
                    MESSAGE "HEARTH_WAIT_TIMEOUT. for rank 1.*rank 2: waiting in recv")
hearth_add_scenario(wrong_launcher RUN plain ENV SLURM_STEP_NUM_TASKS=4
                    FAILS MESSAGE "the launcher started 4 ranks")
hearth_add_scenario(bad_setting RUN plain RANKS 2 ENV HEARTH_MESSAGE_LIMIT=lots
                    FAILS MESSAGE "HEARTH_MESSAGE_LIMIT")
hearth_add_scenario(unequal_nodes RANKS 2 MESSAGE "rank 0 caught: zeros: .* node of rank 1")
hearth_add_scenario(before_environment FAILS MESSAGE "there is no Environment")
hearth_add_scenario(after_environment FAILS MESSAGE "the Environment has ended")

set(two_by_two SRUN --nodes=2 --ntasks-per-node=2)
hearth_add_scenario(plain ${two_by_two})
hearth_add_scenario(one_throws ${two_by_two} FAILS MESSAGE "hearth: rank 1: ValueError: the cause")
hearth_add_scenario(one_exits ${two_by_two} FAILS MESSAGE "rank 1, which exited with status 0")
hearth_add_scenario(one_killed ${two_by_two} FAILS MESSAGE "rank 1 has ended without a word")
hearth_add_scenario(one_killed_while_listening SRUN --nodes=2 --kill-on-bad-exit FAILS
                    MESSAGE "task 1: Killed|without a word")
hearth_add_scenario(different_calls ${two_by_two} FAILS MESSAGE "but rank 1 called barrier")
hearth_add_scenario(without_mpi RUN plain ${two_by_two} --mpi=none FAILS REPORTS 4 MESSAGE
  "the launcher started 4 ranks.*srun --mpi=pmi2|OMPI was not built with SLURM's PMI support")

add_subdirectory(backend)
add_subdirectory(install)

if(HEARTH_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(HEARTH_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(HEARTH_BUILD_EXAMPLES AND HEARTH_BUILD_PYTHON)
  add_subdirectory(benchmarks)
endif()
