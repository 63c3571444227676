#include <cmath>
#include <hearth/core/linalg_iterative.hpp>

#include "array/gradients.hpp"
#include "base/dispatch.hpp"
#include "linalg/spectral.hpp"
#include "linalg/tall.hpp"
#include "linalg/tree.hpp"
#include "random/seed_scope.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

/// An orthonormal basis of the columns, which are fewer than the rows.
DNDarray orthonormal(const DNDarray& columns) {
  const DNDarray rows = by_rows(columns);
  const TallQr factors(rows);
  return with_rows_of(factors.q_times(dense::identity(columns.shape(1), factors.r())), rows,
                      columns);
}

/// `x` cut along its rows as `matrix` is along `axis`, so perhaps replicated.
DNDarray along(const DNDarray& x, const DNDarray& matrix, int axis) {
  return redistribute(
      x, matrix.split() == axis ? matrix.partition().same_cut(x.shape(), 0) : Partition(x.shape()));
}

/// The SVD of `x` projected on the orthonormal columns of `right`.
SvdResult projected_svd(const char* op, const DNDarray& x, const DNDarray& right) {
  const SvdResult small = thin_svd(op, along(matmul(x, right), x, 0));
  return {small.U, small.S, matmul(small.Vh, adjoint(right))};
}

SvdResult truncated(const char* op, const SvdResult& factors, Index rank, const DNDarray& x) {
  const Slice kept{0, rank};
  return {not_differentiable(op, factors.U[{ellipsis, kept}].copy(), x),
          not_differentiable(op, factors.S[kept].copy(), x),
          not_differentiable(op, factors.Vh[kept].copy(), x)};
}

/// Chooses how many singular values to keep, and adds up what the others leave out.
class Truncation {
 public:
  explicit Truncation(double norm) : norm_(norm > 0 ? norm : 1) {}

  /// At least one, and otherwise as few as lose no more than `allowance`, but at most `most`.
  Index keep(const Tensor& values, Index most, double allowance) {
    const auto list = values.tolist<double>();
    Index kept = std::ssize(list);
    double lost = 0;
    for (; kept > 1; --kept) {
      const double more = lost + std::pow(list[kept - 1] / norm_, 2);
      if (kept <= most && more > allowance) break;
      lost = more;
    }
    lost_ += lost;
    return kept;
  }

  /// The squared error, relative to the norm.
  double& lost() { return lost_; }

 private:
  double norm_;
  double lost_ = 0;
};

/// Orthonormal rows that span most of the rows of all ranks, and are the same on each.
Tensor merged_row_space(const DNDarray& rows, Truncation& truncation, Index most,
                        double allowance) {
  const Communicator& comm = rows.comm();
  const TensorOptions like{rows.dtype(), rows.device()};
  Tensor basis;
  Tensor sketch;
  bool failed = false;
  const auto compress = [&](const Tensor& block) {
    const dense::Svd factors = local_svd(block, true);
    failed = failed || factors.failed.item<bool>();
    const Slice kept{0, truncation.keep(factors.s, most, allowance / (2 * comm.size()))};
    basis = factors.vh[kept];
    sketch = basis * factors.s[{kept, newaxis}];
  };
  const auto heights = [&] {
    return comm.allgather(Tensor::full({}, sketch.shape(0), {int64, cpu})).tolist<Index>();
  };
  compress(rows.local());
  for (const TreeLevel& level : tree_levels(comm)) {
    const std::vector<Index> height = heights();
    Tensor theirs;
    if (level.is_parent()) theirs = Tensor::empty({height[level.partner()], rows.shape(1)}, like);
    level.trade(level.is_child() ? sketch : Tensor(), theirs);
    if (level.is_parent()) compress(concat({sketch, theirs}));
  }
  const Index height = heights()[0];
  comm.allreduce(Tensor::from_memory(&truncation.lost(), {}, float64));
  comm.allreduce(Tensor::from_memory(&failed, {}, bool_), Reduce::Or);
  if (failed) fail<LinAlgError>("hierarchical_svd: the iteration does not converge on a block");
  return agreed(comm, comm.rank() == 0 ? basis : Tensor::empty({height, rows.shape(1)}, like));
}

void check_oversamples(const char* op, Index oversamples) {
  if (oversamples < 0) fail<ValueError>("{}: oversamples is {}, below 0", op, oversamples);
}

}  // namespace

SvdResult randomized_svd(const DNDarray& x, Index rank, const RandomizedSvdOptions& options) {
  constexpr const char* op = "randomized_svd";
  check_lone_matrix(op, x);
  const Index short_side = std::min(x.shape(0), x.shape(1));
  if (rank < 1 || rank > short_side) {
    fail<ValueError>("{}: rank {} is not from 1 to the short side of {}", op, rank, x.shape());
  }
  check_oversamples(op, options.oversamples);
  if (options.power_iterations < 0) {
    fail<ValueError>("{}: power_iterations is {}, below 0", op, options.power_iterations);
  }
  const auto compute = [&] {
    const DNDarray a = factorable(op, x);
    const DNDarray flipped = adjoint(a);
    const SeedScope seeded(options.seed);
    const Index width = rank + std::min(options.oversamples, short_side - rank);
    ArrayOptions layout{.dtype = real_dtype(a.dtype()), .device = a.device(), .comm = a.comm()};
    if (a.split() == 0) layout.split = 0;
    const DNDarray start = random::randn({a.shape(0), width}, layout).astype(a.dtype());
    DNDarray right = orthonormal(along(matmul(flipped, start), a, 1));
    for (int round = 0; round < options.power_iterations; ++round) {
      const DNDarray left = orthonormal(along(matmul(a, right), a, 0));
      right = orthonormal(along(matmul(flipped, left), a, 1));
    }
    return projected_svd(op, a, right);
  };
  return truncated(op, plainly(compute), rank, x);
}

HierarchicalSvdResult hierarchical_svd(const DNDarray& x, const HierarchicalSvdOptions& options) {
  constexpr const char* op = "hierarchical_svd";
  check_lone_matrix(op, x);
  if (x.size() == 0) fail<ValueError>("{}: shape {} has no elements", op, x.shape());
  if (!options.max_rank && !options.rtol) fail<ValueError>("{}: give max_rank or rtol", op);
  if (options.max_rank.value_or(1) < 1 || !(options.rtol.value_or(0) >= 0)) {
    fail<ValueError>("{}: max_rank must be at least 1, and rtol at least 0", op);
  }
  check_oversamples(op, options.oversamples);
  const Index short_side = std::min(x.shape(0), x.shape(1));
  const Index most = std::min(options.max_rank.value_or(short_side), short_side);
  // Without a tolerance, even singular values of 0 are kept.
  const double allowance = options.rtol ? std::pow(*options.rtol, 2) : -1;
  const bool is_flipped = x.split() == 1;
  SvdResult factors;
  Index rank = 0;
  double error = 0;
  {
    const PlainArithmetic scope;
    const DNDarray a = factorable(op, x);
    const DNDarray tall = is_flipped ? matrix_transpose(a) : a;
    const DNDarray rows = by_rows(tall);
    Truncation truncation(vector_norm(a).item<double>());
    const Index carried = most + std::min(options.oversamples, short_side);
    const Tensor right = dense::adjoint(merged_row_space(rows, truncation, carried, allowance / 2));
    factors = projected_svd(op, tall, {right, Partition(right.shape()), x.comm()});
    rank = truncation.keep(factors.S.local(), most, allowance - truncation.lost());
    error = std::sqrt(truncation.lost());
    if (is_flipped)
      factors = {matrix_transpose(factors.Vh), factors.S, matrix_transpose(factors.U)};
  }
  const SvdResult kept = truncated(op, factors, rank, x);
  return {kept.U, kept.S, kept.Vh, error};
}

}  // namespace hearth::linalg
