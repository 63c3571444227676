// The fused kernels against the same layers in float64 on the CPU, which are composed from other
// kernels and checked against PyTorch.

#include <hearth/hearth.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;
using Tensors = std::vector<Tensor>;
using Layer = std::function<Tensor(const Tensors&)>;

HEARTH_DEVICE_SUITE(LocalFusedLayers);

constexpr DType narrow_floats[] = {float32, bfloat16, float16};

/// As a share of the largest value: two roundings to 16 bits, or a long sum in float32.
double tolerance_of(DType dtype) { return dtype == float32 ? 2e-5 : 2 * finfo(dtype).eps; }

Tensor exact(const Tensor& x) { return x.detach().to(cpu).astype(float64); }

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, DType dtype) {
  const double largest = std::max(max(abs(exact(expected))).item<double>(), 1e-30);
  if (actual.shape() != expected.shape()) return testing::AssertionFailure() << "the shapes differ";
  const double error = max(abs(exact(actual) - exact(expected))).item<double>() / largest;
  if (error <= tolerance_of(dtype)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << error << " of the largest value";
}

/// Compares the result and every gradient.
void expect_as_in_float64(const Layer& layer, const Tensors& inputs, DType dtype) {
  SCOPED_TRACE(to_string(dtype) + to_string(inputs[0].shape()));
  Tensors wide;
  for (const Tensor& x : inputs) {
    wide.push_back(exact(x).requires_grad_());
    x.requires_grad_();
  }
  const Tensor y = layer(inputs);
  const Tensor expected = layer(wide);
  EXPECT_TRUE(agree(y, expected, dtype));
  const Tensor dy = random_tensor(y.shape(), 99).astype(y.dtype());
  y.backward(dy);
  expected.backward(exact(dy));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_EQ(inputs[i].grad().dtype(), inputs[i].dtype());
    EXPECT_TRUE(agree(inputs[i].grad(), wide[i].grad(), dtype)) << "the gradient of input " << i;
  }
}

Tensor values(const Shape& shape, unsigned seed, DType dtype = float32) {
  return random_tensor(shape, seed).astype(dtype);
}

Tensor channels_last(const Shape& s, unsigned seed, DType dtype) {
  return values({s[0], s[2], s[3], s[1]}, seed, dtype).permute({0, 3, 1, 2});
}

TEST_P(LocalFusedLayers, BatchNormWithReluAndResidual) {
  // One launch, several tiles of which one is partly idle, and many blocks to a tile.
  const Shape shapes[] = {{3, 8, 2, 5}, {5, 72, 23, 19}, {9, 16, 61, 37}};
  for (int form = 0; form < 12; ++form) {
    const Shape& shape = shapes[form % 3];
    const bool rectifies = form % 2 == 0;
    const bool adds = form % 4 < 2;
    const DType dtype = device().is_gpu() ? narrow_floats[form / 4] : float32;
    std::vector<std::shared_ptr<nn::BatchNorm2d>> norms;
    const auto layer = [&](const Tensors& in) {
      auto& norm = *norms.emplace_back(
          std::make_shared<nn::BatchNorm2d>(shape[1], nn::BatchNormOptions{.relu = rectifies}));
      norm.to(in[1].device()).to(in[1].dtype());
      norm.weight = in[1];
      norm.bias = in[2];
      return adds ? norm(in[0], in[3]) : norm(in[0]);
    };
    Tensors inputs{channels_last(shape, 1, dtype) + 3, values({shape[1]}, 2),
                   values({shape[1]}, 3)};
    if (adds) inputs.push_back(channels_last(shape, 4, dtype));
    expect_as_in_float64(layer, inputs, dtype);
    EXPECT_TRUE(agree(norms[0]->running_mean, norms[1]->running_mean, float32));
    EXPECT_TRUE(agree(norms[0]->running_var, norms[1]->running_var, float32));
    EXPECT_EQ(norms[0]->num_batches_tracked.item<Index>(), 1);
  }
}

TEST_P(LocalFusedLayers, ReluAndResidualMeanWhatTheySay) {
  nn::BatchNorm2d fused(8, {.relu = true});
  nn::BatchNorm2d plain(8);
  const Tensor x = channels_last({4, 8, 3, 3}, 1, float32);
  const Tensor residual = values(x.shape(), 2);
  EXPECT_TRUE(near(fused(x, residual), relu(plain(x.contiguous()) + residual), 1e-5));
  fused.eval();
  plain.eval();
  EXPECT_TRUE(near(fused(x, residual), relu(plain(x) + residual), 1e-5));
  EXPECT_TRUE(throws<ValueError>("the residual must be", [&] { fused(x, residual[0]); }));
}

TEST_P(LocalFusedLayers, BatchNormKeepsASmallSpreadAroundALargeMean) {
  const Tensor x = values({5000, 8}, 1) + 1000;
  const auto normalized = [](const Tensor& in) { return F::batch_norm(in, {}, {}, {}, {}, true); };
  EXPECT_TRUE(near(normalized(x), normalized(exact(x)), 2e-4));
}

TEST_P(LocalFusedLayers, BatchNormKeepsTheVarianceBesideAnOutlier) {
  for (const Index row : {0, 200'000 * 17 / 101}) {
    const Tensor x = values({200'000, 8}, 1);
    x[row].fill_(1000);
    const Tensor variance = Tensor::zeros({8});
    F::batch_norm(x, Tensor::zeros({8}), variance, {}, {}, true);
    EXPECT_TRUE(agree(variance * 10, var(exact(x), 0, {.correction = 1}), float32));
  }
}

TEST_P(LocalFusedLayers, RowNorms) {
  const Shape shapes[] = {{70, 4}, {3, 7, 100}, {37, 768}, {3, 5000}, {9000, 20}};
  for (int form = 0; form < 5; ++form) {
    const Shape& shape = shapes[form];
    const DType dtype = narrow_floats[form % 3];
    const Shape row{shape.back()};
    expect_as_in_float64([&](const Tensors& in) { return F::layer_norm(in[0], row, in[1], in[2]); },
                         {values(shape, 1, dtype) + 2, values(row, 2), values(row, 3)}, dtype);
    expect_as_in_float64([&](const Tensors& in) { return F::rms_norm(in[0], row, in[1], 1e-6); },
                         {values(shape, 1, dtype), values(row, 2, dtype)}, dtype);
  }
}

TEST_P(LocalFusedLayers, ANormBesideAShortcutPassesOnBothGradients) {
  const auto block = [](const Tensors& in) {
    const Tensor x = in[0] * 2;
    return x + F::layer_norm(x, {100}, in[1]) + F::rms_norm(x, {100}, in[1], 1e-6);
  };
  expect_as_in_float64(block, {values({37, 100}, 1), values({100}, 2)}, float32);
}

TEST_P(LocalFusedLayers, ANormCanGiveTheDtypeOfAutocast) {
  const auto precision = autocast(bfloat16);
  for (const Index width : {7, 100}) {
    const Tensor x = values({5, width}, 1);
    EXPECT_EQ(nn::LayerNorm(width)(x).dtype(), float32);
    EXPECT_EQ(nn::LayerNorm(width, {.autocast_result = true})(x).dtype(), bfloat16);
    EXPECT_EQ(nn::RMSNorm(width, {.autocast_result = true})(x).dtype(), bfloat16);
    const auto layer = [&](const Tensors& in) {
      return F::layer_norm(in[0], {width}, in[1], {}, 1e-5, true);
    };
    expect_as_in_float64(layer, {x, values({width}, 2)}, bfloat16);
  }
}

TEST_P(LocalFusedLayers, ALinearLayerRecomputesALargeActivation) {
  const Tensor x = random::normal_(Tensor::empty({2, 1024, 2048})).requires_grad_();
  const Tensor weight = values({3, 2048}, 1).requires_grad_();
  const auto held_and_gradient = [&](const auto& between) {
    const std::size_t before = memory_stats().allocated;
    const Tensor y = F::linear(between(F::gelu(x))[1], weight);
    const std::size_t held = memory_stats().allocated - before;
    sum(y).backward();
    const Tensor gradient = weight.grad().clone();
    weight.grad().zero_();
    return std::pair(held, gradient);
  };
  const auto [spared, gradient] = held_and_gradient([](const Tensor& y) { return y; });
  const auto [copied, expected] = held_and_gradient([](const Tensor& y) { return y.clone(); });
  EXPECT_LT(spared, x.size());
  EXPECT_GE(copied, 4 * x.size());
  EXPECT_TRUE(near(gradient, expected));

  const auto doubled = [](const Tensor& y) {
    y.detach() *= 2;
    return y;
  };
  EXPECT_TRUE(near(held_and_gradient(doubled).second, 2 * expected));
}

TEST_P(LocalFusedLayers, TheLossSparesLogitsThatAreStillWanted) {
  const Tensor x = values({5, 2000}, 1).requires_grad_();
  const Tensor labels = Tensor::arange(5);
  const Tensor logits = x * 2;
  F::cross_entropy(logits, labels).backward();
  EXPECT_TRUE(near(logits, x * 2));
  const Tensor once = x.grad().clone();
  const Tensor loss = F::cross_entropy(x * 2, labels);
  loss.backward({}, true);
  loss.backward();
  EXPECT_TRUE(agree(x.grad(), 3 * once, float32));
}

TEST_P(LocalFusedLayers, CrossEntropyOfAVocabulary) {
  const Tensor labels = Tensor::from_vector(std::vector<Index>{0, 9000, -100, 17, 4444});
  int form = 0;
  for (const nn::Reduction reduction :
       {nn::Reduction::none, nn::Reduction::mean, nn::Reduction::sum}) {
    const DType dtype = narrow_floats[form++];
    const auto loss = [&](const Tensor& logits) {
      return F::cross_entropy(logits, labels.to(logits.device()), {.reduction = reduction});
    };
    expect_as_in_float64([&](const Tensors& in) { return loss(in[0]); },
                         {values({5, 9001}, 1, dtype) * 8}, dtype);
    // A linear layer gives such rows gaps.
    expect_as_in_float64(
        [&](const Tensors& in) { return loss(F::linear(in[0], in[1], in[2])); },
        {values({5, 16}, 1, dtype) / 4, values({9001, 16}, 2, dtype), values({9001}, 3, dtype)},
        dtype);
  }
  EXPECT_TRUE(throws<IndexError>("label 9000 is out of range", [&] {
    F::cross_entropy(values({5, 5000}, 1), labels).item();
  }));
}

TEST_P(LocalFusedLayers, ProductsOfAlignedRowsWithOddLengths) {
  const auto cut = [](const Tensor& x, Index rows, Index columns) {
    return x.narrow(0, 0, rows).narrow(1, 0, columns);
  };
  const auto check = [&](bool flips, Index rows, Index outputs, Index inputs) {
    const auto product = [&](const Tensors& in) {
      return F::linear(cut(flips ? in[0].transpose(0, 1) : in[0], rows, inputs),
                       cut(flips ? in[1].transpose(0, 1) : in[1], outputs, inputs), in[2]);
    };
    expect_as_in_float64(product,
                         {values({1032, 1032}, 1, bfloat16), values({1032, 1032}, 2, bfloat16),
                          values({outputs}, 3, bfloat16) * 10},
                         bfloat16);
  };
  for (const bool flips : {false, true}) {
    check(flips, 1027, 1029, 1031);
    check(flips, 1025, 1025, 1025);  // What is left over is a single strided row or column.
  }
}

TEST_P(LocalFusedLayers, EmbeddingAddsUpRepeatedRows) {
  std::vector<Index> list(600);
  for (Index i = 0; i < 600; ++i) list[i] = i % 3 == 0 ? 5 : i * i % 37;
  const Tensor indices = Tensor::from_vector(list).reshape({20, 30});
  for (const DType dtype : narrow_floats) {
    const auto layer = [&](const Tensors& in) {
      return F::embedding(indices.to(in[0].device()), in[0], {.padding_idx = 1});
    };
    expect_as_in_float64(layer, {values({40, dtype == float16 ? 7 : 24}, 1, dtype)}, dtype);
  }
}

TEST_P(LocalFusedLayers, ConvolutionsIn16Bits) {
  for (const DType dtype : {bfloat16, float16}) {
    const nn::Conv2dOptions options{
        .stride = {2, 1}, .padding = 1, .groups = dtype == float16 ? 3 : 1};
    const Index channels = dtype == float16 ? 24 : 3;
    const auto layer = [&](const Tensors& in) { return F::conv2d(in[0], in[1], in[2], options); };
    const Shape filters{48, channels / options.groups, 3, 2};
    expect_as_in_float64(
        layer,
        {values({4, channels, 9, 7}, 1, dtype), values(filters, 2, dtype), values({48}, 3, dtype)},
        dtype);
    const auto precision = autocast(dtype);
    const Tensors wide{values({4, channels, 9, 7}, 1), values(filters, 2), values({48}, 3)};
    EXPECT_EQ(layer(wide).dtype(), dtype);
    expect_as_in_float64(layer, wide, dtype);
  }
}

TEST_P(LocalFusedLayers, MaxPoolingIn16Bits) {
  const auto layer = [](const Tensors& in) {
    return F::max_pool2d(in[0], 3, {.stride = 2, .padding = 1});
  };
  expect_as_in_float64(layer, {channels_last({2, 16, 9, 7}, 1, bfloat16)}, bfloat16);
  expect_as_in_float64(layer, {channels_last({2, 6, 9, 7}, 1, float16)}, float16);
  expect_as_in_float64(layer, {values({2, 3, 9, 7}, 1, float16)}, float16);
}

TEST_P(LocalFusedLayers, Attention) {
  expect_as_in_float64(
      [](const Tensors& in) { return F::self_attention(in[0], 2, {.is_causal = true}); },
      {values({2, 150, 3 * 2 * 64}, 1, bfloat16) * 2}, bfloat16);
  expect_as_in_float64(
      [](const Tensors& in) {
        return F::scaled_dot_product_attention(in[0], in[1], in[2], {.scale = 0.5});
      },
      {values({2, 3, 21, 24}, 1, float16), values({2, 70, 3, 24}, 2, float16).transpose(1, 2),
       values({2, 3, 70, 24}, 3, float16)},
      float16);
}

TEST_P(LocalFusedLayers, AttentionOfOneQueryOrOneKey) {
  const auto layer = [](const Tensors& in) {
    return F::scaled_dot_product_attention(in[0], in[1], in[2]);
  };
  for (const auto& [queries, keys] : {std::pair<Index, Index>(1, 70), {1, 2}, {5, 1}, {1, 1}}) {
    for (const Index heads : {1, 3}) {
      expect_as_in_float64(
          layer,
          {values({2, heads, queries, 64}, 1, bfloat16), values({2, heads, keys, 64}, 2, bfloat16),
           values({2, keys, heads, 64}, 3, bfloat16).transpose(1, 2)},
          bfloat16);
    }
  }
}

TEST_P(LocalFusedLayers, AttentionOnAGpuNeverHoldsItsScores) {
  if (!device().is_gpu()) GTEST_SKIP() << "the CPU composes attention";
  constexpr Index tokens = 4096;
  const Tensor qkv = values({1, tokens, 3 * 64}, 1, bfloat16).requires_grad_();
  reset_peak_memory();
  sum(F::self_attention(qkv, 1, {.is_causal = true})).backward();
  EXPECT_LT(memory_stats().peak - memory_stats().allocated, tokens * tokens);
}

TEST_P(LocalFusedLayers, TheDeterministicModeRepeatsItsBits) {
  const auto gradients = [] {
    const Tensor x = values({2, 8, 24, 16}, 1, bfloat16).requires_grad_();
    const Tensor weight = values({3 * 64, 8, 3, 3}, 2, bfloat16).requires_grad_();
    const Tensor qkv = F::conv2d(x, weight, {}, {.padding = 1}).flatten(2).transpose(1, 2) / 4;
    sum(square(F::self_attention(qkv, 1, {.is_causal = true}))).backward();
    return concat({x.grad().flatten(), weight.grad().flatten()});
  };
  set_deterministic(true);
  const Tensor first = gradients();
  EXPECT_TRUE(near(gradients(), first));
  set_deterministic(false);
  EXPECT_TRUE(agree(gradients(), first, bfloat16));
}

}  // namespace
}  // namespace hearth::test
