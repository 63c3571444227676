hearth_add_library(core EXCLUDE "/src/backend/cuda/")
target_include_directories(hearth_core SYSTEM PRIVATE
  ${HEARTH_DNNL_INCLUDE_DIR} ${HEARTH_CBLAS_INCLUDE_DIR} ${HEARTH_LAPACKE_INCLUDE_DIR}
  ${HEARTH_VQSORT_INCLUDE_DIR})
target_link_libraries(hearth_core PRIVATE
  MPI::MPI_C OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS}
  ${HEARTH_DNNL_LIBRARY} ${HEARTH_OPENBLAS_LIBRARY} ${HEARTH_LAPACKE_LIBRARY}
  ${HEARTH_VQSORT_LIBRARY} ${HEARTH_HWY_LIBRARY} nlohmann_json::nlohmann_json)
target_compile_definitions(hearth_core PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)

# These let loops vectorise, and unlike -ffast-math change no NaN, infinity or signed zero.
set(kernel_options -fno-math-errno -fno-trapping-math -ffp-contract=fast -fwrapv -Wno-psabi)
file(GLOB cpu_kernels CONFIGURE_DEPENDS src/backend/cpu/*.cpp)
set_source_files_properties(${cpu_kernels} PROPERTIES COMPILE_OPTIONS "${kernel_options}")
# No fused multiply-add, so that ranks on different processors reduce to the same bits.
set_source_files_properties(src/comm/combine.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-ffp-contract=off;-fwrapv")
# A precompiled header serves only files with its own options.
set_source_files_properties(${cpu_kernels} src/comm/combine.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
if(HEARTH_MVEC_LIBRARY)
  include(CheckLibraryExists)
  check_library_exists(mvec _ZGVdN8v_tanhf "" HEARTH_HAS_LIBMVEC)
  if(HEARTH_HAS_LIBMVEC)
    target_compile_definitions(hearth_core PRIVATE HEARTH_HAS_LIBMVEC)
    target_link_libraries(hearth_core PRIVATE ${HEARTH_MVEC_LIBRARY})
  endif()
endif()

# FFTW is under the GPL, so a build can leave it out. Only one file knows of it.
set(HEARTH_FFTW AUTO CACHE STRING "Use FFTW for Fourier transforms on the CPU: AUTO, ON or OFF")
if(HEARTH_FFTW)
  find_path(HEARTH_FFTW_INCLUDE_DIR fftw3.h)
  set(fftw_libraries "")
  foreach(name fftw3_threads fftw3f_threads fftw3 fftw3f)
    find_library(HEARTH_${name}_LIBRARY ${name})
    list(APPEND fftw_libraries ${HEARTH_${name}_LIBRARY})
  endforeach()
  set(fftw_is_recent "")
  if(HEARTH_FFTW_INCLUDE_DIR)
    file(STRINGS ${HEARTH_FFTW_INCLUDE_DIR}/fftw3.h fftw_is_recent REGEX planner_nthreads)
  endif()
  set(fftw_wanted "FFTW 3.3.9 or newer, in both precisions and with threads (libfftw3-dev)")
  string(TOUPPER "${HEARTH_FFTW}" wanted)
  if(fftw_is_recent AND NOT fftw_libraries MATCHES NOTFOUND)
    message(STATUS "FFTW: on, with ${HEARTH_fftw3_LIBRARY}")
    set_source_files_properties(src/backend/cpu/fourier.cpp PROPERTIES
      COMPILE_DEFINITIONS HEARTH_HAS_FFTW)
    target_include_directories(hearth_core SYSTEM PRIVATE ${HEARTH_FFTW_INCLUDE_DIR})
    target_link_libraries(hearth_core PRIVATE ${fftw_libraries})
  elseif(wanted STREQUAL "AUTO")
    message(STATUS "FFTW: off, could not find ${fftw_wanted}")
  else()
    message(FATAL_ERROR "HEARTH_FFTW is ${HEARTH_FFTW}, but could not find ${fftw_wanted}")
  endif()
endif()

if(HEARTH_CUDA)
  add_subdirectory(src/backend/cuda)
endif()
