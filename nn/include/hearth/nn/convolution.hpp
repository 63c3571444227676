#pragma once

// Plain and transposed convolutions, with PyTorch's names and defaults. Inputs are [N, C, ...] or
// [C, ...]; how a result lies in memory is up to the device.

#include <hearth/nn/module.hpp>
#include <hearth/nn/sizes.hpp>

namespace hearth::nn {

template <class Size>
struct ConvOptions {
  Size stride = 1;
  Size padding = 0;
  Size dilation = 1;
  Index groups = 1;
  bool bias = true;  ///< Read by the module only.
};
using Conv1dOptions = ConvOptions<Index>;
using Conv2dOptions = ConvOptions<Size2>;
using Conv3dOptions = ConvOptions<Size3>;

template <class Size>
struct ConvTransposeOptions {
  Size stride = 1;
  Size padding = 0;
  Size output_padding = 0;  ///< Lengthens the result. Less than the stride or the dilation.
  Index groups = 1;
  bool bias = true;  ///< Read by the module only.
  Size dilation = 1;
};
using ConvTranspose1dOptions = ConvTransposeOptions<Index>;
using ConvTranspose2dOptions = ConvTransposeOptions<Size2>;
using ConvTranspose3dOptions = ConvTransposeOptions<Size3>;

namespace functional {

// `weight` is [out, in / groups, kernel...].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv1dOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv2dOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv3dOptions& options = {});

// `weight` is [in, out / groups, kernel...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose1dOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose3dOptions& options = {});

}  // namespace functional

}  // namespace hearth::nn

namespace hearth::detail {

/// What the modules below share.
class ConvLayer : public nn::Module {
 public:
  Tensor& weight;
  Tensor& bias;

 protected:
  ConvLayer(const Shape& weight_shape, Index out_channels, bool has_bias);
};

}  // namespace hearth::detail

namespace hearth::nn {

class Conv1d : public detail::ConvLayer {
 public:
  Conv1d(Index in_channels, Index out_channels, Index kernel_size,
         const Conv1dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  Conv1dOptions options_;
};

class Conv2d : public detail::ConvLayer {
 public:
  Conv2d(Index in_channels, Index out_channels, Size2 kernel_size,
         const Conv2dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  Conv2dOptions options_;
};

class Conv3d : public detail::ConvLayer {
 public:
  Conv3d(Index in_channels, Index out_channels, Size3 kernel_size,
         const Conv3dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  Conv3dOptions options_;
};

class ConvTranspose1d : public detail::ConvLayer {
 public:
  ConvTranspose1d(Index in_channels, Index out_channels, Index kernel_size,
                  const ConvTranspose1dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  ConvTranspose1dOptions options_;
};

class ConvTranspose2d : public detail::ConvLayer {
 public:
  ConvTranspose2d(Index in_channels, Index out_channels, Size2 kernel_size,
                  const ConvTranspose2dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  ConvTranspose2dOptions options_;
};

class ConvTranspose3d : public detail::ConvLayer {
 public:
  ConvTranspose3d(Index in_channels, Index out_channels, Size3 kernel_size,
                  const ConvTranspose3dOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  ConvTranspose3dOptions options_;
};

}  // namespace hearth::nn
