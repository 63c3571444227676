// A convolution over one or three axes is a single call of conv2d.

#include "functional/convolution.hpp"

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/links.hpp"

namespace hearth {
namespace {

using namespace detail;

/// The slices of a volume that each tap of the kernel's depth meets, as more channels of an image.
class SliceStack {
 public:
  SliceStack(const Shape& volumes, Index taps, const ConvSettings& s)
      : volumes_(volumes),
        groups_(s.groups),
        depth_((volumes[2] + 2 * s.padding[0] - s.dilation[0] * (taps - 1) - 1) / s.stride[0] + 1) {
    for (Index tap = 0; tap < taps; ++tap) {
      links_.push_back(
          tap_link(volumes[2], depth_, s.stride[0], tap * s.dilation[0] - s.padding[0]));
    }
  }

  Index depth() const { return depth_; }

  /// [N * depth, groups * taps * channels, H, W], with the channels last in memory.
  Tensor images_of(const Tensor& volumes) const {
    const Shape shape{volumes_[0] * depth_, volumes_[1] * std::ssize(links_), volumes_[3],
                      volumes_[4]};
    Tensor images = laid_out(shape, {0, 2, 3, 1}, volumes.dtype(), volumes.device());
    for (Index tap = 0; tap < std::ssize(links_); ++tap) {
      const auto& [from, to, weight] = links_[tap];
      const Tensor slices = slices_for(images, tap);
      if (to.count <= 0) {
        slices.zero_();
        continue;
      }
      for (const Slice margin : {Slice{.stop = to.first}, Slice{to.first + to.count}}) {
        slices[{Slice{}, margin}].zero_();
      }
      view_of(slices, 1, to).copy_(view_of(by_depth(volumes), 1, from));
    }
    return images;
  }

  /// Adds up the gradients of each slice's copies.
  Tensor volumes_of(const Tensor& images) const {
    Tensor volumes =
        laid_out(volumes_, {0, 2, 3, 4, 1}, compute_dtype(images.dtype()), images.device()).zero_();
    for (Index tap = 0; tap < std::ssize(links_); ++tap) {
      const auto& [from, to, weight] = links_[tap];
      if (to.count <= 0) continue;
      view_of(by_depth(volumes), 1, from) += view_of(slices_for(images, tap), 1, to);
    }
    return volumes;
  }

 private:
  static Tensor laid_out(const Shape& shape, const Shape& order, DType dtype, Device device) {
    checked_size("conv3d", shape);
    return empty_strided(shape, dense_strides(shape, order), dtype, device);
  }

  // Both are views, [N, depth, groups, channels, H, W], since they only divide axes.

  Tensor by_depth(const Tensor& volumes) const {
    const Shape& v = volumes_;
    return volumes.detach().transpose(1, 2).reshape(
        {v[0], v[2], groups_, v[1] / groups_, v[3], v[4]});
  }

  Tensor slices_for(const Tensor& images, Index tap) const {
    const Shape& v = volumes_;
    const Shape shape{v[0], depth_, groups_, std::ssize(links_), v[1] / groups_, v[3], v[4]};
    return images.detach().reshape(shape)[{Slice{}, Slice{}, Slice{}, tap}];
  }

  Shape volumes_;
  Index groups_;
  Index depth_;
  Links links_;
};

/// The options for the last two axes, or for one row.
nn::Conv2dOptions image_options(const ConvSettings& settings) {
  const auto last_two = [](const Shape& sizes, Index of_row) {
    return nn::Size2(sizes.size() > 1 ? sizes[sizes.size() - 2] : of_row, sizes.back());
  };
  return {last_two(settings.stride, 1), last_two(settings.padding, 0),
          last_two(settings.dilation, 1), settings.groups};
}

Tensor convolve_volumes(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvSettings& settings) {
  const SliceStack stack(x.shape(), weight.shape(2), settings);
  const Tensor images = stack.images_of(x);
  if (needs_recording(x)) {
    record("conv3d", images, {x}, [stack](BackwardContext& context) {
      context.set_gradient(0, stack.volumes_of(context.gradient));
    });
  }
  const Tensor y = nn::functional::conv2d(images, weight.transpose(1, 2).flatten(1, 2), bias,
                                          image_options(settings));
  return y.reshape({x.shape(0), stack.depth(), y.shape(1), y.shape(2), y.shape(3)}).transpose(1, 2);
}

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvSettings& settings) {
  check_convolution(x, weight, bias, settings);
  check_window(settings.op, x.shape(), {weight.shape().begin() + 2, weight.shape().end()},
               settings.stride, settings.padding, settings.dilation);
  if (x.ndim() == weight.ndim()) return convolve_batch(x, weight, bias, settings);
  return convolve_batch(x[{newaxis}], weight, bias, settings).flatten(0, 1);
}

}  // namespace

void detail::check_settings(const ConvSettings& settings, const Shape& kernel) {
  check_extents(settings.op, "the kernel's size", kernel, 1);
  check_extents(settings.op, "stride", settings.stride, 1);
  check_extents(settings.op, "padding", settings.padding, 0);
  check_extents(settings.op, "dilation", settings.dilation, 1);
  check_extents(settings.op, "output_padding", settings.output_padding, 0);
  for (int axis = 0; axis < settings.output_padding.size(); ++axis) {
    if (settings.output_padding[axis] >= std::max(settings.stride[axis], settings.dilation[axis])) {
      fail<ValueError>("{}: output_padding {} must be less than the stride {} or the dilation {}",
                       settings.op, settings.output_padding, settings.stride, settings.dilation);
    }
  }
}

void detail::check_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                               const ConvSettings& settings) {
  const char* op = settings.op;
  const bool transposed = settings.is_transposed();
  check_spatial(op, x, settings.axes());
  if (weight.ndim() != 2 + settings.axes()) {
    fail<ValueError>("{}: the weight must be ({} / groups, ...) with {} axes, not {}", op,
                     transposed ? "in, out" : "out, in", 2 + settings.axes(), weight.shape());
  }
  check_settings(settings, {weight.shape().begin() + 2, weight.shape().end()});
  check_extents(op, "groups", {settings.groups}, 1);
  Index inputs = weight.shape(1) * settings.groups;
  Index outputs = weight.shape(0);
  if (transposed) std::swap(inputs, outputs);
  check_groups(op, inputs, outputs, settings.groups);
  if (const Index channels = x.shape(-1 - settings.axes()); channels != inputs) {
    fail<ValueError>("{}: an input of shape {} has {} channels, and the weight takes {}", op,
                     x.shape(), channels, inputs);
  }
  if (bias.defined() && bias.shape() != Shape{outputs}) {
    fail<ValueError>("{}: a bias of shape {} does not fit {} output channels", op, bias.shape(),
                     outputs);
  }
  for (const Tensor* parameter : {&weight, &bias}) {
    check_same_device(op, x, *parameter);
    if (parameter->defined() && parameter->dtype() != x.dtype() && !get_autocast_dtype()) {
      fail<TypeError>("{}: the input is {} and a parameter {}; convert one of them", op, x.dtype(),
                      parameter->dtype());
    }
  }
}

Tensor detail::convolve_batch(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const ConvSettings& settings) {
  // Lowered first, so that the copies of slices take half the memory.
  if (settings.axes() == 3) return convolve_volumes(lowered(x), weight, bias, settings);
  const nn::Conv2dOptions options = image_options(settings);
  if (settings.axes() == 2) return nn::functional::conv2d(x, weight, bias, options);
  return only_row(nn::functional::conv2d(as_one_row(x), as_one_row(weight), bias, options));
}

Tensor nn::functional::conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const Conv1dOptions& options) {
  return convolve(x, weight, bias, {"conv1d", options});
}

Tensor nn::functional::conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const Conv3dOptions& options) {
  return convolve(x, weight, bias, {"conv3d", options});
}

}  // namespace hearth
