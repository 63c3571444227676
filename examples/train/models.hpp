#pragma once

#include <hearth/nn/convolution.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/pooling.hpp>

#include "resnet.hpp"

namespace example {

class LeNet : public nn::Module {
 public:
  /// `image` is (C, H, W).
  LeNet(const ht::Shape& image, ht::Index classes)
      : conv1_(add<nn::Conv2d>("conv1", image[0], 6, 3)),
        conv2_(add<nn::Conv2d>("conv2", 6, 16, 3)),
        fc1_(add<nn::Linear>("fc1", features(image), 120)),
        fc2_(add<nn::Linear>("fc2", 120, 84)),
        fc3_(add<nn::Linear>("fc3", 84, classes)) {}

  ht::Tensor forward(const ht::Tensor& images) override {
    ht::Tensor x = nn::functional::max_pool2d(relu(conv1_(images)), 2);
    x = nn::functional::max_pool2d(relu(conv2_(x)), 2);
    x = relu(fc1_(x.flatten(1)));
    return fc3_(relu(fc2_(x)));
  }

 private:
  /// What both rounds of convolution and pooling leave of an image.
  static ht::Index features(const ht::Shape& image) {
    if (image[1] < 10 || image[2] < 10) {
      throw ht::ValueError(
          "lenet needs images of at least 10x10 pixels, and these have (C, H, W) = " +
          ht::to_string(image) + "; use mlp");
    }
    const auto pooled = [](ht::Index side) { return ((side - 2) / 2 - 2) / 2; };
    return 16 * pooled(image[1]) * pooled(image[2]);
  }

  nn::Conv2d& conv1_;
  nn::Conv2d& conv2_;
  nn::Linear& fc1_;
  nn::Linear& fc2_;
  nn::Linear& fc3_;
};

class Mlp : public nn::Module {
 public:
  Mlp(const ht::Shape& image, ht::Index classes)
      : fc1_(add<nn::Linear>("fc1", image[0] * image[1] * image[2], 2048)),
        fc2_(add<nn::Linear>("fc2", 2048, 2048)),
        fc3_(add<nn::Linear>("fc3", 2048, classes)) {}

  ht::Tensor forward(const ht::Tensor& images) override {
    return fc3_(relu(fc2_(relu(fc1_(images.flatten(1))))));
  }

 private:
  nn::Linear& fc1_;
  nn::Linear& fc2_;
  nn::Linear& fc3_;
};

inline std::unique_ptr<nn::Module> make_model(const std::string& name, const ht::Shape& image,
                                              ht::Index classes) {
  if (name == "mlp") return std::make_unique<Mlp>(image, classes);
  if (name == "resnet20") return std::make_unique<ResNet>(resnet20, image[0], classes);
  if (name == "resnet18") return std::make_unique<ResNet>(resnet18, image[0], classes);
  if (name == "resnet50") return std::make_unique<ResNet>(resnet50, image[0], classes);
  return std::make_unique<LeNet>(image, classes);
}

}  // namespace example
