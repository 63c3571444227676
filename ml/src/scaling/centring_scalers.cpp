// The scalers that subtract a centre and divide by a spread: StandardScaler and RobustScaler.

#include <cmath>
#include <hearth/core/quantiles.hpp>
#include <hearth/ml/scalers.hpp>
#include <numbers>

#include "feature_moments.hpp"
#include "scaling/feature_map.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

enum class Direction : std::uint8_t { forward, inverse };

/// A step whose attribute is null is left out.
DNDarray centre_and_scale(const char* op, const Estimator& scaler, const DNDarray& x,
                          const DNDarray* centres, const DNDarray* scales, Direction direction) {
  const bool forward = direction == Direction::forward;
  const auto shift = [&](Expr v, Expr centre) { return forward ? v - centre : v + centre; };
  const auto resize = [&](Expr v, Expr scale) { return forward ? v / scale : v * scale; };
  const auto both = [&](Expr v, Expr centre, Expr scale) {
    return forward ? resize(shift(v, centre), scale) : shift(resize(v, scale), centre);
  };
  if (centres && scales) return map_features(op, scaler, x, both, *centres, *scales);
  if (centres) return map_features(op, scaler, x, shift, *centres);
  if (scales) return map_features(op, scaler, x, resize, *scales);
  return map_features(op, scaler, x, [](Expr v) { return v * 1; });
}

DNDarray rescale(const StandardScaler& scaler, const DNDarray& x, Direction direction) {
  return centre_and_scale("StandardScaler", scaler, x,
                          scaler.options().with_mean ? &scaler.mean_() : nullptr,
                          scaler.options().with_std ? &scaler.scale_() : nullptr, direction);
}

DNDarray rescale(const RobustScaler& scaler, const DNDarray& x, Direction direction) {
  return centre_and_scale("RobustScaler", scaler, x,
                          scaler.options().with_centering ? &scaler.center_() : nullptr,
                          scaler.options().with_scaling ? &scaler.scale_() : nullptr, direction);
}

FeatureMoments moments_of(const char* op, const DNDarray& x,
                          const std::optional<DNDarray>& sample_weight) {
  if (!sample_weight) return pool_moments(feature_moments(x.local()), x);
  const DNDarray rows = as_rows(x);
  const DNDarray weights = checked_weights(op, *sample_weight, rows);
  return pool_moments(feature_moments(rows.local(), weights.local()), rows);
}

/// 1 where rounding alone could have given the variance, by scikit-learn's bound.
Tensor standard_scales(const Tensor& variances, const Tensor& means, double samples) {
  const double error = samples * std::numeric_limits<double>::epsilon();
  const auto scale = [&](Expr variance, Expr mean) {
    return where(variance <= variance * error + square(mean * error), 1, sqrt(variance));
  };
  return fuse(scale, variances, means);
}

/// The standard normal distribution's, by bisection.
double normal_percentile(double percent) {
  double low = -40;
  double high = 40;
  for (int step = 0; step < 64; ++step) {
    const double middle = (low + high) / 2;
    (50 * std::erfc(-middle / std::numbers::sqrt2) < percent ? low : high) = middle;
  }
  return high;
}

}  // namespace

StandardScaler::StandardScaler(const StandardScalerOptions& options)
    : Estimator("StandardScaler"), options_(options) {}

StandardScaler& StandardScaler::fit(const DNDarray& x,
                                    const std::optional<DNDarray>& sample_weight) {
  return learn(x, sample_weight, false);
}

StandardScaler& StandardScaler::partial_fit(const DNDarray& x,
                                            const std::optional<DNDarray>& sample_weight) {
  return learn(x, sample_weight, is_fitted());
}

StandardScaler& StandardScaler::learn(const DNDarray& x,
                                      const std::optional<DNDarray>& sample_weight, bool adds) {
  check_samples(name(), x);
  if (adds) check_samples_for(name(), *this, x);
  check_dense_capacity(name(), x);
  const PlainArithmetic scope;
  const bool has_mean = options_.with_mean || options_.with_std;
  FeatureMoments seen = moments_of(name(), x, sample_weight);
  if (adds) {
    FeatureMoments before = seen;
    before.weight = Tensor::full({1}, n_samples_seen_(), {float64, x.device()});
    if (has_mean) before.mean = gather(mean_()).to(x.device());
    if (options_.with_std) before.squares = gather(var_()).to(x.device()) * before.weight;
    seen = merge_moments(before, seen);
  }
  check_finite_through(name(), x, replicated(seen.mean + seen.squares, x));

  const auto samples = seen.weight.item<double>();
  StateDict learnt;
  learnt.set("n_samples_seen_", Scalar(samples));
  if (has_mean) learnt.set("mean_", replicated(seen.mean, x));
  if (options_.with_std) {
    const Tensor variances = seen.squares / samples;
    learnt.set("var_", replicated(variances, x));
    learnt.set("scale_", replicated(standard_scales(variances, seen.mean, samples), x));
  }
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray StandardScaler::transform(const DNDarray& x) const {
  return rescale(*this, x, Direction::forward);
}

DNDarray StandardScaler::inverse_transform(const DNDarray& x) const {
  return rescale(*this, x, Direction::inverse);
}

void StandardScaler::check_state(const StateDict& state, Index features) const {
  std::vector<std::string> vectors;
  if (options_.with_mean) vectors = {"mean_"};
  if (options_.with_std) vectors = {"mean_", "var_", "scale_"};
  check_feature_state(name(), state, features, vectors, {"n_samples_seen_"});
}

RobustScaler::RobustScaler(const RobustScalerOptions& options)
    : Estimator("RobustScaler"), options_(options) {
  const auto [low, high] = options.quantile_range;
  if (!(0 <= low && low <= high && high <= 100)) {
    fail<ValueError>("{}: quantile_range must ascend within 0 to 100, got ({}, {})", name(), low,
                     high);
  }
  if (options.unit_variance && (low == 0 || low == high || high == 100)) {
    fail<ValueError>("{}: unit_variance needs two levels between 0 and 100, got ({}, {})", name(),
                     low, high);
  }
}

RobustScaler& RobustScaler::fit(const DNDarray& x) {
  check_samples(name(), x);
  check_finite(name(), "x", x);
  const PlainArithmetic scope;
  const auto [low, high] = options_.quantile_range;
  const Tensor levels =
      gather(percentile(x.astype(working_dtype(x.dtype())), {low, 50, high}, 0)).astype(float64);
  StateDict learnt;
  if (options_.with_centering) learnt.set("center_", replicated(levels[1].clone(), x));
  if (options_.with_scaling) {
    const double unit =
        options_.unit_variance ? normal_percentile(high) - normal_percentile(low) : 1;
    const DNDarray scales = replicated(usable_divisors(levels[2] - levels[0], x.dtype()) / unit, x);
    check_finite_through(name(), x, scales);
    learnt.set("scale_", scales);
  }
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray RobustScaler::transform(const DNDarray& x) const {
  return rescale(*this, x, Direction::forward);
}

DNDarray RobustScaler::inverse_transform(const DNDarray& x) const {
  return rescale(*this, x, Direction::inverse);
}

void RobustScaler::check_state(const StateDict& state, Index features) const {
  std::vector<std::string> vectors;
  if (options_.with_centering) vectors.emplace_back("center_");
  if (options_.with_scaling) vectors.emplace_back("scale_");
  check_feature_state(name(), state, features, vectors);
}

}  // namespace hearth::ml
