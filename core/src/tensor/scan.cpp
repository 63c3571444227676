#include "tensor/scan.hpp"

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/gradient_rules.hpp"
#include "tensor/reduce.hpp"

namespace hearth {
namespace detail {
namespace {

void* data_or_null(const Tensor& x) { return x.defined() ? x.raw_data() : nullptr; }

Tensor cumulative(ScanKind kind, const Tensor& x, std::optional<int> axis,
                  const CumulativeOptions& options) {
  return Scan(kind, x, Scan::checked_axis(kind, axis, x.shape()), options.dtype)
      .tracked(options.include_initial);
}

}  // namespace

Scan::Scan(ScanKind kind, const Tensor& x, int axis, std::optional<DType> dtype)
    : kind_(kind),
      axis_(axis),
      dtype_(dtype.value_or(sum_dtype(x.dtype()))),
      terms_(x.astype(dtype.value_or(x.dtype())).contiguous()) {}

const char* Scan::name(ScanKind kind) {
  return kind == ScanKind::sum ? "cumulative_sum" : "cumulative_prod";
}

int Scan::checked_axis(ScanKind kind, std::optional<int> axis, const Shape& shape) {
  if (!axis && shape.size() != 1) {
    fail<ValueError>("{}: shape {} does not have one axis; name one, or reshape it", name(kind),
                     shape);
  }
  return detail::checked_axis(name(kind), axis.value_or(0), shape.size());
}

Tensor Scan::identity() const {
  Shape shape = terms_.shape();
  shape[axis_] = 1;
  return Tensor::full(shape, neutral(), {carry_dtype(dtype_), terms_.device()});
}

Tensor Scan::total() const {
  Tensor carry = identity();
  run({}, 0, {}, carry);
  return carry;
}

Tensor Scan::values(bool include_initial, const Tensor& start, const Tensor& end) const {
  const Index initial = include_initial ? 1 : 0;
  Shape shape = terms_.shape();
  shape[axis_] += initial;
  Tensor result = Tensor::empty(shape, {dtype_, terms_.device()});
  if (include_initial) result.narrow(axis_, 0, 1).copy_(start.defined() ? start : identity());
  run(result.narrow(axis_, initial, terms_.shape(axis_)), shape[axis_], start, end);
  return result;
}

Tensor Scan::tracked(bool include_initial) const {
  Tensor result = values(include_initial);
  if (!needs_recording(terms_)) return result;
  const bool multiplies = kind_ == ScanKind::prod;
  const auto rule = [multiplies, x = multiplies ? SavedTensor(terms_) : SavedTensor(), axis = axis_,
                     length = terms_.shape(axis_)](BackwardContext& context) {
    const Tensor dy = without_initial(context.gradient, axis, length);
    context.set_gradient(0, multiplies ? cumulative_prod_gradient(context.saved(x), dy, axis)
                                       : cumulative_sum_gradient(dy, axis).contiguous());
  };
  record(name(kind_), result, {terms_}, rule);
  return result;
}

void Scan::run(const Tensor& out, Index out_length, const Tensor& start, const Tensor& end) const {
  if (terms_.size() == 0) {
    if (end.defined()) end.copy_(start.defined() ? start : identity());
    return;
  }
  const Shape& shape = terms_.shape();
  const Index inner = row_major_strides(shape)[axis_];
  backend_of(terms_).scan({kind_, terms_.raw_data(), terms_.dtype(),
                           terms_.size() / (shape[axis_] * inner), shape[axis_], inner,
                           data_or_null(out), dtype_, out_length, data_or_null(start),
                           data_or_null(end)});
}

}  // namespace detail

Tensor cumulative_sum(const Tensor& x, std::optional<int> axis, const CumulativeOptions& options) {
  return detail::cumulative(detail::ScanKind::sum, x, axis, options);
}

Tensor cumulative_prod(const Tensor& x, std::optional<int> axis, const CumulativeOptions& options) {
  return detail::cumulative(detail::ScanKind::prod, x, axis, options);
}

}  // namespace hearth
