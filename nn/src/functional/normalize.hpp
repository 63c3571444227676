#pragma once

// The forward and backward pass that all normalisations share.

#include <functional>

#include "functional/statistics.hpp"

namespace hearth::detail {

struct Normalization {
  const char* op;
  AxisMask axes;            ///< Those that the statistics are taken over; none if they are given.
  AxisMask parameter_axes;  ///< Those along which the weight and the bias vary.
  Tensor mean;              ///< Undefined to leave `x` uncentred.
  Tensor variance;          ///< Or then the mean square. Both broadcast to `x`.
  double eps;
  DType dtype;  ///< Of the result.
  /// If the statistics cover other ranks' values too: turns this rank's sums in the backward pass,
  /// stacked, into means over all values.
  std::function<Tensor(const Tensor&)> average_over_ranks = nullptr;
};

/// (x - mean) / sqrt(variance + eps) * weight + bias. Of the input's size it saves only `x`.
Tensor normalize(const Tensor& x, const Tensor& weight, const Tensor& bias,
                 const Normalization& how);

/// `x` is floating, and each of `parameters` that is defined has `shape` and suits it.
void check_normalized(const char* op, const Tensor& x, std::initializer_list<Tensor> parameters,
                      const Shape& shape, double eps);

/// `x` is [N, C, ...]. Returns C.
Index checked_channels(const char* op, const Tensor& x);

}  // namespace hearth::detail
