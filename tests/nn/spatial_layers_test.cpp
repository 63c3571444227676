// The layers over one to three axes, channel dropout, and augmentation.

#include <cmath>
#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/augment.hpp>
#include <hearth/nn/channel_dropout.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/padding.hpp>
#include <hearth/nn/pooling.hpp>
#include <hearth/nn/resampling.hpp>
#include <set>

#include "support/recorded_layers.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;
using Mode = nn::InterpolationMode;

HEARTH_DEVICE_SUITE(LocalSpatialLayers);

template <class Options>
Function convolution(Tensor (*function)(const Tensor&, const Tensor&, const Tensor&,
                                        const Options&),
                     const std::type_identity_t<Options>& options) {
  return [=](const Inputs& in) {
    return function(in[0], in[1], in.size() > 2 ? in[2] : Tensor(), options);
  };
}

void expect_module(const std::string& name, nn::Module&& module, const Shape& shape) {
  expect_layer(name, [&](const Inputs& in) { return module(in[0]); }, {shape});
}

const Shape rows{2, 2, 9};
const Shape images{1, 2, 5, 7};
const Shape volumes{2, 2, 5, 4, 6};

TEST_P(LocalSpatialLayers, ConvolutionsMatchPyTorch) {
  expect_layer("conv1d", convolution(F::conv1d, {2, 3, 2, 2}), {{2, 4, 9}, {6, 2, 3}, {6}});
  expect_layer("conv3d", convolution(F::conv3d, {}), {{2, 2, 4, 3, 4}, {3, 2, 2, 2, 3}, {3}});
  expect_layer("conv3d_options", convolution(F::conv3d, {{2, 1, 2}, {3, 0, 1}, {2, 1, 1}, 2}),
               {{2, 4, 5, 3, 4}, {6, 2, 3, 2, 2}});
  expect_layer("conv3d_thin", convolution(F::conv3d, {.padding = 1}),
               {{2, 1, 2, 3}, {2, 2, 3, 3, 3}}, 0);
}

TEST_P(LocalSpatialLayers, TransposedConvolutionsMatchPyTorch) {
  expect_layer("conv_transpose1d", convolution(F::conv_transpose1d, {3, 2, 1, 2, true, 2}),
               {{2, 4, 5}, {4, 3, 3}, {6}});
  expect_layer("conv_transpose2d", convolution(F::conv_transpose2d, {.stride = 2}),
               {{2, 3, 3, 2}, {3, 2, 2, 2}, {2}});
  expect_layer("conv_transpose2d_options",
               convolution(F::conv_transpose2d, {{2, 1}, {1, 2}, {1, 0}, 2, true, {1, 2}}),
               {{2, 4, 3, 4}, {4, 3, 3, 2}, {6}});
  expect_layer("conv_transpose3d",
               convolution(F::conv_transpose3d, {{2, 3, 1}, {1, 0, 1}, {0, 2, 0}, 2}),
               {{2, 4, 3, 2, 3}, {4, 2, 4, 2, 3}, {4}});
}

/// Each input adds the kernel, times itself, to the result.
Values scattered(const Values& x, const Values& kernel, const nn::ConvTranspose1dOptions& o) {
  const Index length = (std::ssize(x) - 1) * o.stride + (std::ssize(kernel) - 1) * o.dilation + 1 -
                       2 * o.padding + o.output_padding;
  Values y(std::max<Index>(length, 0));
  for (Index i = 0; i < std::ssize(x); ++i) {
    for (Index k = 0; k < std::ssize(kernel); ++k) {
      const Index place = i * o.stride + k * o.dilation - o.padding;
      if (place >= 0 && place < length) y[place] += x[i] * kernel[k];
    }
  }
  return y;
}

void expect_scattered(Index input, Index taps, const nn::ConvTranspose1dOptions& o) {
  const Values expected = scattered(random_values(input, 1), random_values(taps, 2), o);
  const auto run = [&] {
    return F::conv_transpose1d(random_tensor({1, input}, 1, float64),
                               random_tensor({1, 1, taps}, 2, float64), {}, o);
  };
  EXPECT_TRUE(expected.empty() ? throws<ValueError>("leaves nothing", run)
                               : near(run(), expected, 1e-12))
      << to_string(Shape{input, taps, o.stride, o.padding, o.output_padding, o.dilation});
}

TEST(LocalSpatialGeometry, EveryTransposedWindowMatchesASerialLoop) {
  for (const Index stride : {1, 2, 3}) {
    for (const Index dilation : {1, 2, 3}) {
      for (Index extra = 0; extra < std::max(stride, dilation); ++extra) {
        for (const Index padding : {0, 1, 2, 4}) {
          for (const Index taps : {1, 2, 3, 4}) {
            for (const Index input : {1, 4})
              expect_scattered(input, taps, {stride, padding, extra, 1, false, dilation});
          }
        }
      }
    }
  }
}

TEST(LocalSpatialGeometry, EveryLinearResizeHasTheRightGradient) {
  for (const Index input : {1, 2, 3, 7}) {
    const auto check = [&](const nn::UpsampleOptions& options) {
      return matches_finite_differences(
          [&](const Inputs& in) { return F::interpolate(in[0], options); },
          {random_tensor({1, 1, input}, 1, float64)});
    };
    for (const bool aligned : {false, true}) {
      for (const Index output : {1, 2, 3, 5, 6, 14, 23}) {
        EXPECT_TRUE(check({{output}, std::nullopt, Mode::linear, aligned}))
            << input << " to " << output;
      }
      EXPECT_TRUE(check({{}, 2.6, Mode::linear, aligned})) << input;
    }
  }
}

TEST_P(LocalSpatialLayers, ConvolutionModulesHavePyTorchsParameters) {
  const auto check = [](detail::ConvLayer&& layer, const Shape& weight, const Shape& input,
                        const Shape& output) {
    EXPECT_EQ(layer.state_dict().tensor("weight").shape(), weight);
    const double bound = 1 / std::sqrt(layer.weight[0].size());
    EXPECT_NEAR(max(abs(layer.weight)).item<double>(), 0.9 * bound, 0.1 * bound);
    EXPECT_LE(max(abs(layer.state_dict().tensor("bias"))).item<double>(), bound);
    const auto scope = autocast(bfloat16);
    const Tensor y = layer(Tensor::ones(input));
    EXPECT_EQ(y.shape(), output);
    EXPECT_EQ(y.dtype(), bfloat16);
  };
  check(nn::Conv1d(8, 12, 3, {.stride = 2, .groups = 2}), {12, 4, 3}, {8, 7}, {12, 3});
  check(nn::Conv3d(2, 8, {1, 2, 3}, {.padding = 1}), {8, 2, 1, 2, 3}, {1, 2, 3, 3, 3},
        {1, 8, 5, 4, 3});
  check(nn::ConvTranspose1d(8, 12, 3, {.groups = 2}), {8, 6, 3}, {8, 7}, {12, 9});
  check(nn::ConvTranspose2d(4, 3, {4, 2}, {.stride = 2}), {4, 3, 4, 2}, {2, 4, 3, 3}, {2, 3, 8, 6});
  check(nn::ConvTranspose3d(4, 3, 2, {.stride = 2}), {4, 3, 2, 2, 2}, {4, 1, 2, 3}, {3, 2, 4, 6});
  EXPECT_EQ(nn::Conv3d(1, 1, 1, {.bias = false}).parameters().size(), 1);
}

TEST_P(LocalSpatialLayers, PoolingMatchesPyTorch) {
  expect_module("max_pool1d", nn::MaxPool1d(3, {2, 1, 2, true}), rows);
  expect_module("max_pool3d",
                nn::MaxPool3d({3, 2, 3}, {nn::Size3(2, 1, 2), {1, 0, 1}, {1, 2, 1}, true}),
                volumes);
  expect_module("avg_pool1d", nn::AvgPool1d(4, {3, 1, true, false}), rows);
  expect_module("avg_pool3d", nn::AvgPool3d({2, 3, 3}, {2, {0, 1, 1}, true}), volumes);
  expect_module("adaptive_avg_pool1d", nn::AdaptiveAvgPool1d(4), rows);
  expect_module("adaptive_avg_pool3d", nn::AdaptiveAvgPool3d({3, 5, 2}), volumes);
  expect_module("adaptive_avg_pool3d_global", nn::AdaptiveAvgPool3d(1), volumes);
  expect_module("adaptive_max_pool1d", nn::AdaptiveMaxPool1d(5), rows);
  expect_module("adaptive_max_pool2d", nn::AdaptiveMaxPool2d({3, 9}), images);
  expect_module("adaptive_max_pool3d", nn::AdaptiveMaxPool3d({3, 2, 4}), volumes);
  const auto with_ties = [](const Inputs& in) {
    return F::max_pool3d(in[0] - in[0].detach() + round(in[0].detach()), 2);
  };
  expect_recorded("max_pool3d_ties", with_ties, {{2, 5, 4, 6}});
}

TEST_P(LocalSpatialLayers, UpsamplingAndPaddingMatchPyTorch) {
  expect_module("linear_resize", nn::Upsample({.scale_factor = 1.7, .mode = Mode::linear}), rows);
  expect_module("bilinear", nn::Upsample({.scale_factor = 2, .mode = Mode::bilinear}), images);
  expect_module("bilinear_corners",
                nn::Upsample({.size = {8, 3}, .mode = Mode::bilinear, .align_corners = true}),
                images);
  expect_module("trilinear", nn::Upsample({.size = {2, 7, 6}, .mode = Mode::trilinear}), volumes);
  expect_module("constant_pad1d", nn::ConstantPad1d({1, 2}, 0.5), rows);
  expect_module("zero_pad2d", nn::ZeroPad2d(1), images);
  expect_module("reflection_pad2d", nn::ReflectionPad2d({2, 0, 1, 3}), images);
  expect_module("replication_pad3d", nn::ReplicationPad3d({1, 0, 0, 2, 2, 1}), volumes);
  expect_module("circular_pad1d", nn::CircularPad1d(2), rows);
}

TEST_P(LocalSpatialLayers, PReLUMatchesPyTorch) {
  const auto prelu = [](const Inputs& in) { return F::prelu(in[0], in[1]); };
  expect_layer("prelu", prelu, {{2, 3, 4}, {3}});
  expect_layer("prelu_shared", prelu, {{7}, {1}});
  nn::PReLU module;
  const Tensor y = module(Tensor::from_vector<float>({-4, 4}).astype(bfloat16));
  EXPECT_EQ(y.dtype(), bfloat16);
  EXPECT_TRUE(near(y, Values{-1, 4}));
}

TEST_P(LocalSpatialLayers, DropoutTakesWholeChannels) {
  const auto check = [](nn::Module&& dropout, const Shape& shape, DType dtype) {
    const Tensor x = Tensor::full(shape, 3, {dtype}).requires_grad_();
    const Tensor y = dropout(x);
    y.backward(x.detach());
    const Tensor channels = y.detach().reshape({1000, -1}).astype(float32);
    const Tensor kept = channels.narrow(1, 0, 1) > 0;
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_TRUE(near(channels, (kept * 4.0).broadcast_to(channels.shape())));
    EXPECT_NEAR(mean(kept).item<double>(), 0.75, 0.07);
    EXPECT_TRUE(near(x.grad(), y));
    EXPECT_TRUE(dropout.eval()(x).is(x));
  };
  check(nn::Dropout1d(0.25), {1000, 3}, float32);
  check(nn::Dropout1d(0.25), {20, 50, 3}, float16);
  check(nn::Dropout2d(0.25), {20, 50}, float32);
  check(nn::Dropout2d(0.25), {20, 50, 3}, float32);
  check(nn::Dropout2d(0.25), {500, 2, 3, 2}, bfloat16);
  check(nn::Dropout3d(0.25), {2, 500, 2, 3, 2}, float32);
  EXPECT_TRUE(near(F::dropout2d(Tensor::ones({1, 2, 1, 2}), 1), Values(4, 0)));
}

TEST_P(LocalSpatialLayers, EachSampleIsCroppedAtItsOwnPlace) {
  const Tensor image = (Tensor::arange(40) + 1).reshape({2, 4, 5});
  const Tensor padded = F::pad(image.astype(float32), {2, 2, 1, 1});
  std::set<Values> windows;
  for (Index top = 0; top < 3; ++top) {
    for (Index left = 0; left < 5; ++left)
      windows.insert(padded.narrow(1, top, 4).narrow(2, left, 5).tolist<double>());
  }
  for (const DType dtype : {uint8, bfloat16, float32}) {
    const Tensor batch =
        F::random_crop(image.astype(dtype).broadcast_to({300, 2, 4, 5}), {1, 2}).to(cpu);
    EXPECT_EQ(batch.dtype(), dtype);
    std::set<Values> seen;
    for (Index k = 0; k < 300; ++k) seen.insert(batch[k].tolist<double>());
    EXPECT_TRUE(seen == windows) << dtype;
  }
  const Tensor distinct = random_tensor({3, 2, 4, 5}, 1);
  EXPECT_TRUE(near(F::random_crop(distinct, 0), distinct));
  EXPECT_EQ(F::random_crop(distinct.narrow(0, 0, 0), 2).shape(), (Shape{0, 2, 4, 5}));
}

TEST_P(LocalSpatialLayers, EachSampleIsFlippedOrNot) {
  const Tensor x = Tensor::arange(12000).reshape({1000, 2, 2, 3});
  const Tensor y = F::random_horizontal_flip(x, 0.25);
  const Tensor flipped = all(y == x + 2 - x % 3 * 2, {1, 2, 3});
  EXPECT_TRUE(array_equal(~flipped, all(y == x, {1, 2, 3})));
  EXPECT_NEAR(mean(flipped).item<double>(), 0.25, 0.07);
  EXPECT_FALSE(array_equal(y, F::random_horizontal_flip(x, 0.25)));
}

TEST_P(LocalSpatialLayers, AugmentationRepeatsWithTheSeedAndHasGradients) {
  const auto augment = [](const Inputs& in) {
    random::seed(4);
    return F::random_horizontal_flip(F::random_crop(in[0], 1));
  };
  EXPECT_TRUE(matches_finite_differences(augment, {random_tensor({6, 1, 2, 3}, 1, float64)}));
}

TEST_P(LocalSpatialLayers, BadInputIsRefusedByTheLayersOwnName) {
  const Tensor x = Tensor::zeros({2, 4, 5});
  const auto refuses = [](const std::string& text, const std::function<void()>& work) {
    EXPECT_TRUE(throws<ValueError>(text, work));
  };
  refuses("conv1d: a kernel of (6,)", [&] { nn::Conv1d(4, 1, 6)(x); });
  refuses("conv1d: an input of shape (2, 4, 5) has 4", [&] { nn::Conv1d(2, 1, 1)(x); });
  refuses("conv3d: expected shape (N, C, D, H, W)", [&] { nn::Conv3d(4, 1, 1)(x); });
  refuses("conv_transpose1d: the weight", [&] { F::conv_transpose1d(x, x[0]); });
  refuses("conv_transpose1d: a bias", [&] { F::conv_transpose1d(x[0][Slice{2}], x, x[{0, 0}]); });
  refuses("Conv3d: stride", [] { nn::Conv3d(1, 1, 1, {.stride = {1, 0, 1}}); });
  refuses("ConvTranspose2d: output_padding",
          [] { nn::ConvTranspose2d(1, 1, 1, {.output_padding = 1}); });
  refuses("ConvTranspose1d: 3 input", [] { nn::ConvTranspose1d(3, 2, 1, {.groups = 2}); });
  refuses("max_pool1d: padding", [&] { F::max_pool1d(x, 2, {.padding = 2}); });
  refuses("avg_pool3d: a kernel", [&] { F::avg_pool3d(x[{newaxis}], 3); });
  refuses("adaptive_max_pool1d: the size", [&] { F::adaptive_max_pool1d(x, 0); });
  refuses("2 further axes", [&] { F::interpolate(x, {.size = {3}, .mode = Mode::bilinear}); });
  refuses("align_corners", [&] { F::interpolate(x, {.size = {3}, .align_corners = true}); });
  refuses("one width or 4", [] { nn::ZeroPad2d({1, 2}); });
  refuses("prelu: an input", [&] { nn::PReLU(2)(x); });
  refuses("dropout3d: expected shape", [&] { F::dropout3d(x); });
  refuses("random_crop: expected", [&] { F::random_crop(x, 1); });
  refuses("random_crop: padding", [&] { F::random_crop(x[{newaxis}], -1); });
  refuses("p must be", [&] { F::random_horizontal_flip(x[{newaxis}], 2); });
  EXPECT_TRUE(throws<TypeError>("conv1d: the input is float64",
                                [&] { nn::Conv1d(4, 1, 1)(x.astype(float64)); }));
}

}  // namespace
}  // namespace hearth::test
