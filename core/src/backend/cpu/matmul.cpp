#include <cblas.h>

#include <algorithm>
#include <limits>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/matmul_panels.hpp"
#include "backend/cpu/threads.hpp"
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
  const auto multiply_entry = [&](Index entry) {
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
  };
  // The library's threads share a large product, and ours a stack of small ones.
  constexpr Index small = Index{64} * 64;
  const bool are_small = std::max({call.m * call.n, call.m * call.k, call.k * call.n}) <= small;
  parallel_for(call.batch, are_small ? call.m * call.n * call.k / 8 + 64 : 0,
               [&](Index begin, Index end) {
                 for (Index entry = begin; entry < end; ++entry) multiply_entry(entry);
               });
}

void add_bias(const float* bias, const Strided& c, Index m, Index n) {
  parallel_for(m, n / 4, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (Index j = 0; j < n; ++j) *c.at(i, j) += bias[j];
    }
  });
}

/// Returns false if the product is left to the library.
bool own_matmul(const MatmulCall& call) {
  // The library shares a stack of small products among threads.
  const bool uses_amx =
      suits_amx(call.m, call.n, call.k) &&
      (call.batch == 1 || threads_for(call.m * call.n * call.k / 64) == get_num_threads());
  for (Index entry = 0; entry < call.batch; ++entry) {
    const Multiplication product{strided(call.a, entry),
                                 strided(call.b, entry),
                                 strided(call.c, entry),
                                 call.m,
                                 call.n,
                                 call.k,
                                 call.accumulates};
    const bool skinny = is_skinny(product);
    if (!skinny && call.batch == 1 && is_small(product)) {
      small_product(product);
    } else if (!(skinny && sparse_product(product, uses_amx)) &&
               !(uses_amx && amx_product(product))) {
      if (!skinny) return false;
      skinny_product(product);
    }
    if (call.bias != nullptr)
      add_bias(static_cast<const float*>(call.bias), product.c, call.m, call.n);
  }
  return true;
}

}  // namespace

void matmul(const MatmulCall& call) {
  if (call.dtype == float32) {
    if (!own_matmul(call)) onednn_matmul(call);
    return;
  }
  dispatch_among<double, ops::Complex<float>, ops::Complex<double>>(
      "matmul", call.dtype, [&]<class T>() { blas_matmul<T>(call); });
}

}  // namespace hearth::detail::host
