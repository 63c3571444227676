#pragma once

#include <hearth/ml/estimator.hpp>

namespace hearth::ml {

struct GaussianNBOptions {
  /// A probability for each class, in ascending order of label. By default their frequencies.
  std::optional<std::vector<double>> priors = std::nullopt;
  /// The share of the largest variance of a feature that is added to all variances.
  double var_smoothing = 1e-9;
};

/// A classifier that takes the features of a class to be independent and normal. Labels are whole
/// numbers of any real dtype. They and the weights are vectors or single columns, cut in any way.
class GaussianNB : public Estimator {
 public:
  explicit GaussianNB(GaussianNBOptions options = {});
  const GaussianNBOptions& options() const { return options_; }

  GaussianNB& fit(const DNDarray& x, const DNDarray& y,
                  const std::optional<DNDarray>& sample_weight = {});
  /// Adds samples to those seen so far. The first call needs `classes`: all labels that will come.
  GaussianNB& partial_fit(const DNDarray& x, const DNDarray& y,
                          const std::optional<DNDarray>& classes = {},
                          const std::optional<DNDarray>& sample_weight = {});

  // Results are split along the samples if `x` is split. Matrices have a column for each class.
  DNDarray predict(const DNDarray& x) const;
  DNDarray predict_proba(const DNDarray& x) const;
  DNDarray predict_log_proba(const DNDarray& x) const;
  /// The share of labels that `predict` gets right.
  double score(const DNDarray& x, const DNDarray& y,
               const std::optional<DNDarray>& sample_weight = {}) const;

  // All are replicated, and all but the labels are float64.
  /// The labels, in ascending order.
  const DNDarray& classes_() const { return attribute("classes_"); }
  /// The sum of the weights of each class's samples.
  const DNDarray& class_count_() const { return attribute("class_count_"); }
  const DNDarray& class_prior_() const { return attribute("class_prior_"); }
  /// The means, with a row for each class.
  const DNDarray& theta_() const { return attribute("theta_"); }
  /// The variances, with `epsilon_` added.
  const DNDarray& var_() const { return attribute("var_"); }
  double epsilon_() const { return number("epsilon_").to<double>(); }

 private:
  GaussianNB& learn(const DNDarray& rows, const DNDarray& labels, const DNDarray& classes,
                    const std::optional<DNDarray>& sample_weight, bool adds);
  void check_state(const StateDict& state, Index features) const override;

  GaussianNBOptions options_;
};

}  // namespace hearth::ml
