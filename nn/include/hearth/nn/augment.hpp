#pragma once

// Random changes to a batch of images, [N, C, H, W], of any dtype. Each sample gets a draw of its
// own, from the stream that dropout uses, so ranks draw differently. Nothing waits for the device.

#include <hearth/core/tensor.hpp>
#include <hearth/nn/sizes.hpp>

namespace hearth::nn::functional {

/// Pads each image with zeros on all sides, and cuts out a window of its old size.
Tensor random_crop(const Tensor& images, Size2 padding);

/// Mirrors each image, left to right, with probability `p`.
Tensor random_horizontal_flip(const Tensor& images, double p = 0.5);

}  // namespace hearth::nn::functional
