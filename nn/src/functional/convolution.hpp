#pragma once

#include <hearth/nn/convolution.hpp>

#include "functional/spatial.hpp"

namespace hearth::detail {

/// The options of any convolution, with an entry for each axis.
struct ConvSettings {
  template <class Options>
  ConvSettings(const char* op, const Options& options)
      : op(op),
        stride(extents_of(options.stride)),
        padding(extents_of(options.padding)),
        dilation(extents_of(options.dilation)),
        groups(options.groups) {
    if constexpr (requires { options.output_padding; }) {
      output_padding = extents_of(options.output_padding);
    }
  }

  int axes() const { return stride.size(); }
  bool is_transposed() const { return !output_padding.empty(); }

  const char* op;
  Shape stride, padding, dilation, output_padding;
  Index groups;
};

void check_settings(const ConvSettings& settings, const Shape& kernel);
void check_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const ConvSettings& settings);

/// A plain convolution of checked operands, with a batch axis.
Tensor convolve_batch(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvSettings& settings);

}  // namespace hearth::detail
