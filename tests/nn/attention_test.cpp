#include <cmath>
#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/attention.hpp>
#include <hearth/nn/sharding.hpp>

#include "../../examples/gpt/model.hpp"
#include "../../examples/gpt/weights.hpp"
#include "nn/engine/twins.hpp"
#include "support/recorded_layers.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LocalAttention);
HEARTH_DEVICE_SUITE(AttentionAcrossRanks);

Tensor future_keys() { return Tensor::arange(4) > Tensor::arange(4).reshape({4, 1}); }
Tensor padded_keys() {
  return Tensor::arange(4) >= Tensor::from_vector<Index>({4, 2}, Shape{2, 1});
}

/// Compares the result, and the gradients of the inputs and of the parameters by their names.
void expect_module(const std::string& name, nn::Module& module, const Function& call,
                   const std::vector<Shape>& shapes, std::size_t batched = 0) {
  const auto with_waves = [&](const Inputs& in) {
    module.zero_grad();
    double phase = 0;
    for (const Tensor& x : module.parameters()) {
      x.set_data((round(wave(x.shape(), phase++, float64) * 32) / 64).astype(in[0].dtype()));
    }
    return call(in);
  };
  expect_layer(name, with_waves, shapes, batched);
  expect_recorded(name, with_waves, shapes);
  for (const auto& [key, x] : module.named_parameters()) {
    expect_recorded(std::string(name).append(".") + key, x.grad());
  }
}

TEST_P(LocalAttention, TheFunctionsMatchPyTorch) {
  const auto with = [](const nn::AttentionOptions& options) {
    return [options](const Inputs& in) {
      return F::scaled_dot_product_attention(in[0], in[1], in[2], options);
    };
  };
  std::vector<Shape> shapes{{2, 3, 4, 8}, {2, 3, 5, 8}, {2, 3, 5, 6}};
  const Tensor allowed = labels({4, 5}, 3) > 0;
  allowed[2] = false;
  expect_layer("attention", with({}), shapes, 3);
  expect_layer("attention_causal", with({.is_causal = true, .scale = 0.7}), shapes, 3);
  expect_layer("attention_allowed", with({allowed}), shapes, 3);
  shapes.push_back({3, 1, 5});
  expect_layer(
      "attention_added", [&](const Inputs& in) { return with({in[3]})(in); }, shapes, 3);
  expect_layer("attention_broadcast", with({}), {{2, 3, 4, 8}, {2, 1, 5, 8}, {5, 6}}, 2);
  expect_layer("self_attention",
               [](const Inputs& in) { return F::self_attention(in[0], 2, {.is_causal = true}); },
               {{2, 5, 48}});
}

TEST_P(LocalAttention, MultiheadAttentionMatchesPyTorch) {
  nn::MultiheadAttention self(6, 2, {.batch_first = true, .is_causal = true});
  expect_module(
      "mha_self", self, [&](const Inputs& in) { return self(in[0]); }, {{2, 4, 6}}, 1);

  nn::MultiheadAttention cross(6, 3);
  const auto masked = [&](const Inputs& in) {
    return cross(in[0], in[1], in[2], wave({2, 4}, 5, float64), in[3]);
  };
  expect_module("mha_cross", cross, masked, {{3, 2, 6}, {4, 2, 6}, {4, 2, 6}, {6, 3, 4}});

  nn::MultiheadAttention narrow(6, 2, {.bias = false, .kdim = 3, .vdim = 5, .need_weights = true});
  const auto unbatched = [&](const Inputs& in) {
    return concat(narrow.call({in[0], in[1], in[2], padded_keys()[1]}), 1);
  };
  expect_module("mha_unbatched", narrow, unbatched, {{3, 6}, {4, 3}, {4, 5}});

  nn::MultiheadAttention each(6, 2, {.need_weights = true, .average_attn_weights = false});
  const auto both_outputs = [&](const Inputs& in) {
    const Inputs outputs = each.call(in);
    return concat({outputs[0].flatten(), outputs[1].flatten()});
  };
  expect_module("mha_each_head", each, both_outputs, {{4, 3, 6}});
}

TEST_P(LocalAttention, EncodersMatchPyTorch) {
  nn::TransformerEncoderLayer layer(6, 2, {.dim_feedforward = 10, .dropout = 0});
  expect_module("encoder_layer", layer,
                [&](const Inputs& in) { return layer(in[0], future_keys(), padded_keys()); },
                {{4, 2, 6}});
  nn::TransformerEncoder encoder({6, 2, {10, 0, "gelu", 0.01, true, true, false}}, 2,
                                 std::make_shared<nn::LayerNorm>(6));
  expect_module(
      "encoder", encoder, [&](const Inputs& in) { return encoder(in[0], future_keys()); },
      {{2, 4, 6}}, 1);
}

TEST_P(LocalAttention, CopiesOfALayerUseUpNoRandomNumbers) {
  const nn::TransformerEncoderLayer layer(6, 2, {.dim_feedforward = 10});
  const auto before = random::get_state().shared_position;
  const nn::TransformerEncoder encoder(layer, 2);
  EXPECT_EQ(random::get_state().shared_position, before);
}

TEST_P(LocalAttention, TheExampleGptMatchesHuggingFace) {
  namespace gpt = example::gpt;
  for (const DType dtype : {float32, float64}) {
    gpt::Model model({.vocab_size = 11, .n_positions = 6, .n_embd = 8, .n_layer = 2, .n_head = 2});
    const StateDict own = gpt::to_hugging_face(model.to(dtype).state_dict());
    StateDict stored;
    double phase = 0;
    for (const auto& [name, value] : own) {
      stored.set("transformer." + name, wave(own.tensor(name).shape(), phase++, dtype) / 2);
    }
    stored.set("transformer.h.0.attn.bias", Tensor::ones({1, 1, 6, 6}));
    model.load_state_dict(gpt::from_hugging_face(stored));

    const Tensor logits = model(labels({2, 5}, 11));
    logits.backward(wave(logits.shape(), 9, dtype));
    expect_recorded("gpt", logits);
    StateDict gradients;
    for (const auto& [name, x] : model.named_parameters()) gradients.set(name, x.grad());
    gradients = gpt::to_hugging_face(gradients);
    EXPECT_EQ(gradients.size(), 28);
    for (const auto& [name, value] : gradients)
      expect_recorded("gpt." + name, gradients.tensor(name));
  }
}

TEST_P(LocalAttention, AMaskAndCausalityBothApply) {
  const Tensor x = random_tensor({2, 4, 12}, 1);
  const Tensor allowed = labels({4, 4}, 3) > 0;
  const Tensor y = F::self_attention(x, 2, {.attn_mask = allowed, .is_causal = true});
  EXPECT_TRUE(near(y, F::self_attention(x, 2, {allowed & ~future_keys()}), 1e-6));
  EXPECT_TRUE(near(y[{Slice{}, 0}], Values(8, 0)));
}

TEST_P(LocalAttention, DropoutFallsOnTheWeightsAndOnlyInTraining) {
  // Equal scores, and values that pick out each weight.
  const Tensor zeros = Tensor::zeros({1, 1, 64, 64});
  const Tensor picks =
      (Tensor::arange(64) == Tensor::arange(64).reshape({1, 1, 64, 1})).astype(float32);
  const Tensor weights =
      F::scaled_dot_product_attention(zeros, zeros, picks, {.dropout_p = 0.25}) * 48;
  EXPECT_TRUE(near(weights, (weights > 0).astype(float32), 1e-6));
  EXPECT_NEAR(mean(weights).item<double>(), 0.75, 0.04);

  nn::TransformerEncoderLayer layer(8, 2, {.dim_feedforward = 8, .dropout = 0.5});
  const Tensor x = random_tensor({5, 2, 8}, 1);
  EXPECT_FALSE(array_equal(layer.self_attn(x), layer.self_attn(x)));
  layer.eval();
  EXPECT_TRUE(array_equal(layer(x), layer(x)));
}

TEST_P(LocalAttention, ScoresMayExceedTheRangeOfFloat16) {
  const Tensor x = Tensor::full({1, 1, 3, 8}, 200.0);
  const auto scope = autocast(float16);
  const Tensor y = F::scaled_dot_product_attention(x, x, x);
  EXPECT_EQ(y.dtype(), float16);
  EXPECT_TRUE(near(y, Values(24, 200), 0x1p-10));
}

TEST_P(LocalAttention, ParametersStartAsInPyTorch) {
  const nn::TransformerEncoderLayer layer(32, 4);
  const double bound = std::sqrt(6.0 / (32 + 96));
  EXPECT_NEAR(max(abs(layer.self_attn.in_proj_weight)).item<double>(), 0.99 * bound, 0.01 * bound);
  EXPECT_TRUE(near(layer.self_attn.in_proj_bias, Values(96, 0)));
  EXPECT_TRUE(near(layer.self_attn.out_proj.bias, Values(32, 0)));
  const StateDict copies = nn::TransformerEncoder(layer, 2).state_dict();
  EXPECT_EQ(copies.size(), 24);
  for (const auto& [name, x] : layer.named_parameters()) {
    EXPECT_TRUE(near(copies.tensor("layers.1." + name), x));
    EXPECT_NE(copies.tensor("layers.1." + name).raw_data(), x.raw_data());
  }
}

TEST_P(LocalAttention, BadInputIsRefused) {
  const Tensor x = Tensor::zeros({2, 4, 6});
  const auto attend = [&](const Tensor& key, const Tensor& mask) {
    F::scaled_dot_product_attention(x, key, x, {mask});
  };
  EXPECT_TRUE(throws<ValueError>("(2, 3, 6)", [&] { attend(x.narrow(1, 0, 3), {}); }));
  EXPECT_TRUE(throws<TypeError>("one dtype", [&] { attend(x.astype(float64), {}); }));
  EXPECT_TRUE(throws<ValueError>("does not broadcast", [&] { attend(x, x); }));
  EXPECT_TRUE(throws<TypeError>("mask is int64", [&] { attend(x, Tensor::arange(4)); }));
  EXPECT_TRUE(throws<ValueError>("4 head", [&] { F::self_attention(x, 4); }));
  EXPECT_TRUE(throws<ValueError>("4 head", [] { nn::MultiheadAttention(6, 4); }));
  EXPECT_TRUE(throws<ValueError>(
      "swish", [] { nn::TransformerEncoderLayer(6, 2, {.activation = "swish"}); }));
  nn::MultiheadAttention module(6, 2);
  EXPECT_TRUE(throws<TypeError>("not 2", [&] { module(x, x); }));
  EXPECT_TRUE(throws<ValueError>("(tokens, batch, width)", [&] { module(x, x[0], x[0]); }));
  EXPECT_TRUE(throws<ValueError>("shape (4, 2)", [&] { module(x, x, x, padded_keys()); }));
  EXPECT_TRUE(throws<ValueError>("attn_mask", [&] { module(x, x, x, Tensor(), future_keys()); }));
}

TEST_P(AttentionAcrossRanks, AnEncoderThatIsShardedFromTheStartTrainsAsOnOneRank) {
  const auto make = [] {
    random::seed(3);
    const nn::TransformerEncoderLayer layer(
        4, 2, {.dim_feedforward = 8, .dropout = 0, .batch_first = true, .is_causal = true});
    return std::make_unique<nn::TransformerEncoder>(layer, 2);
  };
  const auto serial = make();
  std::optional<nn::ShardedInit> sharded(std::in_place);
  const auto net = make();
  sharded.reset();
  nn::Engine engine = nn::initialize(*net, sgd_config(3, 0.5));
  optim::SGD sgd(serial->parameters(), {.lr = 0.5});

  // Rank r has 2r samples, and the last one more.
  const Tensor x = random_tensor({ranks() * (ranks() - 1) + 1, 3, 4}, 1);
  const Tensor own =
      x.narrow(0, rank() * (rank() - 1), 2 * rank() + (rank() == ranks() - 1 ? 1 : 0));
  for (int step = 0; step < 2; ++step) {
    F::mse_loss(engine(own), own).backward();
    engine.step();
    sgd.zero_grad();
    F::mse_loss((*serial)(x), x).backward();
    sgd.step();
  }
  EXPECT_TRUE(has_weights_of(engine, *serial, 1e-5));
}

}  // namespace
}  // namespace hearth::test
