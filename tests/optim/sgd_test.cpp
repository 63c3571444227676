#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/optim/lr_scheduler.hpp>
#include <hearth/optim/sgd.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalSgd);

Tensor parameter(double value, DType dtype = float32) {
  Tensor x = Tensor::full({3}, value, {.dtype = dtype}).requires_grad_();
  x.set_grad(Tensor::ones({3}));
  return x;
}

TEST_P(LocalSgd, GroupsOverrideTheDefaults) {
  const Tensor a = parameter(1);
  const Tensor b = parameter(1, bfloat16);
  optim::SGD sgd({optim::ParamGroup{{a}}, optim::ParamGroup{}}, {.lr = 0.5, .momentum = 0.5});
  sgd.step();
  sgd.add_param_group({{b}, {{"lr", 0.25}}});
  sgd.step();
  EXPECT_TRUE(near(a, Values(3, -0.25)));
  EXPECT_TRUE(near(b, Values(3, 0.75)));
  EXPECT_TRUE(near(a.grad(), Values(3, 1)));
}

TEST_P(LocalSgd, AParameterWithoutGradientIsLeftAlone) {
  const Tensor x = parameter(1);
  optim::SGD sgd({x}, {.lr = 0.5, .momentum = 0.9, .weight_decay = 1});
  sgd.zero_grad();
  sgd.step();
  EXPECT_TRUE(near(x, Values(3, 1)));
  EXPECT_FALSE(sgd.state_dict().contains("state.0.momentum_buffer"));
}

TEST_P(LocalSgd, UpdatesAParameterWithGaps) {
  const Tensor whole = Tensor::zeros({4});
  const Tensor odd = whole[Slice{.step = -2}].requires_grad_();
  odd.set_grad(Tensor::from_vector(Values{1, 2}));
  optim::SGD({odd}, {.lr = 1}).step();
  EXPECT_TRUE(near(whole, Values{0, -2, 0, -1}));
}

TEST_P(LocalSgd, SavedStateContinuesExactly) {
  const Tensor a = parameter(1);
  optim::SGD first({a}, {.lr = 0.1, .momentum = 0.9});
  optim::CosineAnnealingLR first_schedule(first, {.T_max = 4});
  first.step();
  first_schedule.step();

  const Tensor b = parameter(a[0].item<double>());
  optim::SGD second({b});
  optim::CosineAnnealingLR second_schedule(second, {.T_max = 4});
  second.load_state_dict(first.state_dict());
  second_schedule.load_state_dict(first_schedule.state_dict());
  first_schedule.step();
  second_schedule.step();
  first.step();
  second.step();
  EXPECT_TRUE(near(b, a));
  EXPECT_NEAR(second_schedule.get_last_lr()[0], 0.05, 1e-15);
  optim::SGD other({Tensor::ones({2})});
  EXPECT_TRUE(
      throws<ValueError>("has shape (3,)", [&] { other.load_state_dict(first.state_dict()); }));
  EXPECT_EQ(other.param_groups()[0].at("lr"), 1e-3);
}

TEST_P(LocalSgd, MomentumLoadedWithoutAStepCountIsKept) {
  const Tensor x = parameter(0);
  optim::SGD sgd({x}, {.lr = 1, .momentum = 0.5});
  StateDict state;
  state.set("state.0.momentum_buffer", Tensor::full({3}, 10.0));
  sgd.load_state_dict(state);
  sgd.step();
  EXPECT_TRUE(near(x, Values(3, -6)));
}

TEST_P(LocalSgd, BadOptionsAreNamed) {
  const Tensor x = parameter(1);
  EXPECT_TRUE(throws<ValueError>("lr", [&] { optim::SGD({x}, {.lr = NAN}); }));
  EXPECT_TRUE(throws<ValueError>("momentum", [&] { optim::SGD({x}, {.momentum = -1}); }));
  EXPECT_TRUE(throws<ValueError>("nesterov", [&] { optim::SGD({x}, {.nesterov = true}); }));
  EXPECT_TRUE(throws<ValueError>("twice", [&] { optim::SGD({x, x}); }));
  EXPECT_TRUE(throws<ValueError>("leaf", [&] { optim::SGD({x * 2}); }));
  EXPECT_TRUE(throws<ValueError>("no parameters", [] { optim::SGD(std::vector<Tensor>{}); }));
  optim::SGD sgd({x});
  EXPECT_TRUE(throws<ValueError>("T_max", [&] { optim::CosineAnnealingLR(sgd, {}); }));
}

}  // namespace
}  // namespace hearth::test
