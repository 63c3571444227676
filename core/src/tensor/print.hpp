#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Printing keeps this many entries at each end of an abbreviated axis.
inline constexpr Index printed_edge = 3;

/// Whether `axis` of an array of this shape is printed as its two ends only.
bool is_abbreviated(const Shape& shape, int axis);

/// `x` with each axis that an array of `shape` abbreviates cut to its two ends, except `skip_axis`.
Tensor printed_part(const Tensor& x, const Shape& shape, std::optional<int> skip_axis = {});

/// The bracketed values of an array of `shape`, given its printed part. Later lines are indented.
std::string format_values(const Tensor& part, const Shape& shape, int indent);

}  // namespace hearth::detail
