# Debian installs each MPI under a suffix. Take MPICH where it is one of them, and the HDF5 built on
# it, or both MPIs end up in one program.
if(NOT DEFINED MPI_EXECUTABLE_SUFFIX AND NOT MPI_C_COMPILER AND NOT MPI_HOME)
  find_program(HEARTH_MPICH_COMPILER mpicc.mpich)
  if(HEARTH_MPICH_COMPILER)
    set(MPI_EXECUTABLE_SUFFIX .mpich CACHE STRING "Which of several installed MPIs to use")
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
