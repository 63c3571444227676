#pragma once

// PyTorch's initialisers. They fill a floating tensor in place, unseen by autograd, and return it.
// They draw from the shared random stream, so all ranks get the same values. Not collective.

#include <hearth/core/random.hpp>

namespace hearth::nn::init {

using random::normal_;
using random::uniform_;

/// `linear` also stands for convolutions.
enum class Nonlinearity : std::uint8_t { linear, sigmoid, tanh, relu, leaky_relu, selu };
enum class FanMode : std::uint8_t { fan_in, fan_out };

struct TruncNormalOptions {
  double mean = 0;
  double std = 1;
  double a = -2;  ///< The bounds are values, not numbers of deviations.
  double b = 2;
};

struct KaimingOptions {
  double a = 0;  ///< The negative slope of `LeakyReLU`.
  FanMode mode = FanMode::fan_in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};

double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

const Tensor& constant_(const Tensor& x, double value);
const Tensor& zeros_(const Tensor& x);
const Tensor& ones_(const Tensor& x);
const Tensor& trunc_normal_(const Tensor& x, const TruncNormalOptions& options = {});

// These take a weight of shape [out, in, ...].
const Tensor& xavier_uniform_(const Tensor& x, double gain = 1);
const Tensor& xavier_normal_(const Tensor& x, double gain = 1);
const Tensor& kaiming_uniform_(const Tensor& x, const KaimingOptions& options = {});
const Tensor& kaiming_normal_(const Tensor& x, const KaimingOptions& options = {});

}  // namespace hearth::nn::init
