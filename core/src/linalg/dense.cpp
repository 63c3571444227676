#include "linalg/dense.hpp"

#include <algorithm>
#include <hearth/core/math_functions.hpp>

#include "base/dispatch.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail::dense {
namespace {

LinalgKernels& kernels(const Tensor& x) { return backend_of(x).linalg(); }

Matrices matrices(const Tensor& x) {
  const Index rows = x.shape(-2);
  const Index columns = x.shape(-1);
  const Index count = x.ndim() == 3 ? x.shape(0) : 1;
  const Index leading = columns > 1 ? x.strides().back() : rows;
  const Index stride = count > 1 ? x.strides()[0] : leading * columns;
  return {x.raw_data(), x.dtype(), count, rows, columns, leading, stride};
}

Index diagonal_length(const Tensor& x) { return std::min(x.shape(-2), x.shape(-1)); }

Tensor no_failures(const Tensor& a) {
  return Tensor::zeros(per_matrix(a, {}), {int32, a.device()});
}

/// For each matrix, a power of two near its largest entry. Not every library guards its sums of
/// squares against overflow.
Tensor scale_of(const Tensor& a) {
  if (a.size() == 0)
    return Tensor::ones(per_matrix(a, {1, 1}), {real_dtype(a.dtype()), a.device()});
  const double limit = real_dtype(a.dtype()) == float32 ? 120 : 1000;
  return fuse([limit](auto largest) { return exp2(clip(floor(log2(largest)), -limit, limit)); },
              max(abs(a), {-2, -1}, {.keepdims = true}));
}

Tensor scaled_copy(const Tensor& a, const Tensor& scale) {
  const Tensor copy = column_copy(a);
  copy /= scale;
  return copy;
}

/// For each row, the unit number that its leading entry is a positive multiple of.
Tensor phases_of_rows(const Tensor& rows) {
  // Entries that are equal but for rounding must not take turns.
  constexpr double about = 0.999;
  const Tensor sizes = abs(rows);
  const Tensor leading =
      argmax(sizes >= about * max(sizes, -1, {.keepdims = true}), -1, {.keepdims = true});
  const Tensor places = Tensor::arange(rows.shape(-1), {.device = rows.device()});
  return sign(sum(where(places == leading, rows, 0), -1, {.keepdims = true}));
}

Svd square_svd(const Tensor& a, bool with_vectors, bool is_retry = false) {
  if (real_dtype(a.dtype()) == float32 && kernels(a).widens_svd(a.shape(-1))) {
    const Svd wide = square_svd(a.astype(result_type(a.dtype(), float64)), with_vectors);
    const auto narrowed = [&](const Tensor& x) { return with_vectors ? x.astype(a.dtype()) : x; };
    return {narrowed(wide.u), wide.s.astype(float32), narrowed(wide.vh), wide.failed};
  }
  const Tensor scale = scale_of(a);
  const Tensor status = no_failures(a);
  Svd result{.u = with_vectors ? empty_columns(a.shape(), a) : Tensor(),
             .s = Tensor::empty(per_matrix(a, {a.shape(-1)}), {scale.dtype(), a.device()}),
             .vh = with_vectors ? empty_columns(a.shape(), a) : Tensor(),
             .failed = status != 0};
  if (a.size() == 0) return result;
  const Tensor copy = scaled_copy(a, scale);
  const RightVectors form = kernels(a).svd(
      {matrices(copy), result.s.raw_data(), with_vectors ? result.u.raw_data() : nullptr,
       with_vectors ? result.vh.raw_data() : nullptr, status.data<int>(), is_retry});
  result.failed = status != 0;
  if (!is_retry && any(result.failed).item<bool>()) return square_svd(a, with_vectors, true);
  // Some methods leave a zero with a sign.
  result.s = abs(result.s) * scale[{ellipsis, 0}];
  if (!with_vectors) return result;
  if (form == RightVectors::v) result.vh = adjoint(result.vh);
  const Tensor phases = phases_of_rows(result.vh);
  result.vh /= phases;
  result.u *= transposed(phases);
  return result;
}

}  // namespace

Tensor gram(const Tensor& x) {
  if (is_complex(x.dtype())) return matmul(transposed(x), conj(x));
  if (x.size() > 0 && x.strides().back() == 1) {
    Tensor result = Tensor::empty({x.shape(1), x.shape(1)}, {x.dtype(), x.device()});
    if (kernels(x).gram(matrices(transposed(x)), result.raw_data())) return result;
  }
  return matmul(transposed(x), x);
}

Tensor identity(Index size, const Tensor& like) {
  const Tensor result = Tensor::zeros({size, size}, {like.dtype(), like.device()});
  diagonal_of(result).fill_(1);
  return result;
}

Tensor triangle_of(const Tensor& x, bool upper) {
  const Tensor rows = Tensor::arange(x.shape(-2), {.device = x.device()})[{ellipsis, newaxis}];
  const Tensor columns = Tensor::arange(x.shape(-1), {.device = x.device()});
  const auto keep = [](auto values, auto low, auto high) { return where(low <= high, values, 0); };
  return upper ? fuse(keep, x, rows, columns) : fuse(keep, x, columns, rows);
}

Shape per_matrix(const Tensor& x, const Shape& rest) {
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  for (const Index extent : rest) shape.push_back(extent);
  return shape;
}

Tensor empty_columns(const Shape& shape, const Tensor& like) {
  Shape swapped = shape;
  std::swap(swapped[shape.size() - 2], swapped.back());
  return transposed(Tensor::empty(swapped, {like.dtype(), like.device()}));
}

Tensor column_copy(const Tensor& x) { return empty_columns(x.shape(), x).copy_(x); }

void lu(const Tensor& a, const Tensor& pivots) {
  if (a.size() > 0) kernels(a).lu(matrices(a), pivots.data<int>());
}

void swap_rows(const Tensor& a, const Tensor& pivots, Index first) {
  if (a.size() == 0 || first >= pivots.shape(-1)) return;
  kernels(a).swap_rows(matrices(a), pivots.data<int>(), first, pivots.shape(-1));
}

Tensor cholesky(const Tensor& a) {
  Tensor status = no_failures(a);
  if (a.size() > 0) kernels(a).cholesky(matrices(a), status.data<int>());
  return status;
}

void divide_left(const Tensor& t, Triangle triangle, const Tensor& b) {
  if (b.size() > 0) kernels(b).divide_left(matrices(t), triangle, matrices(b));
}

void divide_by_adjoint(const Tensor& t, const Tensor& b) {
  if (b.size() > 0) kernels(b).divide_by_adjoint(matrices(t), matrices(b));
}

void subtract_product(const Tensor& c, const Tensor& a, const Tensor& b, bool adjoint) {
  if (c.size() == 0 || a.size() == 0) return;
  kernels(c).subtract_product(matrices(c), matrices(a), matrices(b), adjoint);
}

void householder(const Tensor& a, const Tensor& tau) {
  if (a.size() > 0) kernels(a).householder(matrices(a), tau.raw_data());
}

void reflect(const Tensor& packed, const Tensor& tau, const Tensor& c, bool adjoint) {
  if (c.size() == 0 || tau.size() == 0) return;
  kernels(c).reflect(matrices(packed.narrow(-1, 0, tau.shape(-1))), tau.raw_data(), matrices(c),
                     adjoint);
}

Tensor signs_of(const Tensor& diagonal) {
  return fuse([dtype = real_dtype(diagonal.dtype())](
                  auto entry) { return 1 - 2 * (real(entry) < 0).astype(dtype); },
              diagonal);
}

Qr::Qr(const Tensor& a)
    : scale_(scale_of(a)),
      packed_(scaled_copy(a, scale_)),
      tau_(Tensor::empty(per_matrix(a, {diagonal_length(a)}), {a.dtype(), a.device()})) {
  householder(packed_, tau_);
  signs_ = signs_of(diagonal_of(packed_))[{ellipsis, newaxis}];
}

Tensor Qr::r() const {
  return triangle_of(packed_.narrow(-2, 0, tau_.shape(-1)) * (signs_ * scale_), true);
}

Tensor Qr::q_times(const Tensor& small) const {
  const Index rows = packed_.shape(-2);
  const Index given = small.shape(-2);
  const Tensor result = empty_columns(per_matrix(packed_, {rows, small.shape(-1)}), packed_);
  result.narrow(-2, 0, given) = small;
  result.narrow(-2, given, rows - given) = 0;
  result.narrow(-2, 0, tau_.shape(-1)) *= signs_;
  reflect(packed_, tau_, result);
  return result;
}

Svd svd(const Tensor& a, bool with_vectors) {
  if (a.shape(-2) == a.shape(-1)) return square_svd(a, with_vectors);
  if (a.shape(-2) < a.shape(-1)) {
    Svd flipped = svd(transposed(a), with_vectors);
    if (!with_vectors) return flipped;
    return {transposed(flipped.vh), flipped.s, transposed(flipped.u), flipped.failed};
  }
  const Qr qr(a);
  Svd result = square_svd(qr.r(), with_vectors);
  if (with_vectors) result.u = qr.q_times(result.u);
  return result;
}

Eigh eigh(const Tensor& a, bool with_vectors) {
  const Tensor lower = triangle_of(a, false);
  const Tensor scale = scale_of(lower);
  const Tensor vectors = scaled_copy(lower, scale);
  const Tensor values = Tensor::empty(per_matrix(a, {a.shape(-1)}), {scale.dtype(), a.device()});
  const Tensor status = no_failures(a);
  if (a.size() > 0) {
    kernels(a).eigh(matrices(vectors), values.raw_data(), with_vectors, status.data<int>());
    values *= scale[{ellipsis, 0}];
    if (with_vectors) vectors /= transposed(phases_of_rows(transposed(vectors)));
  }
  return {values, with_vectors ? vectors : Tensor(), status != 0};
}

}  // namespace hearth::detail::dense
