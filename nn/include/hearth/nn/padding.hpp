#pragma once

// PyTorch's padding modules. `padding` is one width for all sides, or pairs of before and after,
// from the last axis backwards.

#include <hearth/nn/resampling.hpp>

namespace hearth::nn {

/// What the modules below share.
class Padding : public Module {
 public:
  Tensor forward(const Tensor& x) override;

 protected:
  Padding(int axes, const Shape& padding, PaddingMode mode, double value = 0);
  Padding(int axes, Index padding, PaddingMode mode, double value = 0)
      : Padding(axes, Shape::filled(2 * axes, padding), mode, value) {}

 private:
  Shape widths_;
  PaddingMode mode_;
  double value_;
};

template <int Count>
struct ConstantPad : Padding {
  ConstantPad(Index padding, double value)
      : Padding(Count, padding, PaddingMode::Constant, value) {}
  ConstantPad(const Shape& padding, double value)
      : Padding(Count, padding, PaddingMode::Constant, value) {}
};

template <int Count>
struct ZeroPad : Padding {
  explicit ZeroPad(Index padding) : Padding(Count, padding, PaddingMode::Constant) {}
  explicit ZeroPad(const Shape& padding) : Padding(Count, padding, PaddingMode::Constant) {}
};

template <int Count>
struct ReflectionPad : Padding {
  explicit ReflectionPad(Index padding) : Padding(Count, padding, PaddingMode::Reflect) {}
  explicit ReflectionPad(const Shape& padding) : Padding(Count, padding, PaddingMode::Reflect) {}
};

template <int Count>
struct ReplicationPad : Padding {
  explicit ReplicationPad(Index padding) : Padding(Count, padding, PaddingMode::Replicate) {}
  explicit ReplicationPad(const Shape& padding) : Padding(Count, padding, PaddingMode::Replicate) {}
};

template <int Count>
struct CircularPad : Padding {
  explicit CircularPad(Index padding) : Padding(Count, padding, PaddingMode::Circular) {}
  explicit CircularPad(const Shape& padding) : Padding(Count, padding, PaddingMode::Circular) {}
};

using ConstantPad1d = ConstantPad<1>;
using ConstantPad2d = ConstantPad<2>;
using ConstantPad3d = ConstantPad<3>;
using ZeroPad1d = ZeroPad<1>;
using ZeroPad2d = ZeroPad<2>;
using ZeroPad3d = ZeroPad<3>;
using ReflectionPad1d = ReflectionPad<1>;
using ReflectionPad2d = ReflectionPad<2>;
using ReflectionPad3d = ReflectionPad<3>;
using ReplicationPad1d = ReplicationPad<1>;
using ReplicationPad2d = ReplicationPad<2>;
using ReplicationPad3d = ReplicationPad<3>;
using CircularPad1d = CircularPad<1>;
using CircularPad2d = CircularPad<2>;
using CircularPad3d = CircularPad<3>;

}  // namespace hearth::nn
