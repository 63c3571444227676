// Groups, state and refusals, which all optimizers share.

#include <cmath>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "optim/reference.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(LocalOptimizer);

Tensor one_with_gradient(DType dtype = float32) {
  Tensor x = Tensor::ones({2}, {.dtype = dtype}).requires_grad_();
  x.set_grad(x);
  return x;
}

TEST_P(LocalOptimizer, MultipliersTakeEffectAndUnknownOptionsAreKept) {
  const Tensor a = one_with_gradient();
  const Tensor b = one_with_gradient();
  SGD sgd({ParamGroup{{a}, {{"lr_mult", 0.5}, {"tag", 7}}}, ParamGroup{{b}, {{"wd_mult", 0}}}},
          {.lr = 0.25, .weight_decay = 2});
  sgd.step();
  EXPECT_TRUE(near(concat({a, b}), Values{0.625, 0.625, 0.75, 0.75}));
  EXPECT_EQ(sgd.state_dict().scalar("param_groups.0.tag").to<int>(), 7);
}

TEST_P(LocalOptimizer, StateIsEmptyAtFirstAndMovesBetweenDevices) {
  const Tensor here = one_with_gradient(bfloat16);
  Adam first({here}, {.lr = 0.01, .master_weights = true});
  EXPECT_TRUE(first.state_dict().empty());
  first.step();

  const Tensor on_host = here.detach().to(cpu).clone().requires_grad_();
  on_host.set_grad(here.grad());
  Adam second({on_host}, {.master_weights = true});
  second.load_state_dict(first.state_dict());
  EXPECT_EQ(second.state_dict().tensor("state.0.exp_avg").device(), cpu);
  first.step();
  second.step();
  on_host.set_data(on_host.detach().to(device()));
  first.step();
  second.step();
  EXPECT_EQ(second.state_dict().tensor("state.0.exp_avg").device(), device());
  EXPECT_TRUE(near(second.state_dict().tensor("state.0.master_param"), Values{0.97, 0.97}, 1e-6));
  EXPECT_TRUE(near(on_host, here));
}

TEST_P(LocalOptimizer, MasterWeightsKeepSmallStepsAndFollowOutsideEdits) {
  const Tensor plain = one_with_gradient(bfloat16);
  const Tensor mastered = one_with_gradient(bfloat16);
  const Tensor copy = Tensor::zeros({2});
  SGD without({plain}, {.lr = 0x1p-11});
  SGD with({mastered}, {.lr = 0x1p-11, .master_weights = true});
  for (int step = 0; step < 64; ++step) {
    if (step == 33) mastered.detach()[0] = 0.75;
    without.step();
    with.step({.output_params = {copy}});
  }
  EXPECT_TRUE(near(plain, Values{1, 1}));
  EXPECT_TRUE(near(copy, Values{0.75 - 31 * 0x1p-11, 1 - 64 * 0x1p-11}));
  EXPECT_TRUE(near(mastered, copy.astype(bfloat16)));
}

TEST_P(LocalOptimizer, ARefusedStepChangesNothing) {
  const Tensor a = one_with_gradient();
  const Tensor b = one_with_gradient();
  Adam adam({ParamGroup{{a}}, ParamGroup{{b}}});
  EXPECT_TRUE(throws<ValueError>("grads has 1 entries for 2", [&] { adam.step({.grads = {a}}); }));
  EXPECT_TRUE(throws<ValueError>("shape (3,)", [&] {
    adam.step({.grads = {a, Tensor::ones({3})}});
  }));
  EXPECT_TRUE(throws<ValueError>("output_params holds int64", [&] {
    adam.step({.output_params = {{}, Tensor::arange(2)}});
  }));
  EXPECT_TRUE(throws<ValueError>("grad_scale", [&] { adam.step({.grad_scale = 0}); }));
  adam.param_groups()[1].at("beta2") = 1;
  EXPECT_TRUE(throws<ValueError>("Adam: beta2 must be in [0, 1), not 1", [&] { adam.step(); }));
  EXPECT_TRUE(near(concat({a, b}), Values(4, 1)));
  EXPECT_TRUE(adam.state_dict().empty());
}

TEST_P(LocalOptimizer, InvalidOptionsAreNamed) {
  const std::pair<const char*, OptimizerOptions> cases[] = {
      {"lr", LionOptions{.lr = -1}},
      {"eps", AdamOptions{.eps = -1}},
      {"beta1", AdamWOptions{.betas = {1, 0.5}}},
      {"beta2", LionOptions{.betas = {0.5, NAN}}},
      {"weight_decay", LAMBOptions{.weight_decay = INFINITY}},
      {"max_coeff", LAMBOptions{.min_coeff = 2, .max_coeff = 1}},
      {"lr_decay", AdagradOptions{.lr_decay = -1}},
      {"initial_accumulator_value", AdagradOptions{.initial_accumulator_value = -1}},
      {"state_dtype", AdamOptions{.state_dtype = int8}}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(throws<ValueError>(entry.first,
                                   [&] { make_optimizer({one_with_gradient()}, entry.second); }));
  }
  Adam adam({one_with_gradient()});
  EXPECT_TRUE(throws<ValueError>("lr_mult", [&] {
    adam.add_param_group({{}, {{"lr_mult", -1}}});
  }));
  EXPECT_EQ(adam.param_groups().size(), 1U);
}

TEST_P(LocalOptimizer, AStateOfAnotherKindIsRefused) {
  const Tensor a = one_with_gradient();
  Lion lion({a}, {.lr = 0.5});
  lion.step();
  Adam adam({a});
  EXPECT_TRUE(throws<ValueError>("\"param_groups.0.adam_w_mode\"",
                                 [&] { adam.load_state_dict(lion.state_dict()); }));
  EXPECT_TRUE(adam.state_dict().empty());

  Lion regrouped({ParamGroup{{a}}, ParamGroup{{one_with_gradient()}}});
  EXPECT_TRUE(throws<ValueError>("\"param_groups.1.",
                                 [&] { regrouped.load_state_dict(lion.state_dict()); }));
  EXPECT_EQ(regrouped.param_groups()[0].at("lr"), 1e-3);

  StateDict damaged = lion.state_dict();
  damaged.set("state.0.step", Scalar(-1));
  EXPECT_TRUE(throws<ValueError>("state.0.step", [&] { lion.load_state_dict(damaged); }));
}

TEST_P(LocalOptimizer, ANewParameterInheritsNothingFromARemovedOne) {
  SGD sgd({one_with_gradient()}, {.lr = 0.5, .momentum = 0.5});
  Tensors& parameters = sgd.param_groups()[0].params;
  for (int round = 0; round < 20; ++round) {
    sgd.step();
    EXPECT_TRUE(near(parameters[0], Values{0.5, 0.5})) << round;
    parameters.clear();
    parameters.push_back(one_with_gradient());
  }
}

/// Steps by the sum of all gradients so far.
class Integrating : public Optimizer {
 public:
  explicit Integrating(const Tensors& parameters) : Optimizer({{parameters}}, {{"lr", 0.25}}) {}

  void step() override {
    const NoGrad no_grad;
    for (const ParamGroup& group : param_groups()) {
      for (const Tensor& x : group.params) {
        Tensor& total = state_of(x).tensors["total"];
        total = total.defined() ? total + x.grad() : x.grad().clone();
        x -= group.at("lr") * total;
      }
    }
  }
};

TEST_P(LocalOptimizer, UsersCanWriteTheirOwn) {
  const Tensor x = one_with_gradient();
  Integrating first({x});
  first.step();
  Integrating second({x});
  second.load_state_dict(first.state_dict());
  second.step();
  EXPECT_TRUE(near(x, Values{0.25, 0.25}));
}

}  // namespace
}  // namespace hearth::test
