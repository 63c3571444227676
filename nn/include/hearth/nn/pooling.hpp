#pragma once

// Pooling, with PyTorch's names and defaults. Inputs are [N, C, ...] or [C, ...].

#include <hearth/nn/module.hpp>
#include <hearth/nn/sizes.hpp>

namespace hearth::nn {

template <class Size>
struct MaxPoolOptions {
  std::optional<Size> stride = std::nullopt;  ///< By default the kernel's size.
  Size padding = 0;
  Size dilation = 1;
  bool ceil_mode = false;
};
using MaxPool1dOptions = MaxPoolOptions<Index>;
using MaxPool2dOptions = MaxPoolOptions<Size2>;
using MaxPool3dOptions = MaxPoolOptions<Size3>;

template <class Size>
struct AvgPoolOptions {
  std::optional<Size> stride = std::nullopt;  ///< By default the kernel's size.
  Size padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};
using AvgPool1dOptions = AvgPoolOptions<Index>;
using AvgPool2dOptions = AvgPoolOptions<Size2>;
using AvgPool3dOptions = AvgPoolOptions<Size3>;

namespace functional {

Tensor max_pool1d(const Tensor& x, Index kernel_size, const MaxPool1dOptions& options = {});
Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPool2dOptions& options = {});
Tensor max_pool3d(const Tensor& x, Size3 kernel_size, const MaxPool3dOptions& options = {});
Tensor avg_pool1d(const Tensor& x, Index kernel_size, const AvgPool1dOptions& options = {});
Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPool2dOptions& options = {});
Tensor avg_pool3d(const Tensor& x, Size3 kernel_size, const AvgPool3dOptions& options = {});

Tensor adaptive_avg_pool1d(const Tensor& x, Index output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, Size3 output_size);
Tensor adaptive_max_pool1d(const Tensor& x, Index output_size);
Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size);
Tensor adaptive_max_pool3d(const Tensor& x, Size3 output_size);

}  // namespace functional

}  // namespace hearth::nn

namespace hearth::detail {

/// What the modules below share.
class PoolingLayer : public nn::Module {
 public:
  Tensor forward(const Tensor& x) override { return pool_(x); }

 protected:
  template <class... Parameters, class... Arguments>
  explicit PoolingLayer(Tensor (*pool)(const Tensor&, Parameters...), const Arguments&... arguments)
      : pool_([=](const Tensor& x) { return pool(x, arguments...); }) {}

 private:
  std::function<Tensor(const Tensor&)> pool_;
};

}  // namespace hearth::detail

namespace hearth::nn {

struct MaxPool1d : detail::PoolingLayer {
  explicit MaxPool1d(Index kernel_size, const MaxPool1dOptions& options = {})
      : PoolingLayer(functional::max_pool1d, kernel_size, options) {}
};

struct MaxPool2d : detail::PoolingLayer {
  explicit MaxPool2d(Size2 kernel_size, const MaxPool2dOptions& options = {})
      : PoolingLayer(functional::max_pool2d, kernel_size, options) {}
};

struct MaxPool3d : detail::PoolingLayer {
  explicit MaxPool3d(Size3 kernel_size, const MaxPool3dOptions& options = {})
      : PoolingLayer(functional::max_pool3d, kernel_size, options) {}
};

struct AvgPool1d : detail::PoolingLayer {
  explicit AvgPool1d(Index kernel_size, const AvgPool1dOptions& options = {})
      : PoolingLayer(functional::avg_pool1d, kernel_size, options) {}
};

struct AvgPool2d : detail::PoolingLayer {
  explicit AvgPool2d(Size2 kernel_size, const AvgPool2dOptions& options = {})
      : PoolingLayer(functional::avg_pool2d, kernel_size, options) {}
};

struct AvgPool3d : detail::PoolingLayer {
  explicit AvgPool3d(Size3 kernel_size, const AvgPool3dOptions& options = {})
      : PoolingLayer(functional::avg_pool3d, kernel_size, options) {}
};

struct AdaptiveAvgPool1d : detail::PoolingLayer {
  explicit AdaptiveAvgPool1d(Index output_size)
      : PoolingLayer(functional::adaptive_avg_pool1d, output_size) {}
};

struct AdaptiveAvgPool2d : detail::PoolingLayer {
  explicit AdaptiveAvgPool2d(Size2 output_size)
      : PoolingLayer(functional::adaptive_avg_pool2d, output_size) {}
};

struct AdaptiveAvgPool3d : detail::PoolingLayer {
  explicit AdaptiveAvgPool3d(Size3 output_size)
      : PoolingLayer(functional::adaptive_avg_pool3d, output_size) {}
};

struct AdaptiveMaxPool1d : detail::PoolingLayer {
  explicit AdaptiveMaxPool1d(Index output_size)
      : PoolingLayer(functional::adaptive_max_pool1d, output_size) {}
};

struct AdaptiveMaxPool2d : detail::PoolingLayer {
  explicit AdaptiveMaxPool2d(Size2 output_size)
      : PoolingLayer(functional::adaptive_max_pool2d, output_size) {}
};

struct AdaptiveMaxPool3d : detail::PoolingLayer {
  explicit AdaptiveMaxPool3d(Size3 output_size)
      : PoolingLayer(functional::adaptive_max_pool3d, output_size) {}
};

}  // namespace hearth::nn
