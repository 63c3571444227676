#pragma once

// Checks of targets, weights and outcomes. All ranks throw together.

#include "samples.hpp"

namespace hearth::detail {

/// `one_for_each_row` for a vector or a single column. The result is a vector.
DNDarray number_for_each_row(const char* op, const char* what, const DNDarray& y,
                             const DNDarray& rows);

/// The weights as float64, cut like `rows`. Refuses a negative one, and all being 0.
DNDarray checked_weights(const char* op, const DNDarray& weights, const DNDarray& rows);

/// Refuses `x` unless `outcome`, which every element of `x` went into, is finite. That saves good
/// input a pass. Collective if `outcome` is split.
void check_finite_through(const char* op, const DNDarray& x, const DNDarray& outcome);

/// Refuses an option that is negative or not finite.
void check_option_from_zero(const char* op, const char* option, double value);

/// Refuses a state unless it has just these vectors, with an entry for each feature, and numbers.
void check_feature_state(const char* op, const StateDict& state, Index features,
                         const std::vector<std::string>& vectors,
                         const std::vector<std::string>& numbers = {});

}  // namespace hearth::detail
