#pragma once

#include <hearth/nn/activations.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/pooling.hpp>

namespace hearth::test {

/// For images of 32x32 pixels.
struct LeNet : nn::Sequential {
  explicit LeNet(int channels = 1) {
    for (const auto& [in, out] : {std::pair(channels, 6), {6, 16}}) {
      append<nn::Conv2d>(in, out, 5);
      append<nn::ReLU>();
      append<nn::MaxPool2d>(2);
    }
    append<nn::Flatten>();
    for (const auto& [in, out] : {std::pair(400, 120), {120, 84}}) {
      append<nn::Linear>(in, out);
      append<nn::ReLU>();
    }
    append<nn::Linear>(84, 10);
  }
};

}  // namespace hearth::test
