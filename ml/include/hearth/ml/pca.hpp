#pragma once

#include <hearth/ml/estimator.hpp>

namespace hearth::ml {

/// What PCA and IncrementalPCA share. All attributes are replicated.
class PrincipalComponents : public Estimator {
 public:
  /// Cut like the rows of `x`.
  DNDarray transform(const DNDarray& x) const;
  DNDarray inverse_transform(const DNDarray& scores) const;

  /// A row for each component, whose largest entry is positive.
  const DNDarray& components_() const { return attribute("components_"); }
  const DNDarray& explained_variance_() const { return attribute("explained_variance_"); }
  const DNDarray& explained_variance_ratio_() const {
    return attribute("explained_variance_ratio_");
  }
  const DNDarray& singular_values_() const { return attribute("singular_values_"); }
  const DNDarray& mean_() const { return attribute("mean_"); }
  Index n_components_() const { return components_().shape(0); }
  /// The mean variance of the components that were left out.
  double noise_variance_() const { return number("noise_variance_").to<double>(); }

 protected:
  PrincipalComponents(const char* name, bool whitens) : Estimator(name), whitens_(whitens) {}
  void check_state(const StateDict& state, Index features) const override;

 private:
  /// The standard deviation along each component, which whitening divides by.
  Tensor spreads(const DNDarray& rows) const;

  bool whitens_;
};

/// `automatic` takes `covariance_eigh` for up to 1000 features with ten times as many samples,
/// `randomized` for a count of components under 80% of the short side if the long one is over 500,
/// and otherwise `full`.
enum class SvdSolver : std::uint8_t { automatic, full, covariance_eigh, randomized, hierarchical };

struct PCAOptions {
  /// By default as many as there can be.
  std::optional<Index> n_components = std::nullopt;
  /// Instead: the fewest that explain more than this share of the variance.
  std::optional<double> variance_share = std::nullopt;
  bool whiten = false;
  SvdSolver svd_solver = SvdSolver::automatic;
  /// By default 7 for under a tenth of the possible components, and otherwise 4.
  std::optional<int> iterated_power = std::nullopt;
  Index n_oversamples = 10;
  std::optional<std::uint64_t> random_state = std::nullopt;
};

class PCA : public PrincipalComponents {
 public:
  explicit PCA(const PCAOptions& options = {});

  const PCAOptions& options() const { return options_; }
  PCA& fit(const DNDarray& x);
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }

  Index n_samples_() const { return number("n_samples_").to<Index>(); }

 private:
  void check_state(const StateDict& state, Index features) const override;

  PCAOptions options_;
};

struct IncrementalPCAOptions {
  /// By default as many as the first batch allows.
  std::optional<Index> n_components = std::nullopt;
  bool whiten = false;
  /// The rows, over all ranks, that `fit` takes at a time. By default five for each feature.
  std::optional<Index> batch_size = std::nullopt;
};

/// PCA of data that comes in batches, each of which may be split.
class IncrementalPCA : public PrincipalComponents {
 public:
  explicit IncrementalPCA(const IncrementalPCAOptions& options = {});

  const IncrementalPCAOptions& options() const { return options_; }
  IncrementalPCA& fit(const DNDarray& x);
  IncrementalPCA& partial_fit(const DNDarray& x);
  DNDarray fit_transform(const DNDarray& x) { return fit(x).transform(x); }

  /// float64, as `mean_` is.
  const DNDarray& var_() const { return attribute("var_"); }
  Index n_samples_seen_() const { return number("n_samples_seen_").to<Index>(); }

 private:
  void check_state(const StateDict& state, Index features) const override;

  IncrementalPCAOptions options_;
};

}  // namespace hearth::ml
