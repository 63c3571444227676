#include <cblas.h>

#include <algorithm>
#include <limits>

#include "backend/cpu/cpu_backend.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

int blas_size(Index size) {
  if (size > std::numeric_limits<int>::max()) {
    fail<ValueError>("matmul: an extent or stride of {} is more than BLAS can take", size);
  }
  return static_cast<int>(size);
}

template <class T>
void blas_matmul(const MatmulCall& call) {
  get_num_threads();
  const auto order = call.c.transposed ? CblasColMajor : CblasRowMajor;
  const auto flip = [&](const Matrix& x) {
    return x.transposed == call.c.transposed ? CblasNoTrans : CblasTrans;
  };
  const T one = ops::convert<T>(1);
  const T kept = ops::convert<T>(call.bias != nullptr || call.accumulates ? 1 : 0);
  for (Index entry = 0; entry < call.batch; ++entry) {
    const auto data = [&](const Matrix& x) {
      return static_cast<T*>(x.data) + entry * x.batch_stride;
    };
    const auto multiply = [&](auto gemm, auto alpha, auto beta) {
      gemm(order, flip(call.a), flip(call.b), blas_size(call.m), blas_size(call.n),
           blas_size(call.k), alpha, data(call.a), blas_size(call.a.leading), data(call.b),
           blas_size(call.b.leading), beta, data(call.c), blas_size(call.c.leading));
    };
    for (Index i = 0; call.bias != nullptr && i < call.m; ++i) {
      for (Index j = 0; j < call.n; ++j) {
        data(call.c)[call.c.transposed ? j * call.c.leading + i : i * call.c.leading + j] =
            static_cast<const T*>(call.bias)[j];
      }
    }
    if constexpr (ops::is_complex<T>) {
      multiply(sizeof(T) == 8 ? cblas_cgemm : cblas_zgemm, &one, &kept);
    } else {
      multiply(cblas_dgemm, one, kept);
    }
  }
}

}  // namespace

void matmul(const MatmulCall& call) {
  if (call.dtype == float32) {
    return is_skinny(call) && !call.accumulates ? skinny_matmul(call) : onednn_matmul(call);
  }
  dispatch_among<double, ops::Complex<float>, ops::Complex<double>>(
      "matmul", call.dtype, [&]<class T>() { blas_matmul<T>(call); });
}

}  // namespace hearth::detail::host
