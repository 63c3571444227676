#pragma once

// The checks that estimators make of their inputs and states. All ranks throw together.

#include <hearth/ml/estimator.hpp>

#include "array/finite.hpp"
#include "base/check.hpp"

namespace hearth::detail {

/// Refuses all but a real matrix with at least one feature and `least_rows` rows.
void check_samples(const char* op, const DNDarray& x, Index least_rows = 1);
/// The same for the input of a fitted estimator, which may have no rows.
void check_samples_for(const char* op, const ml::Estimator& estimator, const DNDarray& x);

/// `x` detached, in its working dtype, and replicated or split along its rows. It may alias `x`.
DNDarray as_rows(const DNDarray& x);

/// Labels or targets, one entry of axis 0 for each of `rows`, cut like them. Refuses any that are
/// complex or not finite.
DNDarray one_for_each_row(const char* op, const char* what, const DNDarray& y,
                          const DNDarray& rows);

/// A replicated attribute on the device of `rows`, in their dtype.
Tensor beside_rows(const DNDarray& attribute, const DNDarray& rows);

/// `values` as an array that all the ranks of `like` hold.
DNDarray replicated(const Tensor& values, const DNDarray& like);

/// The partition of `shape` whose axis 0 is cut like that of `rows`.
Partition along_rows(const Shape& shape, const DNDarray& rows);

/// The ranks that hold the parts of `x`: this one alone if it is replicated.
Communicator holders_of(const DNDarray& x);

/// `values`, of which axis 0 stands for this rank's `rows`, as an array cut like those.
DNDarray cut_like_rows(const Tensor& values, const DNDarray& rows);

/// Returns the array `key` of a state, and refuses one of another shape. -1 matches any extent.
DNDarray stored_array(const char* op, const StateDict& state, const std::string& key,
                      const Shape& shape);

}  // namespace hearth::detail
