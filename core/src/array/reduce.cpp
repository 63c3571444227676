// The reduce driver. Each rank reduces its shard, and over the split axis the ranks then combine
// those partial results, which are no larger than the final one.

#include "tensor/reduce.hpp"

#include <bit>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <limits>

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "base/dispatch.hpp"
#include "base/function_ref.hpp"
#include "tensor/gradient_rules.hpp"
#include "tensor/map.hpp"

namespace hearth {
namespace {

using detail::AxisMask;
using detail::ReduceKind;
using Step = detail::FunctionRef<Tensor()>;

/// One reduction of one array.
class Reduction {
 public:
  Reduction(const char* op, const DNDarray& x, const Axes& axes, bool keepdims)
      : op(op), x(x), mask(detail::checked_axes(op, axes, x.ndim())), keepdims_(keepdims) {}

  /// `within` gives this rank's shard of the result if the split axis stays. Otherwise `across`
  /// gives the whole result, in any shape.
  DNDarray run(Step within, Step across) const {
    Partition cut = result_partition();
    detail::check_dense_capacity(op, x);
    // Only the result of an empty array can be larger than that. It takes at least a byte each.
    detail::check_capacity(op, cut, bool_, x);
    if (!x.split() || cut.split()) return {within(), std::move(cut), x.comm()};
    // A shard's layout differs by rank, but replicas must agree on whether a reshape is a view.
    Tensor whole = across().reshape(cut.shape()).contiguous();
    return {std::move(whole), std::move(cut), x.comm()};
  }

  /// Whether `run` leaves its result for the caller to record, as it does that of `across`.
  bool needs_rule() const {
    return detail::needs_recording(x.local()) && x.split() && detail::has_axis(mask, *x.split());
  }

  /// Records a result that is the sum of the elements times `scale`.
  DNDarray as_sum(const DNDarray& result, double scale) const {
    const auto rule = [scale, kept = kept_shape(), cut = x.partition()](const DNDarray& gradient) {
      const Tensor each = (scale == 1 ? gradient.local() : gradient.local() * scale).reshape(kept);
      const Communicator& comm = gradient.comm();
      return DNDarray(each.broadcast_to(cut.local_shape(comm.rank())), cut, comm);
    };
    return detail::with_gradient(op, result, x, rule);
  }

  /// Records any other. `slope` gets the array, and the result's gradient with the reduced axes.
  DNDarray with_slope(const DNDarray& result,
                      std::function<DNDarray(const DNDarray&, const DNDarray&)> slope) const {
    const auto rule = [op = op, saved = detail::SavedArray(x), kept = kept_shape(),
                       slope = std::move(slope)](const DNDarray& gradient) {
      return slope(saved.get(op), gradient.reshape(kept));
    };
    return detail::with_gradient(op, result, x, rule);
  }

  detail::Reduced partial(ReduceKind kind, DType dtype, double scale = 1) const {
    return detail::reduce(op, kind, x.local(), mask, dtype, scale);
  }

  Tensor combined(Tensor partial, Reduce how) const {
    x.comm().allreduce(partial, how);
    return partial;
  }

  Index count() const { return detail::reduced_count(x.shape(), mask); }

  const char* op;
  const DNDarray& x;
  AxisMask mask;

 private:
  Shape kept_shape() const { return detail::reduced_shape(x.shape(), mask, true); }

  Partition result_partition() const {
    const Shape shape = detail::reduced_shape(x.shape(), mask, keepdims_);
    const auto split = x.split();
    if (!split || detail::has_axis(mask, *split)) return Partition(shape);
    const int removed = keepdims_ ? 0 : std::popcount(mask & ((AxisMask{1} << *split) - 1));
    return x.partition().same_cut(shape, *split - removed);
  }

  bool keepdims_;
};

/// Floating partial results travel in double, so that a result is rounded once on any cut.
DType partial_dtype(DType result) {
  if (is_floating(result)) return float64;
  return is_complex(result) ? complex128 : result;
}

/// `within` reduces the shard, and knows how to convert its elements to a requested dtype first.
Tensor accumulated(const Reduction& r, ReduceKind kind, std::optional<DType> requested,
                   Step within) {
  const DType dtype = requested.value_or(detail::sum_dtype(r.x.dtype()));
  const DType wide = partial_dtype(dtype);
  Tensor partial;
  if (requested == wide) {
    partial = within().detach();
  } else {
    // A narrow float rounds each element and the result, but no rank's part of it.
    Tensor terms = r.x.local().detach();
    const bool widens = detail::kind_of(dtype) == detail::kind_of(terms.dtype()) &&
                        itemsize(dtype) > itemsize(terms.dtype());
    if (requested && !widens) terms = terms.astype(dtype);
    partial = detail::reduce(r.op, kind, terms, r.mask, wide).value;
  }
  return r.combined(std::move(partial), kind == ReduceKind::sum ? Reduce::Sum : Reduce::Prod)
      .astype(dtype);
}

/// As float64, from each rank's mean and its sum of squared deviations from that.
Tensor variance(const Reduction& r, double correction) {
  const detail::Reduced own = r.partial(ReduceKind::moments, float64);
  const auto count = static_cast<double>(detail::reduced_count(r.x.lshape(), r.mask));
  const auto total = static_cast<double>(std::max<Index>(r.count(), 1));
  const Tensor offset = own.value - r.combined(own.value * (count / total), Reduce::Sum);
  const Tensor moment = offset * count;
  const Tensor sums = r.combined(stack({own.second + moment * offset, moment}), Reduce::Sum);
  // The moments would add up to 0 if the global mean were exact; this takes its rounding back out.
  const auto centred = [&](Expr squares, Expr drift) {
    return maximum(squares - drift * (drift / total), 0);
  };
  return detail::variance_from(fuse(centred, sums[0], sums[1]), r.count(), correction);
}

Tensor extreme(const Reduction& r, ReduceKind kind) {
  return r.combined(r.partial(kind, r.x.dtype()).value,
                    kind == ReduceKind::min ? Reduce::Min : Reduce::Max);
}

/// The gradient of the variance, for `dy` with the reduced axes.
DNDarray variance_gradient(const DNDarray& x, const DNDarray& dy, const Axes& axes,
                           double correction) {
  const auto count = static_cast<double>(
      detail::reduced_count(x.shape(), detail::checked_axes("var", axes, x.ndim())));
  const auto slope = [&](Expr value, Expr total, Expr gradient) {
    return ((value - total / count) * gradient * (2 / (count - correction))).astype(value.dtype());
  };
  return fuse(slope, x, sum(x, axes, {.keepdims = true, .dtype = float64}), dy);
}

/// Records the least or greatest element. Ties share the gradient.
DNDarray as_extreme(const Reduction& r, const DNDarray& result, const Axes& axes) {
  const auto slope = [op = r.op, axes, best = detail::SavedArray(result)](const DNDarray& x,
                                                                          const DNDarray& dy) {
    const DNDarray chosen = x == best.get(op).reshape(dy.shape());
    return chosen * dy / sum(chosen, axes, {.keepdims = true});
  };
  return r.with_slope(result, slope);
}

/// The ranks agree on the extreme, and then on the first global position at which one has it.
Tensor extreme_position(const Reduction& r, ReduceKind kind) {
  const detail::Reduced own = r.partial(kind, r.x.dtype());
  const Tensor best =
      r.combined(own.value.clone(), kind == ReduceKind::argmin ? Reduce::Min : Reduce::Max);

  // In the row order of the reduced axes, a shard holds one run of every `period` positions.
  const int split = r.x.split().value_or(0);
  const int rank = r.x.comm().rank();
  const Index inner = detail::reduced_count(r.x.shape(), r.mask >> (split + 1) << (split + 1));
  const Index run = r.x.partition().count(rank) * inner;
  const Index period = r.x.shape()[split] * inner;
  const Index first = r.x.partition().offset(rank) * inner;
  constexpr Index nowhere = std::numeric_limits<Index>::max();
  if (run == 0) {
    return r.combined(Tensor::full(best.shape(), nowhere, {int64, best.device()}), Reduce::Min);
  }
  const auto candidate = [&](Expr value, Expr extreme, Expr position) {
    const Expr global = floor_divide(position, run) * period + position % run + first;
    return where((value == extreme) | isnan(value), global, nowhere);
  };
  return r.combined(fuse(candidate, own.value, best, own.second), Reduce::Min);
}

/// A reduction that picks one element, so needs one. The global shape decides that.
Reduction choice(const char* op, const DNDarray& x, const Axes& axes, bool keepdims) {
  const Reduction r(op, x, axes, keepdims);
  detail::check_not_empty(op, x.shape(), r.mask);
  return r;
}

Axes axes_of(std::optional<int> axis) { return axis ? Axes(*axis) : Axes(); }

}  // namespace

DNDarray sum(const DNDarray& x, const Axes& axes, const SumOptions& options) {
  const Reduction r("sum", x, axes, options.keepdims);
  const auto within = [&] { return sum(x.local(), axes, options); };
  DNDarray result =
      r.run(within, [&] { return accumulated(r, ReduceKind::sum, options.dtype, within); });
  if (!r.needs_rule()) return result;
  return r.as_sum(result, 1);
}

DNDarray prod(const DNDarray& x, const Axes& axes, const SumOptions& options) {
  const Reduction r("prod", x, axes, options.keepdims);
  const auto within = [&] { return prod(x.local(), axes, options); };
  const auto across = [&] {
    Tensor total = accumulated(r, ReduceKind::prod, options.dtype, within);
    if (!detail::may_need_mending(total)) return total;
    const Tensor factors = x.local().detach().astype(total.dtype());
    const Tensor classes = r.combined(detail::factor_class(factors, r.mask), Reduce::Max);
    return detail::mend_product(total, classes.reshape(total.shape()));
  };
  DNDarray result = r.run(within, across);
  if (!r.needs_rule()) return result;
  return r.with_slope(result, [axes](const DNDarray& factors, const DNDarray& dy) {
    return detail::prod_gradient(factors, dy, axes);
  });
}

DNDarray mean(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r("mean", x, axes, options.keepdims);
  const auto across = [&] {
    const DType dtype = detail::mean_dtype(x.dtype());
    // Integers are added as floats only if their sum is scaled, and would otherwise wrap.
    const double scale = dtype == x.dtype() ? 1 : 0.5;
    const double divisor = scale * static_cast<double>(r.count());
    const Tensor own = r.partial(ReduceKind::sum, partial_dtype(dtype), scale).value;
    return fuse([&](Expr total) { return (total / divisor).astype(dtype); },
                r.combined(own, Reduce::Sum));
  };
  DNDarray result = r.run([&] { return mean(x.local(), axes, options); }, across);
  if (!r.needs_rule()) return result;
  return r.as_sum(result, 1 / static_cast<double>(r.count()));
}

DNDarray var(const DNDarray& x, const Axes& axes, const VarianceOptions& options) {
  const Reduction r("var", x, axes, options.keepdims);
  DNDarray result =
      r.run([&] { return var(x.local(), axes, options); },
            [&] { return variance(r, options.correction).astype(detail::mean_dtype(x.dtype())); });
  if (!r.needs_rule()) return result;
  return r.with_slope(result, [axes, options](const DNDarray& values, const DNDarray& dy) {
    return variance_gradient(values, dy, axes, options.correction);
  });
}

DNDarray stddev(const DNDarray& x, const Axes& axes, const VarianceOptions& options) {
  const Reduction r("stddev", x, axes, options.keepdims);
  DNDarray result = r.run(
      [&] { return stddev(x.local(), axes, options); },
      [&] { return sqrt(variance(r, options.correction)).astype(detail::mean_dtype(x.dtype())); });
  if (!r.needs_rule()) return result;
  return r.with_slope(result, [axes, options, saved = detail::SavedArray(result)](
                                  const DNDarray& values, const DNDarray& dy) {
    // The gradient of constant values is 0, and not 0 times infinity.
    const auto under_root = [](Expr root, Expr gradient) {
      return where(root == 0, 0, gradient.astype(float64) / root / 2);
    };
    const DNDarray of_variance = fuse(under_root, saved.get("stddev").reshape(dy.shape()), dy);
    return variance_gradient(values, of_variance, axes, options.correction);
  });
}

DNDarray min(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r = choice("min", x, axes, options.keepdims);
  DNDarray result = r.run([&] { return min(x.local(), axes, options); },
                          [&] { return extreme(r, ReduceKind::min); });
  if (!r.needs_rule()) return result;
  return as_extreme(r, result, axes);
}

DNDarray max(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r = choice("max", x, axes, options.keepdims);
  DNDarray result = r.run([&] { return max(x.local(), axes, options); },
                          [&] { return extreme(r, ReduceKind::max); });
  if (!r.needs_rule()) return result;
  return as_extreme(r, result, axes);
}

DNDarray all(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r("all", x, axes, options.keepdims);
  const auto within = [&] { return all(x.local(), axes, options); };
  return r.run(within, [&] { return r.combined(within(), Reduce::And); });
}

DNDarray any(const DNDarray& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r("any", x, axes, options.keepdims);
  const auto within = [&] { return any(x.local(), axes, options); };
  return r.run(within, [&] { return r.combined(within(), Reduce::Or); });
}

DNDarray argmin(const DNDarray& x, std::optional<int> axis, const ReduceOptions& options) {
  const Reduction r = choice("argmin", x, axes_of(axis), options.keepdims);
  return r.run([&] { return argmin(x.local(), axis, options); },
               [&] { return extreme_position(r, ReduceKind::argmin); });
}

DNDarray argmax(const DNDarray& x, std::optional<int> axis, const ReduceOptions& options) {
  const Reduction r = choice("argmax", x, axes_of(axis), options.keepdims);
  return r.run([&] { return argmax(x.local(), axis, options); },
               [&] { return extreme_position(r, ReduceKind::argmax); });
}

bool array_equal(const DNDarray& a, const DNDarray& b) {
  return a.shape() == b.shape() && all(a == b).item<bool>();
}

bool allclose(const DNDarray& a, const DNDarray& b, const CloseOptions& options) {
  const auto close = [&](std::span<detail::Operand<Expr>> pair) {
    return detail::is_close(std::get<Expr>(pair[0]), std::get<Expr>(pair[1]), options);
  };
  return all(detail::evaluate(detail::Formula("allclose", close), a, b)).item<bool>();
}

}  // namespace hearth
