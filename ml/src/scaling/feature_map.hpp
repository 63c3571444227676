#pragma once

// What the scalers share.

#include <limits>

#include "array/capacity.hpp"
#include "model_checks.hpp"

namespace hearth::detail {

/// `function` of each element of `x` and its feature's entries of the `attributes`, all in the
/// working dtype. One pass, which keeps the cut.
template <class Function, class... Attributes>
DNDarray map_features(const char* op, const ml::Estimator& scaler, const DNDarray& x,
                      const Function& function, const Attributes&... attributes) {
  check_samples_for(op, scaler, x);
  const PlainArithmetic scope;
  const DType dtype = working_dtype(x.dtype());
  check_capacity(op, x.partition(), dtype, x);
  const Index first = x.split() == 1 ? x.partition().offset(x.comm().rank()) : 0;
  [[maybe_unused]] const auto own_part = [&](const DNDarray& attribute) {
    return gather(attribute).narrow(0, first, x.lshape()[1]).to(x.device()).astype(dtype);
  };
  const auto converted = [&](Expr value, auto... entries) {
    return function(value.astype(dtype), entries...);
  };
  return {fuse(converted, x.local(), own_part(attributes)...), x.partition(), x.comm()};
}

/// 1 in place of each spread that is 0 but for rounding, in samples of `dtype`.
inline Tensor usable_divisors(const Tensor& spreads, DType dtype) {
  const double epsilon = working_dtype(dtype) == float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  return fuse([&](Expr spread) { return where(spread < 10 * epsilon, 1, spread); }, spreads);
}

}  // namespace hearth::detail
