// Each update rule, element by element.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "optim/reference.hpp"
#include "support/recorded.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(LocalRules);

const OptimizerOptions every_option[] = {
    SGDOptions{.lr = 0.1},
    SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1},
    SGDOptions{.lr = 0.1,
               .momentum = 0.5,
               .weight_decay = 0.1,
               .nesterov = true,
               .wd_after_momentum = true},
    AdamOptions{.lr = 0.1, .eps = 1e-2, .weight_decay = 0.1},
    AdamOptions{.lr = 0.1,
                .betas = {0.6, 0.9},
                .weight_decay = 0.1,
                .adam_w_mode = true,
                .bias_correction = false},
    AdamWOptions{.lr = 0.1, .betas = {0.8, 0.5}, .amsgrad = true},
    AdagradOptions{
        .lr = 0.1, .lr_decay = 0.3, .weight_decay = 0.1, .initial_accumulator_value = 0.25},
    AdagradOptions{.lr = 0.1, .weight_decay = 0.1, .adagrad_w_mode = true},
    LionOptions{.lr = 0.1, .betas = {0.75, 0.5}, .weight_decay = 0.1},
    LAMBOptions{.lr = 0.1},
    LAMBOptions{.lr = 0.1, .eps = 1e-2, .adam_w_mode = false, .min_coeff = 0.6, .max_coeff = 0.7},
};

/// The largest relative error of rounding to it.
double rounding_of(DType dtype) {
  if (itemsize(dtype) == 2) return dtype == float16 ? 0x1p-11 : 0x1p-8;
  return dtype == float32 ? 0x1p-24 : 0x1p-53;
}

/// Each step starts the reference from the optimizer's own values, so that only one step's rounding
/// is allowed for: that of the arithmetic, on values of about 1, and that of the stored result.
void check_steps(const Tensors& parameters, OptimizerOptions options, bool master,
                 std::optional<DType> state_dtype) {
  std::visit([&](auto& own) { own.master_weights = master, own.state_dtype = state_dtype; },
             options);
  const auto optimizer = make_optimizer(parameters, options);
  std::vector<Reference> references;
  for (const Tensor& x : parameters) references.emplace_back(x, options);
  const double arithmetic = 16 * rounding_of(parameters[0].dtype() == float64 ? float64 : float32);
  for (unsigned step = 0; step < 3; ++step) {
    for (const Tensor& x : parameters) x.set_grad(random_tensor(x.shape(), 50 + step));
    optimizer->step();
    const StateDict state = optimizer->state_dict();
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      SCOPED_TRACE("step " + std::to_string(step) + " of parameter " + std::to_string(k));
      const auto saved = [&](const std::string& name) {
        return state.tensor("state." + std::to_string(k) + "." + name);
      };
      Reference& reference = references[k];
      reference.step(parameters[k].grad());
      const Tensor weight = master ? saved("master_param") : parameters[k].detach();
      // SGD steps by its momentum as that is stored.
      const bool rounds = reference.state.contains("momentum_buffer");
      const double momentum_error =
          rounds ? 0.3 * rounding_of(saved("momentum_buffer").dtype()) : 0;
      EXPECT_TRUE(within(weight, reference.weight, arithmetic + momentum_error,
                         rounding_of(weight.dtype())));
      EXPECT_TRUE(array_equal(weight.astype(parameters[k].dtype()), parameters[k]));
      reference.weight = weight.astype(float64).clone();
      for (auto& [name, expected] : reference.state) {
        EXPECT_EQ(saved(name).dtype(), state_dtype.value_or(weight.dtype()));
        EXPECT_TRUE(within(saved(name), expected, arithmetic, rounding_of(saved(name).dtype())))
            << name;
        expected = saved(name).astype(float64).clone();
      }
    }
  }
}

TEST_P(LocalRules, MatchTheFormulasInEveryDtype) {
  struct Storage {
    DType dtype;
    bool master;
    std::optional<DType> state;
  };
  for (const OptimizerOptions& options : every_option) {
    for (const auto& [dtype, master, state] :
         {Storage{float64, false, {}}, Storage{float32, false, {}}, Storage{float16, false, {}},
          Storage{bfloat16, false, float32}, Storage{float16, true, {}},
          Storage{bfloat16, true, bfloat16}}) {
      SCOPED_TRACE("options " + std::to_string(&options - every_option) + " in " +
                   to_string(dtype));
      check_steps({random_parameter({37003}, 1, dtype), random_parameter({}, 2, dtype),
                   Tensor::zeros({5}, {.dtype = dtype}).requires_grad_()},
                  options, master, state);
    }
  }
}

TEST_P(LocalRules, ManyTensorsOfAnyAlignmentAndLayout) {
  for (const std::size_t which : {1, 5, 9}) {
    const Tensor memory = random_tensor({30000}, 1);
    Tensors parameters;
    Index used = 0;
    for (Index i = 0; i < 40; ++i) {
      const Index size = i % 9 == 8 ? 4500 + i : i;
      parameters.push_back(memory.narrow(0, used, size).requires_grad_());
      used += size;
    }
    const Tensor rest = memory[Slice{used}].clone();
    parameters.push_back(random_tensor({6, 5}, 2).transpose(0, 1).requires_grad_());
    parameters.push_back(random_tensor({9}, 3)[Slice{.step = -2}].requires_grad_());
    check_steps(parameters, every_option[which], false, {});
    EXPECT_TRUE(array_equal(memory[Slice{used}], rest));
  }
}

Values after_steps(const OptimizerOptions& options, DType dtype, int steps) {
  const Tensor weight = wave({24}, 0, dtype).requires_grad_();
  const auto optimizer = make_optimizer({weight}, options);
  for (int step = 1; step <= steps; ++step) {
    weight.set_grad(wave({24}, step, dtype));
    optimizer->step();
  }
  return weight.tolist<double>();
}

Values recorded_weights(const std::string& name) {
  Values values = recorded(name);
  values.resize(24);
  return values;
}

TEST_P(LocalRules, MatchValuesRecordedFromPyTorch) {
  const std::pair<std::string, OptimizerOptions> cases[] = {
      {"sgd", SGDOptions{.lr = 0.05, .momentum = 0.9, .dampening = 0.1, .weight_decay = 0.1}},
      {"adam", AdamOptions{.lr = 0.05, .weight_decay = 0.1}},
      {"adamw", AdamWOptions{.lr = 0.05, .betas = {0.8, 0.5}, .amsgrad = true}},
      {"adagrad",
       AdagradOptions{
           .lr = 0.05, .lr_decay = 0.1, .weight_decay = 0.1, .initial_accumulator_value = 0.5}},
      {"lion", LionOptions{.lr = 0.05, .weight_decay = 0.1}},
      {"lamb", LAMBOptions{.lr = 0.05}}};
  for (const auto& [name, options] : cases) {
    for (const DType dtype : {float64, float32, float16, bfloat16}) {
      // In 16 bits, a last bit. The file has 12 digits.
      const double tolerance = std::max(rounding_of(dtype) * (itemsize(dtype) == 2 ? 1 : 8), 1e-11);
      const std::string key = name + "." + to_string(dtype);
      EXPECT_TRUE(near(after_steps(options, dtype, 4), recorded_weights(key), tolerance)) << key;
    }
  }
  EXPECT_TRUE(near(after_steps(SGDOptions{.lr = 0.25, .momentum = 0.125}, float16, 7),
                   recorded_weights("sgd_in_half"), 1e-11));
}

TEST_P(LocalRules, StepsCountForEachParameterAndDecayHasTwoModes) {
  const auto one = [] { return Tensor::ones({}).requires_grad_(); };
  const Tensor a = one();
  const Tensor b = one();
  Adam adam({a, b}, {.lr = 0.1});
  a.set_grad(Tensor::ones({}));
  adam.step();
  adam.step();
  b.set_grad(Tensor::ones({}));
  adam.step();
  EXPECT_TRUE(near(stack({a, b}), Values{0.7, 0.9}, 1e-6));

  const Tensors resting{one(), one(), one()};
  for (const Tensor& x : resting) x.set_grad(Tensor::zeros({}));
  Adam({resting[0]}, {.lr = 0.1, .weight_decay = 0.1}).step();
  AdamW({resting[1]}, {.lr = 0.1, .weight_decay = 0.1}).step();
  Lion({resting[2]}, {.lr = 0.1}).step();
  EXPECT_TRUE(near(stack(resting), Values{0.9, 0.99, 1}, 1e-6));
}

TEST(LocalRuleThreads, TheirNumberChangesNoBit) {
  Tensors results;
  for (const int count : {1, 3}) {
    const ScopedThreads threads(count);
    results.push_back(random_parameter({200001}, 1));
    results.back().set_grad(random_tensor({200001}, 2));
    LAMB({results.back()}).step();
  }
  EXPECT_TRUE(array_equal(results[0], results[1]));
}

}  // namespace
}  // namespace hearth::test
