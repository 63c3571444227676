foreach(ranks 1 2 3 4)
  hearth_launcher(launcher ${ranks})
  add_test(NAME python-${ranks}
           COMMAND ${launcher} ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  # Some tests want silence, and Open MPI 5 complains of network interfaces that it does not need.
  hearth_run_alone(python-${ranks} 600 PYTHONPATH=${PROJECT_BINARY_DIR}/python
                   HEARTH_MPIEXEC=${MPIEXEC_EXECUTABLE} OMP_NUM_THREADS=1 OMPI_MCA_btl=^tcp)
endforeach()
