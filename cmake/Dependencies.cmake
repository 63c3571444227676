# Debian installs each MPI under a suffix. Take MPICH where it is one of them, and the HDF5 built on
# it, or both MPIs end up in one program. Ubuntu 24.04's MPICH starts every rank as a world of its
# own (Launchpad bug 2072338), so there take Open MPI.
if(NOT DEFINED MPI_EXECUTABLE_SUFFIX AND NOT MPI_C_COMPILER AND NOT MPI_HOME)
  cmake_host_system_information(RESULT ubuntu_release QUERY DISTRIB_UBUNTU_CODENAME)
  set(preferred_mpi .mpich)
  if(ubuntu_release STREQUAL "noble")
    set(preferred_mpi .openmpi)
  endif()
  find_program(HEARTH_PREFERRED_MPICC mpicc${preferred_mpi})
  if(HEARTH_PREFERRED_MPICC)
    set(MPI_EXECUTABLE_SUFFIX ${preferred_mpi} CACHE STRING "Which of several installed MPIs to use")
  endif()
endif()
if(MPI_EXECUTABLE_SUFFIX AND NOT HDF5_ROOT)
  find_program(HDF5_C_COMPILER_EXECUTABLE h5pcc${MPI_EXECUTABLE_SUFFIX})
endif()
find_package(MPI 3 REQUIRED COMPONENTS C)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)

# oneDNN's own package file demands OpenCL's headers, which the CPU engine does not need.
find_library(HEARTH_DNNL_LIBRARY dnnl REQUIRED)
find_path(HEARTH_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(HEARTH_OPENBLAS_LIBRARY openblas REQUIRED)
find_path(HEARTH_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
find_library(HEARTH_MVEC_LIBRARY mvec)
