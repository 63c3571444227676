#include <optional>
#include <vector>

#include "backend/cuda/compiler/linalg_templates.hpp"
#include "backend/cuda/kernel_sets.hpp"
#include "backend/cuda/kernels/linalg_arguments.hpp"
#include "backend/cuda/solver_libraries.hpp"
#include "backend/linalg_kernels.hpp"
#include "base/dispatch.hpp"

#define HEARTH_BLAS(name, dtype, ...) \
  check(HEARTH_ROUTINE(libraries().blas, dtype, name)(libraries().blas_handle, __VA_ARGS__))
#define HEARTH_SOLVER(name, dtype, ...) \
  check(HEARTH_ROUTINE(libraries().solver, dtype, name)(libraries().solver_handle, __VA_ARGS__))

namespace hearth::detail::cuda {
namespace {

/// Up to these sides, the routines that take a whole stack beat a call for each matrix.
constexpr Index largest_in_stack = 256;
constexpr Index largest_jacobi_stack = 32;
/// Above this, Jacobi's SVD is no faster than QR iteration, and less accurate.
constexpr Index largest_jacobi = 256;

bool goes_as_stack(const Matrices& a, Index largest = largest_in_stack) {
  return a.count > 1 && a.rows <= largest && a.columns <= largest;
}

/// A factor for cuBLAS. The real number is the first half of the complex one.
class Factor {
 public:
  explicit Factor(float value) : single_{value, 0}, double_{value, 0} {}
  Elements as(DType dtype) const {
    return real_dtype(dtype) == float32 ? Elements{single_} : Elements{double_};
  }

 private:
  alignas(16) float single_[2];
  alignas(16) double double_[2];
};

StackColumns columns_of(const Matrices& a) {
  return {a.data, a.count * a.columns, a.rows, a.columns, a.leading, a.stride};
}

/// Entry `first` of an array that goes with a stack.
Elements from(const void* data, Index first, DType dtype) {
  return {data != nullptr ? static_cast<const char*>(data) + first * itemsize(dtype) : nullptr};
}

class Cusolver final : public LinalgKernels {
 public:
  explicit Cusolver(SharedLauncher launcher) : shared_(launcher) {}

  void lu(const Matrices& a, int* pivots) override {
    const auto turn = shared_.take_turn("lu");
    const auto [m, n, leading] = sizes(a);
    const Buffer status = room(a.count, int32);
    if (goes_as_stack(a) && m == n) {
      HEARTH_BLAS(cublasCgetrfBatched, a.dtype, n, Elements{addresses(a).data()}, leading, pivots,
                  status.data<int>(), library_size(a.count));
      return;
    }
    int count = 0;
    HEARTH_SOLVER(cusolverDnCgetrf_bufferSize, a.dtype, m, n, Elements{a.data}, leading, &count);
    const Buffer work = room(count, a.dtype);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCgetrf, a.dtype, m, n, Elements{a.at(i)}, leading,
                    Elements{work.data()}, pivots + i * a.diagonal(), status.data<int>());
    }
  }

  void swap_rows(const Matrices& a, const int* pivots, Index first, Index end) override {
    const auto turn = shared_.take_turn("swap_rows");
    const SwapRowsArguments arguments{columns_of(a), pivots, first, end};
    launch(gpu().kernel(kernels::swap_rows, {a.dtype}), arguments);
  }

  void cholesky(const Matrices& a, int* status) override {
    const auto turn = shared_.take_turn("cholesky");
    const auto [m, n, leading] = sizes(a);
    if (goes_as_stack(a)) {
      HEARTH_SOLVER(cusolverDnCpotrfBatched, a.dtype, lower, n, Elements{addresses(a).data()},
                    leading, status, library_size(a.count));
      return;
    }
    int count = 0;
    HEARTH_SOLVER(cusolverDnCpotrf_bufferSize, a.dtype, lower, n, Elements{a.data}, leading,
                  &count);
    const Buffer work = room(count, a.dtype);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCpotrf, a.dtype, lower, n, Elements{a.at(i)}, leading,
                    Elements{work.data()}, count, status + i);
    }
  }

  void divide_left(const Matrices& t, Triangle triangle, const Matrices& b) override {
    const auto turn = shared_.take_turn("divide_left");
    const auto [m, n, leading] = sizes(b);
    const auto half = triangle.upper ? CUBLAS_FILL_MODE_UPPER : lower;
    const auto diagonal = triangle.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    if (goes_as_stack(t)) {
      HEARTH_BLAS(cublasCtrsmBatched, b.dtype, CUBLAS_SIDE_LEFT, half, CUBLAS_OP_N, diagonal, m, n,
                  one_.as(b.dtype), Elements{addresses(t).data()}, library_size(t.leading),
                  Elements{addresses(b).data()}, leading, library_size(b.count));
      return;
    }
    for (Index i = 0; i < b.count; ++i) {
      HEARTH_BLAS(cublasCtrsm_v2, b.dtype, CUBLAS_SIDE_LEFT, half, CUBLAS_OP_N, diagonal, m, n,
                  one_.as(b.dtype), Elements{t.at(i)}, library_size(t.leading), Elements{b.at(i)},
                  leading);
    }
  }

  void divide_by_adjoint(const Matrices& t, const Matrices& b) override {
    const auto turn = shared_.take_turn("divide_by_adjoint");
    const auto [m, n, leading] = sizes(b);
    HEARTH_BLAS(cublasCtrsm_v2, b.dtype, CUBLAS_SIDE_RIGHT, lower, flip(true, b.dtype),
                CUBLAS_DIAG_NON_UNIT, m, n, one_.as(b.dtype), Elements{t.data},
                library_size(t.leading), Elements{b.data}, leading);
  }

  void subtract_product(const Matrices& c, const Matrices& a, const Matrices& b,
                        bool adjoint) override {
    const auto turn = shared_.take_turn("subtract_product");
    const auto [m, n, leading] = sizes(c);
    HEARTH_BLAS(cublasCgemm_v2, c.dtype, CUBLAS_OP_N, flip(adjoint, c.dtype), m, n,
                library_size(a.columns), minus_one_.as(c.dtype), Elements{a.data},
                library_size(a.leading), Elements{b.data}, library_size(b.leading),
                one_.as(c.dtype), Elements{c.data}, leading);
  }

  void householder(const Matrices& a, void* tau) override {
    const auto turn = shared_.take_turn("householder");
    const auto [m, n, leading] = sizes(a);
    const Matrices scales{tau, a.dtype, a.count, a.diagonal(), 1, a.diagonal(), a.diagonal()};
    if (goes_as_stack(a)) {
      int bad_argument = 0;
      HEARTH_BLAS(cublasCgeqrfBatched, a.dtype, m, n, Elements{addresses(a).data()}, leading,
                  Elements{addresses(scales).data()}, &bad_argument, library_size(a.count));
      return;
    }
    int count = 0;
    HEARTH_SOLVER(cusolverDnCgeqrf_bufferSize, a.dtype, m, n, Elements{a.data}, leading, &count);
    const Buffer work = room(count, a.dtype);
    const Buffer status = room(1, int32);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCgeqrf, a.dtype, m, n, Elements{a.at(i)}, leading,
                    Elements{scales.at(i)}, Elements{work.data()}, count, status.data<int>());
    }
  }

  void reflect(const Matrices& packed, const void* tau, const Matrices& c, bool adjoint) override {
    const auto turn = shared_.take_turn("reflect");
    if (goes_as_stack(packed)) {
      const ReflectArguments arguments{columns_of(c),  packed.data,    tau,
                                       packed.columns, packed.leading, packed.stride};
      return launch(gpu().kernel(kernels::reflect, {c.dtype, adjoint}), arguments);
    }
    const auto [m, n, leading] = sizes(c);
    const auto [rows, k, packed_leading] = sizes(packed);
    int count = 0;
    HEARTH_SOLVER(cusolverDnCunmqr_bufferSize, c.dtype, CUBLAS_SIDE_LEFT, flip(adjoint, c.dtype), m,
                  n, k, Elements{packed.data}, packed_leading, Elements{tau}, Elements{c.data},
                  leading, &count);
    const Buffer work = room(count, c.dtype);
    const Buffer status = room(1, int32);
    for (Index i = 0; i < c.count; ++i) {
      HEARTH_SOLVER(cusolverDnCunmqr, c.dtype, CUBLAS_SIDE_LEFT, flip(adjoint, c.dtype), m, n, k,
                    Elements{packed.at(i)}, packed_leading, from(tau, i * k, c.dtype),
                    Elements{c.at(i)}, leading, Elements{work.data()}, count, status.data<int>());
    }
  }

  // Jacobi's many rotations lose ten times what LAPACK does, at a side of 100.
  bool widens_svd(Index side) const override {
    return side > largest_jacobi_stack && side <= largest_jacobi;
  }

  RightVectors svd(const SvdCall& call) override {
    const auto turn = shared_.take_turn("svd");
    if (call.is_retry || call.a.rows > largest_jacobi) {
      svd_by_iteration(call);
      return RightVectors::adjoint_of_v;
    }
    // Jacobi's routines may use the room for the vectors even if none are wanted.
    const Index spare = call.u != nullptr ? 0 : call.a.count * call.a.stride;
    const Buffer u = room(spare, call.a.dtype);
    const Buffer v = room(spare, call.a.dtype);
    SvdCall roomy = call;
    if (call.u == nullptr) {
      roomy.u = u.data();
      roomy.right = v.data();
    }
    svd_by_rotations(roomy, job(call.u != nullptr));
    return RightVectors::v;
  }

  void eigh(const Matrices& a, void* values, bool with_vectors, int* status) override {
    const auto turn = shared_.take_turn("eigh");
    const auto [m, n, leading] = sizes(a);
    int count = 0;
    if (goes_as_stack(a, largest_jacobi_stack)) {
      const int batch = library_size(a.count);
      HEARTH_SOLVER(cusolverDnCheevjBatched_bufferSize, a.dtype, job(with_vectors), lower, n,
                    Elements{a.data}, leading, Elements{values}, &count, libraries().jacobi_eigh,
                    batch);
      const Buffer work = room(count, a.dtype);
      HEARTH_SOLVER(cusolverDnCheevjBatched, a.dtype, job(with_vectors), lower, n, Elements{a.data},
                    leading, Elements{values}, Elements{work.data()}, count, status,
                    libraries().jacobi_eigh, batch);
      return;
    }
    HEARTH_SOLVER(cusolverDnCheevd_bufferSize, a.dtype, job(with_vectors), lower, n,
                  Elements{a.data}, leading, Elements{values}, &count);
    const Buffer work = room(count, a.dtype);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCheevd, a.dtype, job(with_vectors), lower, n, Elements{a.at(i)},
                    leading, from(values, i * n, real_dtype(a.dtype)), Elements{work.data()}, count,
                    status + i);
    }
  }

 private:
  static constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

  static std::array<int, 3> sizes(const Matrices& a) {
    return {library_size(a.rows), library_size(a.columns), library_size(a.leading)};
  }
  static cublasOperation_t flip(bool adjoint, DType dtype) {
    if (!adjoint) return CUBLAS_OP_N;
    return is_complex(dtype) ? CUBLAS_OP_C : CUBLAS_OP_T;
  }
  static cusolverEigMode_t job(bool with_vectors) {
    return with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  }

  Launcher& gpu() const { return shared_.gpu; }

  const SolverLibraries& libraries() {
    if (gpu().recorder().is_recording()) fail<ValueError>("capture: linalg cannot be captured");
    if (!libraries_) libraries_.emplace(gpu());
    return *libraries_;
  }

  Buffer room(Index count, DType dtype) const {
    return {gpu().context().memory(), static_cast<std::size_t>(count) * itemsize(dtype)};
  }

  /// Where each matrix starts, in the GPU's memory.
  Buffer addresses(const Matrices& a) const {
    std::vector<void*> starts(a.count);
    for (Index i = 0; i < a.count; ++i) starts[i] = a.at(i);
    Buffer list = room(a.count, int64);
    gpu().stream().copy(list.data(), starts.data(), starts.size() * sizeof(void*));
    return list;
  }

  template <class Arguments>
  void launch(const Kernel& kernel, const Arguments& arguments) const {
    gpu().launch(kernel, ceil_div(arguments.target.total, block_size), &arguments);
  }

  void svd_by_iteration(const SvdCall& call) {
    const Matrices& a = call.a;
    const int n = library_size(a.rows);
    const signed char wanted = call.u != nullptr ? 'S' : 'N';
    int count = 0;
    HEARTH_SOLVER(cusolverDnCgesvd_bufferSize, a.dtype, n, n, &count);
    const Buffer work = room(count, a.dtype);
    const Buffer real_work = room(5 * a.rows, a.dtype);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCgesvd, a.dtype, wanted, wanted, n, n, Elements{a.at(i)}, n,
                    from(call.values, i * n, real_dtype(a.dtype)),
                    from(call.u, i * a.stride, a.dtype), n, from(call.right, i * a.stride, a.dtype),
                    n, Elements{work.data()}, count, Elements{real_work.data()}, call.status + i);
    }
  }

  void svd_by_rotations(const SvdCall& call, cusolverEigMode_t wanted) {
    const Matrices& a = call.a;
    const int n = library_size(a.rows);
    const Elements values{call.values};
    const Elements u{call.u};
    const Elements v{call.right};
    int count = 0;
    if (goes_as_stack(a, largest_jacobi_stack)) {
      const int batch = library_size(a.count);
      HEARTH_SOLVER(cusolverDnCgesvdjBatched_bufferSize, a.dtype, wanted, n, n, Elements{a.data}, n,
                    values, u, n, v, n, &count, libraries().jacobi_svd, batch);
      const Buffer work = room(count, a.dtype);
      HEARTH_SOLVER(cusolverDnCgesvdjBatched, a.dtype, wanted, n, n, Elements{a.data}, n, values, u,
                    n, v, n, Elements{work.data()}, count, call.status, libraries().jacobi_svd,
                    batch);
      return;
    }
    HEARTH_SOLVER(cusolverDnCgesvdj_bufferSize, a.dtype, wanted, 0, n, n, Elements{a.data}, n,
                  values, u, n, v, n, &count, libraries().jacobi_svd);
    const Buffer work = room(count, a.dtype);
    for (Index i = 0; i < a.count; ++i) {
      HEARTH_SOLVER(cusolverDnCgesvdj, a.dtype, wanted, 0, n, n, Elements{a.at(i)}, n,
                    from(call.values, i * n, real_dtype(a.dtype)),
                    from(call.u, i * a.stride, a.dtype), n, from(call.right, i * a.stride, a.dtype),
                    n, Elements{work.data()}, count, call.status + i, libraries().jacobi_svd);
    }
  }

  SharedLauncher shared_;
  std::optional<SolverLibraries> libraries_;
  Factor one_{1};
  Factor minus_one_{-1};
};

}  // namespace

std::shared_ptr<LinalgKernels> make_linalg_kernels(SharedLauncher launcher) {
  return std::make_shared<Cusolver>(launcher);
}

}  // namespace hearth::detail::cuda
