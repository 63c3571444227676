#include <hearth/nn/channel_dropout.hpp>
#include <hearth/nn/layers.hpp>

#include "base/dispatch.hpp"
#include "functional/checks.hpp"
#include "functional/spatial.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

Tensor drop_channels(const char* op, const Tensor& x, int axes, double p, bool training) {
  check_probability(op, p);
  check_spatial(op, x, axes);
  if (!training || p == 0) return x;
  Shape channels = x.shape();
  std::fill(channels.end() - axes, channels.end(), 1);
  const Tensor ones = Tensor::ones(channels, {compute_dtype(x.dtype()), x.device()});
  const auto scale = [](Expr value, Expr factor) {
    return where(factor > 0, value * factor, 0).astype(value.dtype());
  };
  return fuse(scale, x, functional::dropout(ones, p));
}

}  // namespace

Tensor functional::dropout1d(const Tensor& x, double p, bool training) {
  return drop_channels("dropout1d", x, 1, p, training);
}

Tensor functional::dropout2d(const Tensor& x, double p, bool training) {
  if (x.ndim() == 2) return dropout(x, p, training);
  return drop_channels("dropout2d", x, x.ndim() == 3 ? 1 : 2, p, training);
}

Tensor functional::dropout3d(const Tensor& x, double p, bool training) {
  return drop_channels("dropout3d", x, 3, p, training);
}

}  // namespace hearth::nn

namespace hearth::detail {

ChannelDropout::ChannelDropout(const char* name, Function drop, double p) : drop_(drop), p_(p) {
  check_probability(name, p);
}

}  // namespace hearth::detail
