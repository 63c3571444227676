#pragma once

#include <hearth/ml/distances.hpp>
#include <hearth/ml/estimator.hpp>

namespace hearth::ml {

/// With `distance`, a neighbor counts by the inverse of its distance, and if there are any at
/// distance 0, those alone count.
enum class NeighborWeights : std::uint8_t { uniform, distance };

struct NeighborsOptions {
  Index n_neighbors = 5;
  NeighborWeights weights = NeighborWeights::uniform;
  Metric metric = Metric::euclidean;  ///< Any but `rbf`.
};

/// A row for each query, nearest first. Of equally near samples the earlier comes first.
struct Neighbors {
  DNDarray distances;
  DNDarray indices;  ///< Global rows of the training set, as int64.
};

/// What the estimators below share. `fit` keeps a copy of the training set, split if that is, and
/// the search is exact. Results are cut like the rows of the queries, and a call is collective if
/// those or the training set are split.
class KNeighbors : public Estimator {
 public:
  const NeighborsOptions& options() const { return options_; }
  Index n_samples_fit_() const { return attribute("samples_").shape(0); }

  Neighbors kneighbors(const DNDarray& x, std::optional<Index> n_neighbors = std::nullopt) const;

 protected:
  KNeighbors(const char* name, const NeighborsOptions& options);

 private:
  NeighborsOptions options_;
};

class KNeighborsClassifier : public KNeighbors {
 public:
  explicit KNeighborsClassifier(const NeighborsOptions& options = {});

  /// `y` has one label for each row, of any real dtype.
  KNeighborsClassifier& fit(const DNDarray& x, const DNDarray& y);
  /// The class with the most votes, and of those with equally many the smallest.
  DNDarray predict(const DNDarray& x) const;
  /// Each class's share of the votes, in the order of `classes_`.
  DNDarray predict_proba(const DNDarray& x) const;
  /// The share of samples whose label is predicted.
  double score(const DNDarray& x, const DNDarray& y) const;

  /// The distinct labels, sorted and replicated.
  const DNDarray& classes_() const { return attribute("classes_"); }

 private:
  void check_state(const StateDict& state, Index features) const override;
  DNDarray votes(const DNDarray& x) const;
};

class KNeighborsRegressor : public KNeighbors {
 public:
  explicit KNeighborsRegressor(const NeighborsOptions& options = {});

  /// `y` has one target, or a row of them, for each row of `x`.
  KNeighborsRegressor& fit(const DNDarray& x, const DNDarray& y);
  /// The weighted mean of the neighbors' targets.
  DNDarray predict(const DNDarray& x) const;
  /// The coefficient of determination, averaged over the targets.
  double score(const DNDarray& x, const DNDarray& y) const;

 private:
  void check_state(const StateDict& state, Index features) const override;
};

}  // namespace hearth::ml
