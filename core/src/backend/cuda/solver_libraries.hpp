#pragma once

// cuSOLVER, and the part of cuBLAS that cuBLASLt lacks.

#include <cusolverDn.h>

#include <algorithm>
#include <cstring>

#include "backend/cuda/late_library.hpp"
#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda {

inline void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) {
    fail<DeviceError>("linalg: cuSOLVER failed with status {}", static_cast<int>(status));
  }
}

inline void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail<DeviceError>("linalg: cuBLAS failed with status {}", static_cast<int>(status));
  }
}

/// Stands for a pointer to the call's own dtype, in the signature of a complex64 routine.
struct Elements {
  const void* data;

  template <class T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(data));
  }
};

/// The four forms of a routine differ only in what their pointers point to. So each is called with
/// the signature of the complex64 one, whose name gives theirs.
inline std::string routine_name(std::string name, DType dtype) {
  const std::size_t letter = name.find('C');
  name[letter] = "SDCZ"[static_cast<int>(dtype) - static_cast<int>(float32)];
  if (is_complex(dtype)) return name;
  if (name.compare(letter + 1, 2, "un") == 0) std::copy_n("or", 2, &name[letter + 1]);
  if (name.compare(letter + 1, 2, "he") == 0) std::copy_n("sy", 2, &name[letter + 1]);
  return name;
}

#define HEARTH_ROUTINE(library, dtype, name) \
  reinterpret_cast<decltype(&::name)>((library).find(routine_name(#name, dtype).c_str()))

/// The handles live as long as the back end, which is never destroyed.
struct SolverLibraries {
  explicit SolverLibraries(Launcher& gpu) {
    check(HEARTH_LATE_FUNCTION(blas, cublasCreate_v2)(&blas_handle));
    check(HEARTH_LATE_FUNCTION(solver, cusolverDnCreate)(&solver_handle));
    check(HEARTH_LATE_FUNCTION(blas, cublasSetStream_v2)(blas_handle, gpu.stream().handle()));
    check(HEARTH_LATE_FUNCTION(solver, cusolverDnSetStream)(solver_handle, gpu.stream().handle()));
    check(HEARTH_LATE_FUNCTION(solver, cusolverDnCreateGesvdjInfo)(&jacobi_svd));
    check(HEARTH_LATE_FUNCTION(solver, cusolverDnCreateSyevjInfo)(&jacobi_eigh));
  }

  LateLibrary blas{"cublas", CUBLAS_VER_MAJOR};
  LateLibrary solver{"cusolver", CUSOLVER_VER_MAJOR};
  cublasHandle_t blas_handle = nullptr;
  cusolverDnHandle_t solver_handle = nullptr;
  gesvdjInfo_t jacobi_svd = nullptr;
  syevjInfo_t jacobi_eigh = nullptr;
};

}  // namespace hearth::detail::cuda
