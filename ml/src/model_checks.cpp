#include "model_checks.hpp"

#include <cmath>
#include <hearth/core/array_functions.hpp>

namespace hearth::detail {

DNDarray number_for_each_row(const char* op, const char* what, const DNDarray& y,
                             const DNDarray& rows) {
  if (y.ndim() > 2 || (y.ndim() == 2 && y.shape(1) != 1)) {
    fail<ValueError>("{}: {} must be a vector or one column, but has shape {}", op, what,
                     y.shape());
  }
  const Tensor own = one_for_each_row(op, what, y, rows).local();
  return cut_like_rows(own.reshape({own.size()}), rows);
}

DNDarray checked_weights(const char* op, const DNDarray& weights, const DNDarray& rows) {
  DNDarray wide = number_for_each_row(op, "sample_weight", weights, rows).astype(float64);
  if (const auto least = min(wide).item<double>(); least < 0) {
    fail<ValueError>("{}: sample_weight cannot be negative, but holds {}", op, least);
  }
  if (const auto total = sum(wide).item<double>(); total == 0 || std::isinf(total)) {
    fail<ValueError>("{}: sample_weight adds up to {}", op, total);
  }
  return wide;
}

void check_finite_through(const char* op, const DNDarray& x, const DNDarray& outcome) {
  if (all(isfinite(outcome)).item<bool>()) return;
  check_finite(op, "x", x);
  fail<ValueError>("{}: the values are so large that the arithmetic overflows; scale them down",
                   op);
}

void check_option_from_zero(const char* op, const char* option, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail<ValueError>("{}: {} must be finite and at least 0, got {}", op, option, value);
  }
}

void check_feature_state(const char* op, const StateDict& state, Index features,
                         const std::vector<std::string>& vectors,
                         const std::vector<std::string>& numbers) {
  for (const std::string& key : vectors) stored_array(op, state, key, {features});
  for (const std::string& key : numbers) state.scalar(key);
  // The number of features is an entry too.
  if (const auto expected = vectors.size() + numbers.size() + 1; state.size() != expected) {
    fail<ValueError>(
        "{}: the state has {} entries, not {}; is it another estimator's, or from other options?",
        op, state.size(), expected);
  }
}

}  // namespace hearth::detail
