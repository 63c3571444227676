#pragma once

// Attributes are replicated float64 vectors, with an entry for each feature. A transform keeps the
// cut of its operand, leaves the operand as it is and passes NaN on. It is not collective, except
// the Normalizer's on split 1. `fit` refuses values that are not finite.

#include <hearth/ml/estimator.hpp>
#include <utility>

namespace hearth::ml {

struct StandardScalerOptions {
  bool with_mean = true;
  bool with_std = true;
};

/// Gives each feature mean 0 and variance 1.
class StandardScaler : public Estimator {
 public:
  explicit StandardScaler(const StandardScalerOptions& options = {});
  const StandardScalerOptions& options() const { return options_; }

  StandardScaler& fit(const DNDarray& x, const std::optional<DNDarray>& sample_weight = {});
  /// Adds samples to those seen so far.
  StandardScaler& partial_fit(const DNDarray& x, const std::optional<DNDarray>& sample_weight = {});
  DNDarray transform(const DNDarray& x) const;
  DNDarray fit_transform(const DNDarray& x, const std::optional<DNDarray>& sample_weight = {}) {
    return fit(x, sample_weight).transform(x);
  }
  DNDarray inverse_transform(const DNDarray& x) const;

  /// Needs `with_mean` or `with_std`.
  const DNDarray& mean_() const { return attribute("mean_"); }
  // These need `with_std`. The scale of a constant feature is 1.
  const DNDarray& var_() const { return attribute("var_"); }
  const DNDarray& scale_() const { return attribute("scale_"); }
  /// The sum of the samples' weights.
  double n_samples_seen_() const { return number("n_samples_seen_").to<double>(); }

 private:
  StandardScaler& learn(const DNDarray& x, const std::optional<DNDarray>& sample_weight, bool adds);
  void check_state(const StateDict& state, Index features) const override;

  StandardScalerOptions options_;
};

struct MinMaxScalerOptions {
  std::pair<double, double> feature_range = {0, 1};
  bool clip = false;  ///< Keeps the results of `transform` within the range.
};

/// Maps each feature's least and greatest value to the ends of a range.
class MinMaxScaler : public Estimator {
 public:
  explicit MinMaxScaler(const MinMaxScalerOptions& options = {});
  const MinMaxScalerOptions& options() const { return options_; }

  MinMaxScaler& fit(const DNDarray& x) { return learn(x, false); }
  /// Adds samples to those seen so far.
  MinMaxScaler& partial_fit(const DNDarray& x) { return learn(x, is_fitted()); }
  DNDarray transform(const DNDarray& x) const;
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }
  DNDarray inverse_transform(const DNDarray& x) const;

  // The transform is `x * scale_ + min_`.
  const DNDarray& scale_() const { return attribute("scale_"); }
  const DNDarray& min_() const { return attribute("min_"); }
  const DNDarray& data_min_() const { return attribute("data_min_"); }
  const DNDarray& data_max_() const { return attribute("data_max_"); }
  const DNDarray& data_range_() const { return attribute("data_range_"); }
  Index n_samples_seen_() const { return number("n_samples_seen_").to<Index>(); }

 private:
  MinMaxScaler& learn(const DNDarray& x, bool adds);
  void check_state(const StateDict& state, Index features) const override;

  MinMaxScalerOptions options_;
};

struct MaxAbsScalerOptions {
  bool clip = false;  ///< Keeps the results of `transform` within [-1, 1].
};

/// Divides each feature by its greatest magnitude.
class MaxAbsScaler : public Estimator {
 public:
  explicit MaxAbsScaler(const MaxAbsScalerOptions& options = {});
  const MaxAbsScalerOptions& options() const { return options_; }

  MaxAbsScaler& fit(const DNDarray& x) { return learn(x, false); }
  /// Adds samples to those seen so far.
  MaxAbsScaler& partial_fit(const DNDarray& x) { return learn(x, is_fitted()); }
  DNDarray transform(const DNDarray& x) const;
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }
  DNDarray inverse_transform(const DNDarray& x) const;

  const DNDarray& max_abs_() const { return attribute("max_abs_"); }
  const DNDarray& scale_() const { return attribute("scale_"); }
  Index n_samples_seen_() const { return number("n_samples_seen_").to<Index>(); }

 private:
  MaxAbsScaler& learn(const DNDarray& x, bool adds);
  void check_state(const StateDict& state, Index features) const override;

  MaxAbsScalerOptions options_;
};

struct RobustScalerOptions {
  bool with_centering = true;
  bool with_scaling = true;
  std::pair<double, double> quantile_range = {25, 75};  ///< In percent.
  bool unit_variance = false;  ///< Scales so that a normal feature gets variance 1.
};

/// Subtracts each feature's median, and divides by the distance between two of its quantiles.
class RobustScaler : public Estimator {
 public:
  explicit RobustScaler(const RobustScalerOptions& options = {});
  const RobustScalerOptions& options() const { return options_; }

  RobustScaler& fit(const DNDarray& x);
  DNDarray transform(const DNDarray& x) const;
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }
  DNDarray inverse_transform(const DNDarray& x) const;

  /// Needs `with_centering`.
  const DNDarray& center_() const { return attribute("center_"); }
  /// Needs `with_scaling`.
  const DNDarray& scale_() const { return attribute("scale_"); }

 private:
  void check_state(const StateDict& state, Index features) const override;

  RobustScalerOptions options_;
};

enum class SampleNorm : std::uint8_t { l1, l2, max };

struct NormalizerOptions {
  SampleNorm norm = SampleNorm::l2;
};

/// Divides each sample by its norm, and leaves a sample of zeros alone. `fit` learns only the
/// number of features, and `transform` works without it.
class Normalizer : public Estimator {
 public:
  explicit Normalizer(const NormalizerOptions& options = {});
  const NormalizerOptions& options() const { return options_; }

  Normalizer& fit(const DNDarray& x);
  DNDarray transform(const DNDarray& x) const;
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }

 private:
  void check_state(const StateDict& state, Index features) const override;

  NormalizerOptions options_;
};

}  // namespace hearth::ml
