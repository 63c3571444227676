#include <algorithm>
#include <cmath>
#include <limits>

#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "distances/local.hpp"
#include "samples.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// How much of a split `y` a rank receives at a time.
constexpr Index panel_bytes = Index{8} << 20;

void check_operands(const char* op, const DNDarray& x, const DNDarray& y) {
  check_samples(op, x, 0);
  check_samples(op, y, 0);
  check_same_ranks(op, x.comm(), y.comm());
  check_same_device(op, x.local(), y.local());
  if (x.shape(1) != y.shape(1)) {
    fail<ValueError>("{}: the numbers of features differ: shapes {} and {}", op, x.shape(),
                     y.shape());
  }
}

Partition partition_of_result(const char* op, const DNDarray& rows, const DNDarray& columns) {
  const Shape shape{rows.shape(0), columns.shape(0)};
  checked_size(op, shape);
  if (rows.split()) return rows.partition().same_cut(shape, 0);
  return columns.split() ? columns.partition().same_cut(shape, 1) : Partition(shape);
}

void stream_columns(const Tensor& out, const Tensor& rows, const DNDarray& columns, Norm norm) {
  const Index step = std::max<Index>(1, panel_bytes / itemsize(rows.dtype()) / rows.shape(1));
  for (Index first = 0; first < columns.shape(0); first += step) {
    const Tensor panel = gather(columns[Slice{first, first + step}]);
    pairwise_into(out.narrow(1, first, panel.shape(0)), rows, panel, norm);
  }
}

void to_similarities(const Tensor& squares, double sigma) {
  // The factor stays finite and not 0, since a distance may be 0 or infinite.
  const auto factor = [&]<class T>(T /*type*/) {
    using Limits = std::numeric_limits<T>;
    return -std::clamp<double>(0.5 / sigma / sigma, Limits::denorm_min(), Limits::max());
  };
  const double scale = squares.dtype() == float32 ? factor(float{}) : factor(double{});
  fuse_into(
      squares, [scale](auto square) { return exp(square * scale); }, squares);
}

DNDarray distances(const char* op, const DNDarray& x, const DNDarray& y,
                   const DistanceOptions& options) {
  check_operands(op, x, y);
  if (options.metric == Metric::rbf && !(options.sigma > 0 && std::isfinite(options.sigma))) {
    fail<ValueError>("{}: sigma must be positive and finite, got {}", op, options.sigma);
  }
  const PlainArithmetic scope;
  const DType dtype = common_working_dtype(x, y);
  const DNDarray rows = dense_rows(x, dtype);
  const DNDarray columns = &x == &y ? rows : dense_rows(y, dtype);
  const Partition partition = partition_of_result(op, rows, columns);
  check_capacity(op, partition, dtype, rows);
  const Tensor out = Tensor::empty(partition.local_shape(x.comm().rank()), {dtype, x.device()});
  if (rows.split() && columns.split()) {
    stream_columns(out, rows.local(), columns, norm_of(options.metric));
  } else {
    pairwise_into(out, rows.local(), columns.local(), norm_of(options.metric));
  }
  if (options.metric == Metric::rbf) to_similarities(out, options.sigma);
  return {out, partition, x.comm()};
}

}  // namespace

DNDarray cdist(const DNDarray& x, const DNDarray& y, const DistanceOptions& options) {
  return distances("cdist", x, y, options);
}

DNDarray manhattan(const DNDarray& x, const DNDarray& y) {
  return distances("manhattan", x, y, {.metric = Metric::manhattan});
}

DNDarray rbf(const DNDarray& x, const DNDarray& y, const RbfOptions& options) {
  return distances("rbf", x, y, {.metric = Metric::rbf, .sigma = options.sigma});
}

DNDarray cdist(const DNDarray& x, const DistanceOptions& options) { return cdist(x, x, options); }
DNDarray manhattan(const DNDarray& x) { return manhattan(x, x); }
DNDarray rbf(const DNDarray& x, const RbfOptions& options) { return rbf(x, x, options); }

}  // namespace hearth::ml
