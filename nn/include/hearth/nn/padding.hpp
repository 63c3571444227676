#pragma once

// Padding, with PyTorch's names. A module's `padding` is one width for all sides, or pairs as for
// `functional::pad`. A result lies in memory as the input does.

#include <hearth/nn/module.hpp>

namespace hearth::nn {

enum class PaddingMode : std::uint8_t { constant, reflect, replicate, circular };

namespace functional {

/// `widths` are pairs of before and after, from the last axis backwards. None is negative.
Tensor pad(const Tensor& x, const Shape& widths, PaddingMode mode = PaddingMode::constant,
           double value = 0);

}  // namespace functional

}  // namespace hearth::nn

namespace hearth::detail {

/// What the modules below share.
class PaddingLayer : public nn::Module {
 public:
  Tensor forward(const Tensor& x) override;

 protected:
  PaddingLayer(int axes, const Shape& padding, nn::PaddingMode mode, double value = 0);
  PaddingLayer(int axes, Index padding, nn::PaddingMode mode, double value = 0)
      : PaddingLayer(axes, Shape::filled(2 * axes, padding), mode, value) {}

 private:
  Shape widths_;
  nn::PaddingMode mode_;
  double value_;
};

}  // namespace hearth::detail

namespace hearth::nn {

template <int Count>
struct ConstantPad : detail::PaddingLayer {
  ConstantPad(Index padding, double value)
      : PaddingLayer(Count, padding, PaddingMode::constant, value) {}
  ConstantPad(const Shape& padding, double value)
      : PaddingLayer(Count, padding, PaddingMode::constant, value) {}
};

template <int Count>
struct ZeroPad : detail::PaddingLayer {
  explicit ZeroPad(Index padding) : PaddingLayer(Count, padding, PaddingMode::constant) {}
  explicit ZeroPad(const Shape& padding) : PaddingLayer(Count, padding, PaddingMode::constant) {}
};

template <int Count>
struct ReflectionPad : detail::PaddingLayer {
  explicit ReflectionPad(Index padding) : PaddingLayer(Count, padding, PaddingMode::reflect) {}
  explicit ReflectionPad(const Shape& padding)
      : PaddingLayer(Count, padding, PaddingMode::reflect) {}
};

template <int Count>
struct ReplicationPad : detail::PaddingLayer {
  explicit ReplicationPad(Index padding) : PaddingLayer(Count, padding, PaddingMode::replicate) {}
  explicit ReplicationPad(const Shape& padding)
      : PaddingLayer(Count, padding, PaddingMode::replicate) {}
};

template <int Count>
struct CircularPad : detail::PaddingLayer {
  explicit CircularPad(Index padding) : PaddingLayer(Count, padding, PaddingMode::circular) {}
  explicit CircularPad(const Shape& padding)
      : PaddingLayer(Count, padding, PaddingMode::circular) {}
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
