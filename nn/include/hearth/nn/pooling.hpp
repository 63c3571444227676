#pragma once

// Pooling over one and three axes, and adaptive maxima, with PyTorch's names and defaults. Inputs
// are [N, C, ...] or [C, ...].

#include <hearth/nn/functional.hpp>
#include <hearth/nn/module.hpp>
#include <hearth/nn/size3.hpp>

namespace hearth::nn {

template <class Size>
struct MaxPoolOptions {
  std::optional<Size> stride = std::nullopt;  ///< By default the kernel's size.
  Size padding = 0;
  Size dilation = 1;
  bool ceil_mode = false;
};
using MaxPool1dOptions = MaxPoolOptions<Index>;
using MaxPool3dOptions = MaxPoolOptions<Size3>;

template <class Size>
struct AvgPoolOptions {
  std::optional<Size> stride = std::nullopt;  ///< By default the kernel's size.
  Size padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};
using AvgPool1dOptions = AvgPoolOptions<Index>;
using AvgPool3dOptions = AvgPoolOptions<Size3>;

namespace functional {

Tensor max_pool1d(const Tensor& x, Index kernel_size, const MaxPool1dOptions& options = {});
Tensor max_pool3d(const Tensor& x, Size3 kernel_size, const MaxPool3dOptions& options = {});
Tensor avg_pool1d(const Tensor& x, Index kernel_size, const AvgPool1dOptions& options = {});
Tensor avg_pool3d(const Tensor& x, Size3 kernel_size, const AvgPool3dOptions& options = {});

Tensor adaptive_avg_pool1d(const Tensor& x, Index output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, Size3 output_size);
Tensor adaptive_max_pool1d(const Tensor& x, Index output_size);
Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size);
Tensor adaptive_max_pool3d(const Tensor& x, Size3 output_size);

}  // namespace functional

/// What the modules below share.
class Pooling : public Module {
 public:
  Tensor forward(const Tensor& x) override { return pool_(x); }

 protected:
  template <class... Parameters, class... Arguments>
  explicit Pooling(Tensor (*pool)(const Tensor&, Parameters...), const Arguments&... arguments)
      : pool_([=](const Tensor& x) { return pool(x, arguments...); }) {}

 private:
  std::function<Tensor(const Tensor&)> pool_;
};

struct MaxPool1d : Pooling {
  explicit MaxPool1d(Index kernel_size, const MaxPool1dOptions& options = {})
      : Pooling(functional::max_pool1d, kernel_size, options) {}
};

struct MaxPool3d : Pooling {
  explicit MaxPool3d(Size3 kernel_size, const MaxPool3dOptions& options = {})
      : Pooling(functional::max_pool3d, kernel_size, options) {}
};

struct AvgPool1d : Pooling {
  explicit AvgPool1d(Index kernel_size, const AvgPool1dOptions& options = {})
      : Pooling(functional::avg_pool1d, kernel_size, options) {}
};

struct AvgPool3d : Pooling {
  explicit AvgPool3d(Size3 kernel_size, const AvgPool3dOptions& options = {})
      : Pooling(functional::avg_pool3d, kernel_size, options) {}
};

struct AdaptiveAvgPool1d : Pooling {
  explicit AdaptiveAvgPool1d(Index output_size)
      : Pooling(functional::adaptive_avg_pool1d, output_size) {}
};

struct AdaptiveAvgPool3d : Pooling {
  explicit AdaptiveAvgPool3d(Size3 output_size)
      : Pooling(functional::adaptive_avg_pool3d, output_size) {}
};

struct AdaptiveMaxPool1d : Pooling {
  explicit AdaptiveMaxPool1d(Index output_size)
      : Pooling(functional::adaptive_max_pool1d, output_size) {}
};

struct AdaptiveMaxPool2d : Pooling {
  explicit AdaptiveMaxPool2d(Size2 output_size)
      : Pooling(functional::adaptive_max_pool2d, output_size) {}
};

struct AdaptiveMaxPool3d : Pooling {
  explicit AdaptiveMaxPool3d(Size3 output_size)
      : Pooling(functional::adaptive_max_pool3d, output_size) {}
};

}  // namespace hearth::nn
