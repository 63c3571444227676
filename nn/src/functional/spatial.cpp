#include "functional/spatial.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "functional/checks.hpp"

namespace hearth::detail {

void check_spatial(const char* op, const Tensor& x, int axes) {
  const Shape& shape = x.shape();
  if ((x.ndim() != axes + 1 && x.ndim() != axes + 2) ||
      std::find(shape.end() - axes, shape.end(), 0) != shape.end()) {
    constexpr const char* names[] = {"L", "H, W", "D, H, W"};
    fail<ValueError>("{0}: expected shape (N, C, {1}) or (C, {1}), got {2}", op, names[axes - 1],
                     shape);
  }
  check_floating(op, x);
}

void check_extents(const char* op, const char* name, const Shape& extents, Index least) {
  constexpr Index most = Index{1} << 24;
  for (const Index extent : extents) {
    if (extent < least || extent > most) {
      fail<ValueError>("{}: {} must be from {} to {}, not {}", op, name, least, most, extents);
    }
  }
}

void check_window(const char* op, const Shape& shape, const Shape& kernel, const Shape& stride,
                  const Shape& padding, const Shape& dilation, bool ceil_mode) {
  const Shape input(shape.end() - kernel.size(), shape.end());
  for (int axis = 0; axis < kernel.size(); ++axis) {
    const Index room = input[axis] + 2 * padding[axis] + (ceil_mode ? stride[axis] - 1 : 0);
    if (dilation[axis] * (kernel[axis] - 1) >= room) {
      fail<ValueError>(
          "{}: a kernel of {} with dilation {} does not fit an input of {} with padding {}", op,
          kernel, dilation, input, padding);
    }
  }
}

}  // namespace hearth::detail
