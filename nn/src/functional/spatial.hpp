#pragma once

// What layers over one, two and three axes share.

#include <hearth/core/tensor.hpp>
#include <hearth/nn/sizes.hpp>

namespace hearth::detail {

inline Shape extents_of(Index size) { return {size}; }
inline Shape extents_of(nn::Size2 size) { return {size.height, size.width}; }
inline Shape extents_of(nn::Size3 size) { return {size.depth, size.height, size.width}; }

/// Refuses a tensor that is not floating, or is neither [N, C, ...] nor [C, ...] with `axes`
/// further axes that have entries.
void check_spatial(const char* op, const Tensor& x, int axes);

/// Refuses sizes below `least`, or too large.
void check_extents(const char* op, const char* name, const Shape& extents, Index least);

/// Refuses a window that does not fit the last axes of `shape`, with padding on both sides.
void check_window(const char* op, const Shape& shape, const Shape& kernel, const Shape& stride,
                  const Shape& padding, const Shape& dilation, bool ceil_mode = false);

/// [..., L] as [..., 1, L], and back.
inline Tensor as_one_row(const Tensor& x) { return x[{ellipsis, newaxis, Slice{}}]; }
inline Tensor only_row(const Tensor& x) { return x.flatten(-2); }

}  // namespace hearth::detail
