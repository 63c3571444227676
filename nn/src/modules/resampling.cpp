#include <cmath>
#include <hearth/nn/resampling.hpp>

#include "base/check.hpp"
#include "functional/checks.hpp"
#include "functional/linear_resize.hpp"
#include "functional/links.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

/// `step` is a float, as in PyTorch, whose rounding decides some of the neighbours.
Links nearest_links(Index input, Index output, float step) {
  Links links;
  const Index times = output / input;
  if (output % input == 0 && step == 1 / static_cast<float>(times)) {
    for (Index k = 0; k < times; ++k) links.push_back({{0, input}, {k, input, times}});
    return links;
  }
  for (Index place = 0; place < output; ++place) {
    const Index source = std::min(static_cast<Index>(static_cast<float>(place) * step), input - 1);
    if (links.empty() || links.back().from.first != source)
      links.push_back({{source, 1}, {place, 0}});
    ++links.back().to.count;
  }
  return links;
}

void check_mode(const Tensor& x, const UpsampleOptions& options) {
  const auto axes = static_cast<int>(options.mode);
  if (options.mode == InterpolationMode::nearest) {
    if (options.align_corners) fail<ValueError>("interpolate: align_corners needs a linear mode");
  } else if (x.ndim() != 2 + axes) {
    fail<ValueError>("interpolate: this mode takes N, C and {} further axes, not shape {}", axes,
                     x.shape());
  }
}

}  // namespace

Tensor functional::interpolate(const Tensor& x, const UpsampleOptions& options) {
  if (options.mode != InterpolationMode::nearest || is_complex(x.dtype()))
    check_floating("interpolate", x);
  const std::optional<double> factor = options.scale_factor;
  if (x.ndim() < 3 || options.size.size() != (factor ? 0 : x.ndim() - 2)) {
    fail<ValueError>(
        "interpolate: expected shape (N, C, ...) and either scale_factor or a size for each "
        "further axis, got shape {} and size {}",
        x.shape(), options.size);
  }
  check_mode(x, options);
  Tensor y = widened(x);
  for (int axis = x.ndim() - 1; axis >= 2; --axis) {
    const auto input = static_cast<double>(x.shape(axis));
    const double output =
        factor ? std::floor(input * *factor) : static_cast<double>(options.size[axis - 2]);
    if (input == 0 || std::isnan(output) || output < 1 || output > 0x1p24) {
      fail<ValueError>("interpolate: cannot resize {} entries to {}; the result has from 1 to 2^24",
                       input, output);
    }
    const auto length = static_cast<Index>(output);
    const double step = factor ? 1 / *factor : input / output;
    y = options.mode == InterpolationMode::nearest
            ? resample("interpolate", y, axis, length,
                       nearest_links(x.shape(axis), length, static_cast<float>(step)))
            : resize_linearly(y, axis, length, step, options.align_corners);
  }
  return y.astype(x.dtype());
}

Tensor Upsample::forward(const Tensor& x) { return functional::interpolate(x, options_); }

}  // namespace hearth::nn
