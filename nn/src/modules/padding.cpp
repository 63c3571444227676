#include <hearth/nn/padding.hpp>

#include "base/check.hpp"

namespace hearth::nn {

Padding::Padding(int axes, const Shape& padding, PaddingMode mode, double value)
    : widths_(padding), mode_(mode), value_(value) {
  if (padding.size() != 2 * axes) {
    detail::fail<ValueError>("pad: a {}d padding module takes one width or {}, not {}", axes,
                             2 * axes, padding);
  }
}

Tensor Padding::forward(const Tensor& x) { return functional::pad(x, widths_, mode_, value_); }

}  // namespace hearth::nn
