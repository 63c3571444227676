add_test(NAME scaling COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
hearth_run_alone(scaling 600 HEARTH_BENCH=$<TARGET_FILE:hearth-bench>
                 HEARTH_MPIEXEC=${MPIEXEC_EXECUTABLE} OMP_NUM_THREADS=1)
