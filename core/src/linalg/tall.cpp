#include "linalg/tall.hpp"

#include <cmath>
#include <hearth/core/dtype_functions.hpp>

#include "linalg/tree.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

using dense::transposed;

/// The conjugate of adjoint(x) x over all ranks. Its Cholesky factor is the transpose of R.
Tensor gram_matrix(const Tensor& x, const Communicator& comm) {
  Tensor gram = dense::gram(x);
  comm.allreduce(gram);
  return gram;
}

/// What a Gram matrix says of its columns.
struct Columns {
  double shortest, longest;  ///< Squared lengths.
  double skew;               ///< The Frobenius norm of their cosines.
};

Columns inspect(const Tensor& gram, const Communicator& comm) {
  const Tensor squares = real(diagonal_of(gram)).astype(float64);
  const Tensor lengths = sqrt(squares);
  const Tensor cosines = abs(gram) / lengths / lengths[{ellipsis, newaxis}];
  diagonal_of(cosines).zero_();
  const auto facts = agreed(comm, stack({min(squares), max(squares), sqrt(sum(square(cosines)))}))
                         .tolist<double>();
  return {facts[0], facts[1], facts[2]};
}

/// Undefined if it is not positive definite.
Tensor cholesky_factor(const Tensor& gram, double shift, const Communicator& comm) {
  const Tensor factor = dense::column_copy(gram);
  if (shift > 0) diagonal_of(factor) *= 1 + shift;
  if (agreed(comm, dense::cholesky(factor)).item<bool>()) return {};
  return agreed(comm, dense::column_copy(dense::triangle_of(factor, false)));
}

}  // namespace

DNDarray by_rows(const DNDarray& x) {
  if (!x.split()) return {x.local(), Partition(x.shape(), 0, 1), Communicator::self()};
  return redistribute(x, cut_along(x.shape(), 0, x, 0));
}

DNDarray with_rows_of(const Tensor& local, const DNDarray& rows, const DNDarray& x) {
  const Shape shape{rows.shape(0), local.shape(1)};
  return {local, x.split() ? rows.partition().same_cut(shape, 0) : Partition(shape), x.comm()};
}

TallQr::TallQr(const DNDarray& rows) : comm_(rows.comm()), cut_(rows.partition()) {
  // By the partition, so that all ranks refuse a shard that is too long.
  for (const Index count : cut_.counts()) library_size(count);
  if (is_skinny(rows) && rows.size() > 0 && factor_by_gram_matrices(rows.local())) return;
  factor_by_reflections(rows.local());
}

// Cholesky QR, repeated until the columns are nearly orthogonal. It runs at the speed of matrix
// products, and is as accurate as reflections whenever it ends: each triangular solve keeps the
// residual small, and the last Gram matrix shows that one more step gives orthogonality.
bool TallQr::factor_by_gram_matrices(const Tensor& local) {
  constexpr int most_passes = 4;
  constexpr double nearly_orthogonal = 0.5;
  constexpr double longest_after_a_pass = 4;
  const FloatInfo limits = finfo(local.dtype());
  const double shift = 16 * static_cast<double>(local.shape(1)) * limits.eps;
  Tensor basis = local;
  Tensor r;
  for (int pass = 0; pass < most_passes; ++pass) {
    const Tensor gram = gram_matrix(basis, comm_);
    const Columns columns = inspect(gram, comm_);
    const bool in_range = columns.shortest > std::sqrt(limits.smallest_normal) &&
                          columns.longest < (pass == 0 ? limits.max / 4 : longest_after_a_pass);
    if (!in_range) return false;
    Tensor factor = cholesky_factor(gram, 0, comm_);
    // A shift lets the first passes take out what conditioning the dtype can see.
    if (!factor.defined() && pass < most_passes - 2) factor = cholesky_factor(gram, shift, comm_);
    if (!factor.defined()) return false;
    r = r.defined() ? matmul(transposed(factor), r) : transposed(factor);
    if (columns.skew <= nearly_orthogonal) {
      const Tensor inverse = dense::column_copy(dense::identity(local.shape(1), local));
      dense::divide_left(factor, {}, inverse);
      basis_ = basis;
      correction_ = transposed(inverse);
      r_ = agreed(comm_, r);
      return true;
    }
    if (pass == 0) basis = local.clone();
    dense::divide_left(factor, {}, transposed(basis));
  }
  return false;
}

void TallQr::factor_by_reflections(const Tensor& local) {
  const Index width = local.shape(1);
  const TensorOptions like{local.dtype(), local.device()};
  r_ = path_.emplace_back(local).r();
  for (const TreeLevel& level : tree_levels(comm_)) {
    Tensor theirs;
    if (level.is_parent()) {
      theirs = Tensor::empty({rows_of_r(level.partner(), level.span()), width}, like);
    }
    level.trade(level.is_child() ? r_ : Tensor(), theirs);
    if (level.is_parent()) r_ = path_.emplace_back(concat({r_, theirs})).r();
  }
  r_ = agreed(comm_, comm_.rank() == 0 ? r_ : Tensor::empty({width, width}, like));
}

Tensor TallQr::q_times(const Tensor& small) const {
  if (basis_.defined()) return matmul(basis_, matmul(correction_, small));
  const std::vector<TreeLevel> levels = tree_levels(comm_);
  auto node = path_.rbegin();
  Tensor part = small;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    const Index own_rows = rows_of_r(comm_.rank(), level->span());
    Tensor theirs;
    if (level->is_parent()) {
      const Tensor both = node++->q_times(part);
      part = both.narrow(0, 0, own_rows);
      theirs = both[Slice{own_rows}];
    } else if (level->is_child()) {
      part = Tensor::empty({own_rows, small.shape(1)}, {small.dtype(), small.device()});
    }
    level->trade(theirs, level->is_child() ? part : Tensor());
  }
  return node->q_times(part);
}

Index TallQr::rows_of_r(int rank, int span) const {
  const int last = std::min(rank + span, comm_.size()) - 1;
  return std::min(cut_.offset(last) + cut_.count(last) - cut_.offset(rank), cut_.shape()[1]);
}

dense::Svd tall_svd(const DNDarray& rows, bool with_vectors) {
  const Communicator& comm = rows.comm();
  if (comm.size() == 1 && !is_skinny(rows)) return dense::svd(rows.local(), with_vectors);
  const TallQr qr(rows);
  dense::Svd result = dense::svd(qr.r(), with_vectors);
  for (const Tensor& part : {result.u, result.s, result.vh, result.failed}) agreed(comm, part);
  if (with_vectors) result.u = qr.q_times(result.u);
  return result;
}

dense::Svd local_svd(const Tensor& x, bool with_vectors) {
  const bool is_wide = x.shape(0) < x.shape(1);
  const Tensor tall = is_wide ? transposed(x) : x;
  dense::Svd result =
      tall_svd({tall, Partition(tall.shape(), 0, 1), Communicator::self()}, with_vectors);
  if (!is_wide || !with_vectors) return result;
  return {transposed(result.vh), result.s, transposed(result.u), result.failed};
}

}  // namespace hearth::detail
