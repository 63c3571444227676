#pragma once

// Checks that functions and their modules share. `op` names the caller.

#include <hearth/core/elementwise.hpp>
#include <hearth/nn/sizes.hpp>

#include "tensor/precision.hpp"

namespace hearth::nn {
enum class Reduction : std::uint8_t;
}

namespace hearth::detail {

void check_floating(const char* op, const Tensor& x);

/// `x` is floating, and shares its dtype and device with the weight and the bias, which has one
/// value for each output or is undefined.
void check_layer_operands(const char* op, const Tensor& x, const Tensor& weight,
                          const Tensor& bias);

/// The same, whatever the dtypes.
void check_layer_shapes(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias);

void check_window_options(const char* op, nn::Size2 kernel, nn::Size2 stride, nn::Size2 padding,
                          nn::Size2 dilation);
void check_groups(const char* op, Index in_channels, Index out_channels, Index groups);
void check_channel_groups(const char* op, Index channels, Index groups);
void check_probability(const char* op, double p);
/// Refuses `batchmean`.
void check_reduction(const char* op, nn::Reduction reduction);

}  // namespace hearth::detail
