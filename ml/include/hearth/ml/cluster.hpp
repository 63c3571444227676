#pragma once

#include <hearth/ml/estimator.hpp>

namespace hearth::ml {

enum class ClusterInit : std::uint8_t {
  k_means_plus_plus,  ///< Rows that lie far apart, by greedy k-means++.
  random,             ///< Different rows, all equally likely.
};

struct ClusterOptions {
  Index n_clusters = 8;
  /// How to choose the first centers, or the centers themselves, one in each row.
  std::variant<ClusterInit, DNDarray> init = ClusterInit::k_means_plus_plus;
  /// The best of this many runs is kept: by default 10 for `random`, and otherwise 1. Given centers
  /// are always run once.
  std::optional<Index> n_init = std::nullopt;
  Index max_iter = 300;
  /// A run has converged when no label changes, or when the squares of the centers' moves add up to
  /// at most this times the mean variance of the features.
  double tol = 1e-4;
  /// Gives the same start on any rank count and cut. Without it, the program's stream is drawn on.
  std::optional<std::uint64_t> random_state = std::nullopt;
};

/// What the estimators below share: each sample belongs to the nearest center, and of equally near
/// ones to the first. Results for samples are cut like the rows of `x`, and labels are int64.
class CenterClustering : public Estimator {
 public:
  const ClusterOptions& options() const { return options_; }

  DNDarray fit_predict(const DNDarray& x);
  DNDarray predict(const DNDarray& x) const;
  /// The distance of each sample from each center.
  DNDarray transform(const DNDarray& x) const;
  /// The negated inertia of `x`.
  double score(const DNDarray& x) const;

  /// Replicated, with a center in each row.
  const DNDarray& cluster_centers_() const { return attribute("cluster_centers_"); }
  const DNDarray& labels_() const { return attribute("labels_"); }
  /// The sum of the samples' distances from their centers; for KMeans, of their squares.
  double inertia_() const { return number("inertia_").to<double>(); }
  Index n_iter_() const { return number("n_iter_").to<Index>(); }
  /// False if the run that was kept ended at `max_iter`, which is also a warning.
  bool converged_() const { return number("converged_").to<bool>(); }

 protected:
  enum class Center : std::uint8_t { mean, median, medoid };

  CenterClustering(const char* name, Center center, ClusterOptions options);
  void fit_centers(const DNDarray& x);

 private:
  void check_state(const StateDict& state, Index features) const override;

  Center center_;
  ClusterOptions options_;
};

/// Lloyd's algorithm: Euclidean distances, and a center is the mean of its cluster.
class KMeans : public CenterClustering {
 public:
  explicit KMeans(ClusterOptions options = {});
  KMeans& fit(const DNDarray& x);
};

/// Manhattan distances, and a center has its cluster's median of each feature.
class KMedians : public CenterClustering {
 public:
  explicit KMedians(ClusterOptions options = {});
  KMedians& fit(const DNDarray& x);
};

/// Manhattan distances, and a center is the member that is nearest to its cluster's medians.
class KMedoids : public CenterClustering {
 public:
  explicit KMedoids(ClusterOptions options = {});
  KMedoids& fit(const DNDarray& x);
};

}  // namespace hearth::ml
