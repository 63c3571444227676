# The CUDA back end, a library of its own that is loaded at the first use of a GPU. NVRTC compiles
# our kernels at run time, from the headers embedded here. Only CUB's sorts need nvcc.

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(HEARTH_CUDNN_INCLUDE_DIR cudnn_graph.h
    HINTS ${CUDNN_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS})
  find_library(HEARTH_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9
    HINTS ${CUDNN_ROOT}/lib ${CUDNN_ROOT}/lib64 ${CUDAToolkit_LIBRARY_DIR})
endif()

if(NOT CUDAToolkit_FOUND)
  set(missing "the CUDA Toolkit, 12 or newer (set CUDAToolkit_ROOT)")
elseif(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::nvrtc OR NOT TARGET CUDA::cublasLt)
  set(missing "the CUDA Toolkit's nvcc, NVRTC or cuBLAS")
elseif(NOT TARGET CUDA::cusolver OR NOT TARGET CUDA::cufft)
  set(missing "the CUDA Toolkit's cuSOLVER or cuFFT")
elseif(NOT HEARTH_CUDNN_INCLUDE_DIR OR NOT HEARTH_CUDNN_LIBRARY)
  set(missing "cuDNN, 9 or newer (set CUDNN_ROOT)")
else()
  set(missing "")
endif()
string(TOUPPER "${HEARTH_CUDA}" wanted)
if(missing AND wanted STREQUAL "AUTO")
  message(STATUS "CUDA back end: off, could not find ${missing}")
  return()
elseif(missing)
  message(FATAL_ERROR "HEARTH_CUDA is ${HEARTH_CUDA}, but could not find ${missing}")
endif()
message(STATUS "CUDA back end: on, with CUDA ${CUDAToolkit_VERSION} and ${HEARTH_CUDNN_LIBRARY}")

set(core ${PROJECT_SOURCE_DIR}/core)
file(GLOB embedded CONFIGURE_DEPENDS kernels/* ${core}/src/backend/portable/*.hpp)
list(APPEND embedded ${core}/include/hearth/core/half.hpp)
set(embedded_source ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(OUTPUT ${embedded_source}
  COMMAND ${CMAKE_COMMAND} -DCORE=${core} "-DHEADERS=${embedded}" -DOUTPUT=${embedded_source}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${embedded} embed.cmake
  COMMENT "Embedding the kernels' sources"
  VERBATIM)

# The part that needs no GPU, which the tests link too.
file(GLOB compiler_sources CONFIGURE_DEPENDS compiler/*.cpp)
add_library(hearth_cuda_compiler STATIC ${compiler_sources} ${embedded_source})
target_include_directories(hearth_cuda_compiler PUBLIC ${core}/src)
target_include_directories(hearth_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
# Not CUDA::nvrtc, which would link the driver.
target_link_libraries(hearth_cuda_compiler PUBLIC hearth_core fmt::fmt PRIVATE ${CUDA_nvrtc_LIBRARY})

# A command of our own, since CMake's CUDA language would have to be enabled by every parent project.
# The driver compiles the PTX for any GPU that has no machine code here.
set(HEARTH_CUDA_ARCHITECTURES 90 CACHE STRING "The GPUs that CUB's sorts are compiled for ahead")
if(CUDAToolkit_VERSION VERSION_LESS 13)
  set(gpu_targets -gencode=arch=compute_60,code=compute_60)
else()
  set(gpu_targets -gencode=arch=compute_75,code=compute_75)
endif()
foreach(architecture IN LISTS HEARTH_CUDA_ARCHITECTURES)
  list(APPEND gpu_targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
set(cub_object ${CMAKE_CURRENT_BINARY_DIR}/cub_sort.o)
add_custom_command(OUTPUT ${cub_object}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -O2 ${gpu_targets}
          -Wno-deprecated-gpu-targets -Xfatbin=-compress-all -Xcompiler=-fPIC,-fvisibility=hidden
          -c ${CMAKE_CURRENT_SOURCE_DIR}/cub_sort.cu -o ${cub_object}
  DEPENDS cub_sort.cu cub_sort.hpp
  COMMENT "Compiling CUB's sorts"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(hearth_cuda MODULE ${sources} ${cub_object})
target_include_directories(hearth_cuda SYSTEM PRIVATE ${HEARTH_CUDNN_INCLUDE_DIR})
target_link_libraries(hearth_cuda PRIVATE
  hearth_cuda_compiler CUDA::cublasLt CUDA::cudart_static ${HEARTH_CUDNN_LIBRARY} ${CMAKE_DL_LIBS})
target_link_options(hearth_cuda PRIVATE LINKER:--no-undefined)

hearth_precompile(hearth_cuda)

# Only the header is needed here: the library is opened at run time.
find_path(HEARTH_NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS})
if(HEARTH_NCCL_INCLUDE_DIR)
  message(STATUS "NCCL: on, with ${HEARTH_NCCL_INCLUDE_DIR}/nccl.h")
  target_include_directories(hearth_cuda SYSTEM PRIVATE ${HEARTH_NCCL_INCLUDE_DIR})
  target_compile_definitions(hearth_cuda PRIVATE HEARTH_HAS_NCCL)
else()
  message(STATUS "NCCL: off, could not find nccl.h (set NCCL_ROOT)")
endif()

foreach(target hearth_cuda_compiler hearth_cuda)
  hearth_configure(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()

# Nothing links it, but a program that is built alone needs it too.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies hearth hearth_cuda)
