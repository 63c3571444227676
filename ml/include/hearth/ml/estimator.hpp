#pragma once

#include <hearth/core/state_dict.hpp>

namespace hearth::ml {

/// Thrown by whatever needs `fit` to have been called.
class NotFittedError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// What all estimators share. Samples are the rows of a real matrix, which may be cut in any way.
/// `fit`, `predict` and `transform` are collective if it is split, and autograd follows none.
/// A `fit` that throws leaves the estimator as it was.
class Estimator {
 public:
  virtual ~Estimator() = default;

  bool is_fitted() const { return !fitted_.empty(); }
  Index n_features_in_() const { return number("n_features_in_").to<Index>(); }

  /// What `fit` learnt, under the names of its attributes. The options are not part of it.
  StateDict state_dict() const { return fitted_; }
  /// Takes a copy, on the current device. The state of another kind of estimator is a ValueError.
  void load_state_dict(const StateDict& state);

 protected:
  // For Hearth's own estimators. Like `hearth::detail`, none of this is part of the interface.

  /// `name` is the class's, for messages, and lives for ever.
  explicit Estimator(const char* name) : name_(name) {}
  Estimator(const Estimator&) = default;
  Estimator(Estimator&&) = default;
  Estimator& operator=(const Estimator&) = default;
  Estimator& operator=(Estimator&&) = default;

  const char* name() const { return name_; }

  // What was learnt. Before `fit` they throw a NotFittedError.
  const DNDarray& attribute(const std::string& key) const;
  const Scalar& number(const std::string& key) const;

  /// Ends a `fit`. Entries are Scalars and DNDarrays.
  void set_fitted(Index features, StateDict learnt);

  /// Refuses a state whose entries are missing or do not fit each other.
  virtual void check_state(const StateDict& state, Index features) const = 0;

 private:
  const StateDict::Value& entry(const std::string& key) const;

  const char* name_;
  StateDict fitted_;
};

}  // namespace hearth::ml
