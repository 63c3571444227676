#include <algorithm>
#include <hearth/nn/padding.hpp>

#include "base/check.hpp"
#include "functional/checks.hpp"
#include "functional/links.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

Tensor pad_axis(const Tensor& x, int axis, Index before, Index after, PaddingMode mode,
                double value) {
  const Index length = x.shape(axis);
  Index most = Index{1} << 40;
  if (mode == PaddingMode::reflect) most = length - 1;
  if (mode == PaddingMode::circular || (mode == PaddingMode::replicate && length == 0))
    most = length;
  if (std::min(before, after) < 0 || std::max(before, after) > most) {
    fail<ValueError>("pad: the widths for an axis of length {} must be from 0 to {}, not {} and {}",
                     length, most, before, after);
  }
  const Run head{0, before};
  const Run tail{before + length, after};
  Links links{{{0, length}, {before, length}}};
  const auto take_margins = [&](Run for_head, Run for_tail) {
    links.insert(links.end(), {{for_head, head}, {for_tail, tail}});
  };
  if (mode == PaddingMode::reflect) take_margins({before, before, -1}, {length - 2, after, -1});
  if (mode == PaddingMode::replicate) take_margins({0, 1}, {length - 1, 1});
  if (mode == PaddingMode::circular) take_margins({length - before, before}, {0, after});
  Tensor y = resample("pad", x, axis, before + length + after, std::move(links));
  if (mode == PaddingMode::constant && value != 0) {
    for (const Run margin : {head, tail}) view_of(y, axis, margin).fill_(value);
  }
  return y;
}

}  // namespace

Tensor functional::pad(const Tensor& x, const Shape& widths, PaddingMode mode, double value) {
  if (is_complex(x.dtype())) check_floating("pad", x);
  if (widths.size() % 2 != 0 || widths.size() > 2 * x.ndim()) {
    fail<ValueError>("pad: the widths {} are not pairs for the last axes of shape {}", widths,
                     x.shape());
  }
  // The other modes add up gradients.
  Tensor y = mode == PaddingMode::constant ? x : widened(x);
  for (int k = 0; k < widths.size(); k += 2) {
    if (widths[k] == 0 && widths[k + 1] == 0) continue;
    y = pad_axis(y, x.ndim() - 1 - k / 2, widths[k], widths[k + 1], mode, value);
  }
  return y.astype(x.dtype());
}

}  // namespace hearth::nn

namespace hearth::detail {

PaddingLayer::PaddingLayer(int axes, const Shape& padding, nn::PaddingMode mode, double value)
    : widths_(padding), mode_(mode), value_(value) {
  if (padding.size() != 2 * axes) {
    fail<ValueError>("pad: a {}d padding module takes one width or {}, not {}", axes, 2 * axes,
                     padding);
  }
}

Tensor PaddingLayer::forward(const Tensor& x) {
  return nn::functional::pad(x, widths_, mode_, value_);
}

}  // namespace hearth::detail
