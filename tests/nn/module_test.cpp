#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/module.hpp>

#include "support/gradients.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalModule);

class Pair : public nn::Module {
 public:
  Pair()
      : first(add<nn::Linear>("first", 2, 2)),
        second(add<nn::Linear>("second", 2, 2, nn::LinearOptions{.bias = false})),
        calls(register_buffer("calls", Tensor::zeros({}, {.dtype = int64}))) {
    second.weight = first.weight;
  }
  Tensors forward_many(const Tensors& in) override { return {first(in[0]) + second(in[1])}; }

  nn::Linear& first;
  nn::Linear& second;
  Tensor& calls;
};

TEST_P(LocalModule, NamesArePathsAndTiedParametersCountOnce) {
  nn::Sequential net;
  net.append<Pair>();
  std::string names;
  for (const auto& [name, value] : net.state_dict()) names += name + " ";
  EXPECT_EQ(names, "0.calls 0.first.weight 0.first.bias 0.second.weight ");
  EXPECT_EQ(net.parameters().size(), 2U);
  EXPECT_FALSE(net.eval().is_training() || net[-1].is_training());
}

TEST_P(LocalModule, AStateLoadsWholeOrNotAtAll) {
  const Pair source;
  Pair target;
  StateDict state = source.state_dict();
  state.set("second.weight", Tensor::zeros({3}));
  EXPECT_TRUE(throws<ValueError>("\"second.weight\" has shape (3,)",
                                 [&] { target.load_state_dict(state); }));
  state = source.state_dict();
  state.set("extra", Scalar(1));
  EXPECT_TRUE(throws<ValueError>("no \"extra\"", [&] { target.load_state_dict(state); }));
  EXPECT_TRUE(throws<ValueError>("no entry", [&] { target.load_state_dict({}); }));
  EXPECT_FALSE(array_equal(target.first.bias, source.first.bias));
  target.load_state_dict(state, false);
  EXPECT_TRUE(array_equal(target.first.bias, source.first.bias));
}

TEST_P(LocalModule, ParametersKeepTheirIdentityWhenMoved) {
  Pair pair;
  const Tensor weight = pair.first.weight;
  sum(pair(Tensor::ones({2}), Tensor::ones({2}))).backward();
  pair.to(cpu).to(float64);
  EXPECT_TRUE(weight.is(pair.second.weight));
  EXPECT_EQ(weight.grad().device(), cpu);
  EXPECT_EQ(weight.grad().dtype(), float64);
  EXPECT_TRUE(near(weight.grad(), Values(4, 2)));
  EXPECT_EQ(pair.calls.dtype(), int64);
}

TEST_P(LocalModule, HooksChangeInputsAndOutputsWhileTheyLive) {
  nn::ReLU layer;
  const Tensor x = Tensor::full({}, -2.0);
  {
    const auto before =
        layer.register_forward_pre_hook([](nn::Module&, Inputs& in) { in[0] = -in[0]; });
    const auto after = layer.register_forward_hook(
        [](nn::Module&, const Inputs&, Inputs& out) { out[0] = out[0] + 1; });
    EXPECT_EQ(layer(x).item<int>(), 3);
  }
  EXPECT_EQ(layer(x).item<int>(), 0);
  EXPECT_TRUE(throws<TypeError>("takes 1 input, not 2", [&] { layer(x, x); }));
}

}  // namespace
}  // namespace hearth::test
