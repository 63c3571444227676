#include <cblas.h>

#include <complex>
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/gram.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/linalg_kernels.hpp"
#include "base/dispatch.hpp"
#include "base/timeline.hpp"

namespace hearth::detail::host {
namespace {

template <class T>
using Real = decltype(std::abs(T()));

/// The routine for `T`, of LAPACK's four.
template <class T, class... Routines>
auto routine(Routines... routines) {
  return std::get<static_cast<int>(dtype_of<T>) - static_cast<int>(float32)>(
      std::tuple(routines...));
}

/// CBLAS takes a real factor by value and a complex one by address.
template <class T>
auto factor(const T& value) {
  if constexpr (is_complex(dtype_of<T>)) {
    return &value;
  } else {
    return value;
  }
}

struct Sizes {
  explicit Sizes(const Matrices& a)
      : rows(library_size(a.rows)),
        columns(library_size(a.columns)),
        leading(library_size(a.leading)) {}
  int rows, columns, leading;
};

template <class T>
T* matrix(const Matrices& a, Index i) {
  return static_cast<T*>(a.at(i));
}

/// Calls `body<T>(i)` for each matrix. Threads share out a stack, and the library a lone matrix.
template <class Body>
void for_each(const Matrices& a, const Body& body) {
  get_num_threads();
  dispatch_among<float, double, std::complex<float>, std::complex<double>>(
      "linalg", a.dtype, [&]<class T>() {
        constexpr Index call_cost = 500;
        parallel_for(a.count, a.rows * a.columns + call_cost, [&](Index begin, Index end) {
          for (Index i = begin; i < end; ++i) body.template operator()<T>(i);
        });
      });
}

/// LAPACK's block for reflections, and the largest that it applies at once.
constexpr int reflection_block = 32;
constexpr int largest_block = 64;

/// Working memory that a thread keeps over a stack of small matrices.
template <class T>
T* workspace(Index count, std::vector<T>& large) {
  constexpr Index small_count = 1 << 14;
  thread_local std::vector<T> small;
  std::vector<T>& chosen = count <= small_count ? small : large;
  if (std::ssize(chosen) < count) chosen.resize(count);
  return chosen.data();
}

void triangular_solve(const Matrices& t, Triangle triangle, const Matrices& b, bool by_adjoint) {
  const Sizes sizes(b);
  const int leading = library_size(t.leading);
  for_each(b, [&]<class T>(Index i) {
    const T one = 1;
    routine<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
        CblasColMajor, by_adjoint ? CblasRight : CblasLeft,
        triangle.upper ? CblasUpper : CblasLower, by_adjoint ? CblasConjTrans : CblasNoTrans,
        triangle.unit_diagonal ? CblasUnit : CblasNonUnit, sizes.rows, sizes.columns, factor(one),
        matrix<T>(t, i), leading, matrix<T>(b, i), sizes.leading);
  });
}

class Lapack final : public LinalgKernels {
 public:
  void lu(const Matrices& a, int* pivots) override {
    const timeline::Span span("lu");
    const Sizes sizes(a);
    for_each(a, [&]<class T>(Index i) {
      routine<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work,
                 LAPACKE_zgetrf_work)(LAPACK_COL_MAJOR, sizes.rows, sizes.columns, matrix<T>(a, i),
                                      sizes.leading, pivots + i * a.diagonal());
    });
  }

  void swap_rows(const Matrices& a, const int* pivots, Index first, Index end) override {
    const timeline::Span span("swap_rows");
    dispatch_among<float, double, Index, std::complex<float>, std::complex<double>>(
        "linalg", a.dtype, [&]<class T>() {
          parallel_for(a.count * a.columns, end - first, [&](Index begin, Index stop) {
            for (Index line = begin; line < stop; ++line) {
              T* column = matrix<T>(a, line / a.columns) + line % a.columns * a.leading;
              const int* own = pivots + line / a.columns * end;
              for (Index row = first; row < end; ++row)
                std::swap(column[row], column[own[row] - 1]);
            }
          });
        });
  }

  void cholesky(const Matrices& a, int* status) override {
    const timeline::Span span("cholesky");
    const Sizes sizes(a);
    for_each(a, [&]<class T>(Index i) {
      status[i] = routine<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work, LAPACKE_cpotrf_work,
                             LAPACKE_zpotrf_work)(LAPACK_COL_MAJOR, 'L', sizes.rows,
                                                  matrix<T>(a, i), sizes.leading);
    });
  }

  void divide_left(const Matrices& t, Triangle triangle, const Matrices& b) override {
    const timeline::Span span("divide_left");
    triangular_solve(t, triangle, b, false);
  }
  void divide_by_adjoint(const Matrices& t, const Matrices& b) override {
    const timeline::Span span("divide_by_adjoint");
    triangular_solve(t, {}, b, true);
  }

  void subtract_product(const Matrices& c, const Matrices& a, const Matrices& b,
                        bool adjoint) override {
    const timeline::Span span("subtract_product");
    const Sizes sizes(c);
    const Sizes left(a);
    const Sizes right(b);
    for_each(c, [&]<class T>(Index /*only*/) {
      const T one = 1;
      const T minus_one = -1;
      routine<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
          CblasColMajor, CblasNoTrans, adjoint ? CblasConjTrans : CblasNoTrans, sizes.rows,
          sizes.columns, left.columns, factor(minus_one), matrix<T>(a, 0), left.leading,
          matrix<T>(b, 0), right.leading, factor(one), matrix<T>(c, 0), sizes.leading);
    });
  }

  bool gram(const Matrices& a, void* out) override {
    const timeline::Span span("gram");
    // Past this, the totals no longer stay in the cache from block to block.
    constexpr Index most_rows = 1024;
    if (a.rows > most_rows) return false;
    host::gram(a, out);
    return true;
  }

  void householder(const Matrices& a, void* tau) override {
    const timeline::Span span("householder");
    const Sizes sizes(a);
    const auto count = static_cast<int>(a.diagonal());
    const int block = std::min(count, reflection_block);
    for_each(a, [&]<class T>(Index i) {
      std::vector<T> large;
      T* work = workspace(2 * block * a.columns, large);
      T* scales = static_cast<T*>(tau) + i * count;
      if (a.rows <= largest_block) {
        routine<T>(LAPACKE_sgeqr2_work, LAPACKE_dgeqr2_work, LAPACKE_cgeqr2_work,
                   LAPACKE_zgeqr2_work)(LAPACK_COL_MAJOR, sizes.rows, sizes.columns,
                                        matrix<T>(a, i), sizes.leading, scales, work);
        return;
      }
      // Unlike geqrf, this factors its panels by matrix products too.
      T* triangles = work + block * a.columns;
      routine<T>(LAPACKE_sgeqrt_work, LAPACKE_dgeqrt_work, LAPACKE_cgeqrt_work,
                 LAPACKE_zgeqrt_work)(LAPACK_COL_MAJOR, sizes.rows, sizes.columns, block,
                                      matrix<T>(a, i), sizes.leading, triangles, block, work);
      for (Index j = 0; j < count; ++j) scales[j] = triangles[j * block + j % block];
    });
  }

  void reflect(const Matrices& packed, const void* tau, const Matrices& c, bool adjoint) override {
    const timeline::Span span("reflect");
    const Sizes sizes(c);
    const Sizes reflections(packed);
    const int work_count = library_size((c.columns + largest_block + 1) * largest_block);
    const char flip = is_complex(c.dtype) ? 'C' : 'T';
    for_each(c, [&]<class T>(Index i) {
      std::vector<T> large;
      routine<T>(LAPACKE_sormqr_work, LAPACKE_dormqr_work, LAPACKE_cunmqr_work,
                 LAPACKE_zunmqr_work)(
          LAPACK_COL_MAJOR, 'L', adjoint ? flip : 'N', sizes.rows, sizes.columns,
          reflections.columns, matrix<T>(packed, i), reflections.leading,
          static_cast<const T*>(tau) + i * packed.columns, matrix<T>(c, i), sizes.leading,
          workspace(work_count, large), work_count);
    });
  }

  RightVectors svd(const SvdCall& call) override {
    const timeline::Span span("svd");
    const Matrices& a = call.a;
    const int n = library_size(a.rows);
    const char job = call.u != nullptr ? 'S' : 'N';
    for_each(a, [&]<class T>(Index i) {
      const auto own = [&](void* data) {
        return data != nullptr ? static_cast<T*>(data) + i * a.stride : nullptr;
      };
      Real<T>* values = static_cast<Real<T>*>(call.values) + i * n;
      if (call.is_retry) {
        std::vector<Real<T>> rest(n);
        call.status[i] = routine<T>(LAPACKE_sgesvd, LAPACKE_dgesvd, LAPACKE_cgesvd, LAPACKE_zgesvd)(
            LAPACK_COL_MAJOR, job, job, n, n, own(a.data), n, values, own(call.u), n,
            own(call.right), n, rest.data());
      } else {
        call.status[i] = routine<T>(LAPACKE_sgesdd, LAPACKE_dgesdd, LAPACKE_cgesdd, LAPACKE_zgesdd)(
            LAPACK_COL_MAJOR, job, n, n, own(a.data), n, values, own(call.u), n, own(call.right),
            n);
      }
    });
    return RightVectors::adjoint_of_v;
  }

  void eigh(const Matrices& a, void* values, bool with_vectors, int* status) override {
    const timeline::Span span("eigh");
    const Sizes sizes(a);
    for_each(a, [&]<class T>(Index i) {
      status[i] = routine<T>(LAPACKE_ssyevd, LAPACKE_dsyevd, LAPACKE_cheevd, LAPACKE_zheevd)(
          LAPACK_COL_MAJOR, with_vectors ? 'V' : 'N', 'L', sizes.rows, matrix<T>(a, i),
          sizes.leading, static_cast<Real<T>*>(values) + i * a.rows);
    });
  }
};

}  // namespace

LinalgKernels& linalg_kernels() {
  static Lapack instance;
  return instance;
}

}  // namespace hearth::detail::host
