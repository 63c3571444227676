#pragma once

// Residual networks, with the parameter names that torchvision gives them.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/init.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/pooling.hpp>

namespace example {

namespace ht = hearth;
namespace nn = hearth::nn;

struct ResNetPlan {
  std::vector<int> blocks;  ///< In each stage. A stage halves the image and doubles the width.
  ht::Index width = 64;     ///< Of the first stage.
  bool bottleneck = false;
  bool shrinks_first = true;  ///< Starts by cutting each side to a quarter, as for ImageNet.
};

/// For small images. Its shortcuts are projections where the shape changes.
inline const ResNetPlan resnet20{.blocks = {3, 3, 3}, .width = 16, .shrinks_first = false};
inline const ResNetPlan resnet18{.blocks = {2, 2, 2, 2}};
inline const ResNetPlan resnet50{.blocks = {3, 4, 6, 3}, .bottleneck = true};

/// Keeps the image's size, but for the stride. It has no bias, since a batch norm follows.
class PaddedConv : public nn::Conv2d {
 public:
  PaddedConv(ht::Index in, ht::Index out, ht::Index kernel, ht::Index stride)
      : Conv2d(in, out, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}) {
    nn::init::normal_(weight, 0, std::sqrt(2.0 / static_cast<double>(out * kernel * kernel)));
  }
};

class RectifiedNorm : public nn::BatchNorm2d {
 public:
  explicit RectifiedNorm(ht::Index channels) : BatchNorm2d(channels, {.relu = true}) {}
};

class ResidualBlock : public nn::Module {
 public:
  ResidualBlock(ht::Index in, ht::Index width, ht::Index stride, bool bottleneck)
      : out_(bottleneck ? 4 * width : width) {
    if (bottleneck) {
      add_step(in, width, 1, 1);
      add_step(width, width, 3, stride);
      add_step(width, out_, 1, 1);
    } else {
      add_step(in, width, 3, stride);
      add_step(width, width, 3, 1);
    }
    if (stride == 1 && in == out_) return;
    downsample_ = &add<nn::Sequential>("downsample");
    downsample_->append<PaddedConv>(in, out_, 1, stride);
    downsample_->append<nn::BatchNorm2d>(out_);
  }

  ht::Index out_channels() const { return out_; }

  ht::Tensor forward(const ht::Tensor& x) override {
    ht::Tensor y = x;
    for (std::size_t i = 0; i + 1 < steps_.size(); ++i) y = steps_[i].norm(steps_[i].conv(y));
    const ht::Tensor shortcut = downsample_ != nullptr ? (*downsample_)(x) : x;
    return steps_.back().norm(steps_.back().conv(y), shortcut);
  }

 private:
  struct Step {
    PaddedConv& conv;
    RectifiedNorm& norm;
  };

  void add_step(ht::Index in, ht::Index out, ht::Index kernel, ht::Index stride) {
    const std::string number = std::to_string(steps_.size() + 1);
    steps_.push_back({add<PaddedConv>("conv" + number, in, out, kernel, stride),
                      add<RectifiedNorm>("bn" + number, out)});
  }

  ht::Index out_;
  std::vector<Step> steps_;
  nn::Sequential* downsample_ = nullptr;
};

class ResNet : public nn::Module {
 public:
  ResNet(const ResNetPlan& plan, ht::Index channels, ht::Index classes)
      : shrinks_first_(plan.shrinks_first),
        conv1_(add<PaddedConv>("conv1", channels, plan.width, shrinks_first_ ? 7 : 3,
                               shrinks_first_ ? 2 : 1)),
        bn1_(add<RectifiedNorm>("bn1", plan.width)) {
    channels = plan.width;
    for (std::size_t stage = 0; stage < plan.blocks.size(); ++stage) {
      auto& blocks = add<nn::Sequential>("layer" + std::to_string(stage + 1));
      for (int i = 0; i < plan.blocks[stage]; ++i) {
        const ht::Index stride = stage > 0 && i == 0 ? 2 : 1;
        channels =
            blocks.append<ResidualBlock>(channels, plan.width << stage, stride, plan.bottleneck)
                .out_channels();
      }
      stages_.push_back(&blocks);
    }
    fc_ = &add<nn::Linear>("fc", channels, classes);
  }

  ht::Tensor forward(const ht::Tensor& images) override {
    ht::Tensor x = bn1_(conv1_(images));
    if (shrinks_first_) x = nn::functional::max_pool2d(x, 3, {.stride = 2, .padding = 1});
    for (nn::Sequential* stage : stages_) x = (*stage)(x);
    return (*fc_)(ht::mean(x, {2, 3}));
  }

 private:
  bool shrinks_first_;
  PaddedConv& conv1_;
  RectifiedNorm& bn1_;
  std::vector<nn::Sequential*> stages_;
  nn::Linear* fc_;
};

}  // namespace example
