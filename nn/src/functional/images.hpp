#pragma once

#include <hearth/core/tensor.hpp>
#include <hearth/nn/sizes.hpp>

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// Refuses a tensor that is neither [N, C, H, W] nor [C, H, W].
void check_image(const char* op, const Tensor& x);

/// The window over images of `shape`. A kernel that does not fit is a ValueError.
Window make_window(const char* op, const Shape& shape, nn::Size2 kernel, nn::Size2 stride,
                   nn::Size2 padding, nn::Size2 dilation, bool ceil_mode = false);

Shape image_strides(const Shape& shape, ImageLayout layout);

/// `x` itself, or a copy that autograd does not follow.
Tensor in_layout(const Tensor& x, ImageLayout layout);

/// Uninitialised, with the dtype and device of `like`.
Tensor empty_image(const Shape& shape, ImageLayout layout, const Tensor& like);

}  // namespace hearth::detail
