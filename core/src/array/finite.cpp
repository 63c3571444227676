#include "array/finite.hpp"

#include <hearth/core/array_functions.hpp>

#include "base/dispatch.hpp"

namespace hearth::detail {

DType working_dtype(DType dtype) {
  return is_floating(dtype) || is_complex(dtype) ? compute_dtype(dtype) : float64;
}

Shape first_true(const DNDarray& mask) {
  auto position = argmax(mask).item<Index>();
  Shape place = mask.shape();
  for (int axis = mask.ndim() - 1; axis >= 0; --axis) {
    place[axis] = position % mask.shape()[axis];
    position /= mask.shape()[axis];
  }
  return place;
}

void check_finite(const char* op, const char* what, const DNDarray& x) {
  if (kind_of(x.dtype()) < ops::kind::floating || x.size() == 0) return;
  const PlainArithmetic scope;
  // A sum needs no temporary, and is finite only if all its terms are.
  if (isfinite(sum(x, all_axes, {.dtype = working_dtype(x.dtype())})).item<bool>()) return;
  const DNDarray is_bad = logical_not(isfinite(x));
  if (!any(is_bad).item<bool>()) return;
  const Shape place = first_true(is_bad);
  fail<ValueError>("{}: {} must be finite, but holds {} at {}", op, what,
                   x.index(Indexers(place.begin(), place.end())).item(), place);
}

}  // namespace hearth::detail
