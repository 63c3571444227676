// The scalers that go by each feature's extremes: MinMaxScaler and MaxAbsScaler.

#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/ml/scalers.hpp>

#include "scaling/feature_map.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// Each feature's least and greatest value, as float64. A NaN is passed on.
std::pair<Tensor, Tensor> extremes_of(const char* op, const DNDarray& x) {
  check_samples(op, x);
  return {gather(min(x, 0)).astype(float64), gather(max(x, 0)).astype(float64)};
}

}  // namespace

MinMaxScaler::MinMaxScaler(const MinMaxScalerOptions& options)
    : Estimator("MinMaxScaler"), options_(options) {
  const auto [low, high] = options.feature_range;
  if (!std::isfinite(high - low) || low >= high) {
    fail<ValueError>("{}: feature_range must be finite and ascend, got ({}, {})", name(), low,
                     high);
  }
}

MinMaxScaler& MinMaxScaler::learn(const DNDarray& x, bool adds) {
  if (adds) check_samples_for(name(), *this, x);
  const PlainArithmetic scope;
  auto [least, greatest] = extremes_of(name(), x);
  if (adds) {
    least = minimum(least, gather(data_min_()).to(x.device()));
    greatest = maximum(greatest, gather(data_max_()).to(x.device()));
  }
  const Tensor range = greatest - least;
  check_finite_through(name(), x, replicated(range, x));

  const auto [low, high] = options_.feature_range;
  const Tensor scale = (high - low) / usable_divisors(range, x.dtype());
  StateDict learnt;
  learnt.set("n_samples_seen_", Scalar(x.shape(0) + (adds ? n_samples_seen_() : 0)));
  learnt.set("data_min_", replicated(least, x));
  learnt.set("data_max_", replicated(greatest, x));
  learnt.set("data_range_", replicated(range, x));
  learnt.set("scale_", replicated(scale, x));
  learnt.set("min_", replicated(low - least * scale, x));
  // The transforms start from `data_min_` and this, since `min_` cancels far from the origin.
  learnt.set("range_start", Scalar(low));
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray MinMaxScaler::transform(const DNDarray& x) const {
  const auto start = number("range_start").to<double>();
  const auto scaled = [&](Expr value, Expr least, Expr scale) {
    const Expr result = (value - least) * scale + start;
    const auto [low, high] = options_.feature_range;
    return options_.clip ? clip(result, low, high) : result;
  };
  return map_features(name(), *this, x, scaled, data_min_(), scale_());
}

DNDarray MinMaxScaler::inverse_transform(const DNDarray& x) const {
  const auto start = number("range_start").to<double>();
  const auto restored = [&](Expr value, Expr least, Expr scale) {
    return (value - start) / scale + least;
  };
  return map_features(name(), *this, x, restored, data_min_(), scale_());
}

void MinMaxScaler::check_state(const StateDict& state, Index features) const {
  check_feature_state(name(), state, features,
                      {"data_min_", "data_max_", "data_range_", "scale_", "min_"},
                      {"n_samples_seen_", "range_start"});
}

MaxAbsScaler::MaxAbsScaler(const MaxAbsScalerOptions& options)
    : Estimator("MaxAbsScaler"), options_(options) {}

MaxAbsScaler& MaxAbsScaler::learn(const DNDarray& x, bool adds) {
  if (adds) check_samples_for(name(), *this, x);
  const PlainArithmetic scope;
  const auto [least, greatest] = extremes_of(name(), x);
  Tensor largest = maximum(abs(least), abs(greatest));
  if (adds) largest = maximum(largest, gather(max_abs_()).to(x.device()));
  check_finite_through(name(), x, replicated(largest, x));

  StateDict learnt;
  learnt.set("n_samples_seen_", Scalar(x.shape(0) + (adds ? n_samples_seen_() : 0)));
  learnt.set("max_abs_", replicated(largest, x));
  learnt.set("scale_", replicated(usable_divisors(largest, x.dtype()), x));
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray MaxAbsScaler::transform(const DNDarray& x) const {
  const auto scaled = [&](Expr value, Expr scale) {
    return options_.clip ? clip(value / scale, -1, 1) : value / scale;
  };
  return map_features(name(), *this, x, scaled, scale_());
}

DNDarray MaxAbsScaler::inverse_transform(const DNDarray& x) const {
  const auto restored = [](Expr value, Expr scale) { return value * scale; };
  return map_features(name(), *this, x, restored, scale_());
}

void MaxAbsScaler::check_state(const StateDict& state, Index features) const {
  check_feature_state(name(), state, features, {"max_abs_", "scale_"}, {"n_samples_seen_"});
}

}  // namespace hearth::ml
