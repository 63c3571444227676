#pragma once

// Dropout of whole channels, with PyTorch's names and defaults. Each rank draws its own mask.

#include <hearth/nn/module.hpp>

namespace hearth::nn::functional {

/// For [N, C, L] or [C, L].
Tensor dropout1d(const Tensor& x, double p = 0.5, bool training = true);
/// For [N, C, H, W]. As in PyTorch, three axes are taken for [N, C, L], and two for [N, C].
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);
/// For [N, C, D, H, W] or [C, D, H, W].
Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace hearth::nn::functional

namespace hearth::detail {

/// What the modules below share.
class ChannelDropout : public nn::Module {
 public:
  Tensor forward(const Tensor& x) override { return drop_(x, p_, is_training()); }

 protected:
  using Function = Tensor (*)(const Tensor&, double, bool);
  ChannelDropout(const char* name, Function drop, double p);

 private:
  Function drop_;
  double p_;
};

}  // namespace hearth::detail

namespace hearth::nn {

struct Dropout1d : detail::ChannelDropout {
  explicit Dropout1d(double p = 0.5) : ChannelDropout("Dropout1d", functional::dropout1d, p) {}
};

struct Dropout2d : detail::ChannelDropout {
  explicit Dropout2d(double p = 0.5) : ChannelDropout("Dropout2d", functional::dropout2d, p) {}
};

struct Dropout3d : detail::ChannelDropout {
  explicit Dropout3d(double p = 0.5) : ChannelDropout("Dropout3d", functional::dropout3d, p) {}
};

}  // namespace hearth::nn
