#pragma once

#include "sorting/keys.hpp"
#include "sorting/lines.hpp"
#include "sorting/sample_sort.hpp"

namespace hearth::detail {

/// The keys of the lines of `x` along `axes`, as a local matrix.
Tensor key_matrix(const Tensor& x, AxisMask axes, KeyCoding coding = {});
/// The same for an array that is split along one of `axes`: a matrix split along its columns. With
/// several axes, a row holds its line's keys in no set order.
DNDarray shared_key_matrix(const DNDarray& x, AxisMask axes, KeyCoding coding = {});

/// What was not wanted is undefined.
template <class Array>
struct SortedArray {
  Array values;
  Array indices;
};

/// Sorts along a checked axis. With `Wanted::both`, -0 comes back as 0.
SortedArray<DNDarray> sort_along(const DNDarray& x, int axis, bool descending, Wanted wanted);

}  // namespace hearth::detail
