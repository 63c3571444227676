// Outputs whose places leave the same remainder by the stride, their phase, use the same taps. So
// one plain convolution computes each phase as channels of its own, and these are then interleaved.
// No zeros are put between the inputs.

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "functional/convolution.hpp"
#include "functional/links.hpp"
#include "tensor/precision.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

/// How one axis maps to the plain convolution.
struct AxisPlan {
  AxisPlan(Index input, Index kernel, const ConvSettings& settings, int axis)
      : phases(settings.stride[axis]) {
    const Index extra = settings.output_padding[axis];
    const Index cropped = settings.padding[axis];
    output =
        (input - 1) * phases + settings.dilation[axis] * (kernel - 1) + 1 - 2 * cropped + extra;
    const bool keeps_dilation = phases == 1 && extra == 0;
    dilation = keeps_dilation ? settings.dilation[axis] : 1;
    spread = settings.dilation[axis] / dilation;
    taps = ceil_div(spread * (kernel - 1) + 1 + std::max<Index>(extra - cropped, 0), phases);
    // What would be cropped at both ends is not computed.
    const Index reach = dilation * (taps - 1);
    const Index surplus = (input + reach) * phases - cropped - output;
    const Index skipped = std::min({reach, cropped / phases, surplus / phases});
    padding = reach - skipped;
    first = cropped - skipped * phases;
  }

  Index phases;
  Index spread;                   ///< The kernel's taps are first set this far apart.
  Index taps, padding, dilation;  ///< Of the plain convolution.
  Index first, output;            ///< The part of its interleaved result that is kept.
};
using Plans = std::vector<AxisPlan>;

/// From [in, out / groups, kernel...] to [groups * phases... * out / groups, in / groups, taps...].
Tensor filters_by_phase(Tensor weight, const Plans& plans, const ConvSettings& settings) {
  const Index groups = settings.groups;
  Shape divided{groups, weight.shape(0) / groups, weight.shape(1)};
  Shape joined{groups * weight.shape(1), weight.shape(0) / groups};
  Shape order{0, 2, 1};
  for (int k = 0; k < settings.axes(); ++k) {
    const AxisPlan& plan = plans[k];
    const Index kernel = weight.shape(2 + k);
    const Index length = plan.taps * plan.phases;
    // Reversed, as a plain convolution reads it. That also reverses the phases.
    weight = resample(settings.op, weight, 2 + k, length,
                      {{{0, kernel}, {length - 1, kernel, -plan.spread}}});
    divided.push_back(plan.taps);
    divided.push_back(plan.phases);
    joined[0] *= plan.phases;
    joined.push_back(plan.taps);
    order.insert_at(1 + k, 4 + 2 * k);
    order.push_back(3 + 2 * k);
  }
  Indexers phases_in_order(1 + plans.size(), Slice{.step = -1});
  phases_in_order[0] = Slice{};
  return weight.reshape(divided).permute(order).index(phases_in_order).reshape(joined);
}

/// From [N, groups * phases... * out / groups, places...] to [N, out, ...], with the channels last
/// in memory.
Tensor interleave(const Tensor& y, const Plans& plans, const ConvSettings& settings) {
  const int axes = settings.axes();
  const Index channels = y.shape(1) / product(settings.stride);
  Shape divided{y.shape(0), settings.groups, channels / settings.groups};
  Shape order{0};
  Shape joined{y.shape(0)};
  Shape channels_first{0, 1 + axes};
  Indexers kept{Slice{}, Slice{}};
  bool is_cropped = false;
  for (int k = 0; k < axes; ++k) {
    const AxisPlan& plan = plans[k];
    divided.insert_at(2 + k, plan.phases);
    divided.push_back(y.shape(2 + k));
    order.push_back(3 + axes + k);
    order.push_back(2 + k);
    joined.push_back(y.shape(2 + k) * plan.phases);
    channels_first.push_back(1 + k);
    kept.emplace_back(Slice{plan.first, plan.first + plan.output});
    is_cropped = is_cropped || joined.back() != plan.output;
  }
  order.push_back(1);
  order.push_back(2 + axes);
  joined.push_back(channels);
  const Tensor whole = y.reshape(divided).permute(order).reshape(joined).permute(channels_first);
  return is_cropped ? whole.index(kept) : whole;
}

Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const ConvSettings& settings) {
  check_convolution(x, weight, bias, settings);
  if (x.ndim() < weight.ndim()) {
    return convolve_transposed(x[{newaxis}], weight, bias, settings).flatten(0, 1);
  }
  Plans plans;
  ConvSettings plain = settings;
  for (int k = 0; k < settings.axes(); ++k) {
    const AxisPlan& plan = plans.emplace_back(x.shape(2 + k), weight.shape(2 + k), settings, k);
    if (plan.output < 1) {
      fail<ValueError>("{}: padding {} leaves nothing of the result for an input of shape {}",
                       settings.op, settings.padding, x.shape());
    }
    plain.stride[k] = 1;
    plain.padding[k] = plan.padding;
    plain.dilation[k] = plan.dilation;
  }
  const Tensor filters = filters_by_phase(weight, plans, settings);
  Tensor y = interleave(convolve_batch(x, filters, {}, plain), plans, settings);
  if (!bias.defined()) return y;
  // Not in the convolution, where its gradient would be rounded once for each phase.
  Shape channels = Shape::filled(1 + settings.axes(), 1);
  channels[0] = bias.size();
  return std::move(y) + lowered(bias).reshape(channels);
}

}  // namespace

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose1dOptions& options) {
  return convolve_transposed(x, weight, bias, {"conv_transpose1d", options});
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options) {
  return convolve_transposed(x, weight, bias, {"conv_transpose2d", options});
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose3dOptions& options) {
  return convolve_transposed(x, weight, bias, {"conv_transpose3d", options});
}

}  // namespace hearth::nn::functional
