// Every stage against one process, and against values worked out by hand.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/data_parallel.hpp>

#include "nn/engine/twins.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(EngineTraining);

constexpr int stages[] = {0, 1, 2, 3};

/// The gradient of its mean output is the mean of its input's rows.
class Dot : public nn::Module {
 public:
  explicit Dot(Index size, double value = 0)
      : weight(register_parameter("weight", Tensor::full({size}, value))) {}
  Tensor forward(const Tensor& x) override {
    return sum(x * weight) / std::max<Index>(x.shape(0), 1);
  }

  Tensor& weight;
};

nn::EngineConfig descent(int stage, Index accumulation_steps = 1) {
  nn::EngineConfig config = sgd_config(stage, 1, accumulation_steps);
  config.zero_optimization.stage3_param_persistence_threshold = 0;
  return config;
}

Tensor rows(const std::vector<float>& values, Index width = 1, DType dtype = float32) {
  return Tensor::from_vector(values, Shape{std::ssize(values) / width, width}).astype(dtype);
}

TEST_P(EngineTraining, EveryStageGivesTheWeightsOfOneProcess) {
  for (const int stage : stages) {
    Twins twins(small_config(stage, 2));
    const Tensor untouched = twins.serial.unused.weight.detach().clone();
    twins.train(20);
    EXPECT_TRUE(twins.agree()) << "stage " << stage;
    EXPECT_NEAR(twins.engine.global_grad_norm().value_or(0), twins.serial_norm, 1e-5);
    EXPECT_TRUE(near(twins.engine.full_param(twins.net.unused.weight), untouched));
    EXPECT_FALSE(twins.engine.full_optimizer_state(twins.net.unused.weight, "exp_avg").defined());
    EXPECT_TRUE(near(twins.engine.full_optimizer_state(twins.net.tied_b.weight, "exp_avg"),
                     twins.serial_optimizer->state_dict().tensor("state.4.exp_avg"), 1e-5));
  }
}

TEST_P(EngineTraining, NoWayOfReducingChangesTheResult) {
  const std::vector<std::function<void(nn::ZeroConfig&)>> changes = {
      [](auto& zero) { zero.reduce_scatter = false; },
      [](auto& zero) { zero.overlap_comm = false; },
      [](auto& zero) { zero.contiguous_gradients = false; },
      [](auto& zero) { zero.reduce_bucket_size = zero.allgather_bucket_size = 2'000'000'000; },
      [](auto& zero) {
        zero.offload_optimizer.enabled = zero.stage > 0;
        zero.offload_param.enabled = zero.stage == 3;
      },
      [](auto& zero) {
        zero.offload_param = {zero.stage == 3, false};
        zero.stage3_max_live_parameters = zero.reduce_bucket_size = 0;
      }};
  for (const int stage : stages) {
    for (std::size_t number = 0; number < changes.size(); ++number) {
      nn::EngineConfig config = small_config(stage, 2);
      changes[number](config.zero_optimization);
      Twins twins(config);
      twins.train(2);
      EXPECT_TRUE(twins.agree()) << "stage " << stage << ", change " << number;
    }
  }
}

TEST_P(EngineTraining, LambTakesNormsOfWholeTensors) {
  for (const int stage : stages) {
    nn::EngineConfig config = small_config(stage);
    config.optimizer = optim::LAMBOptions{.lr = 0.02, .eps = 1e-4};
    Twins twins(config);
    twins.train(3);
    EXPECT_TRUE(twins.agree()) << "stage " << stage;
  }
}

TEST_P(EngineTraining, LongBucketsInSharedMemoryTrainAlike) {
  const auto make = [] {
    return std::make_unique<nn::Sequential>(std::initializer_list<std::shared_ptr<nn::Module>>{
        std::make_shared<nn::Linear>(9, 301), std::make_shared<nn::Linear>(301, 299),
        std::make_shared<nn::Linear>(299, 280), std::make_shared<nn::Linear>(280, 290)});
  };
  for (const int stage : stages) {
    const auto net = make();
    const auto serial = make();
    serial->load_state_dict(net->state_dict());
    nn::EngineConfig config = descent(stage, 2);
    config.zero_optimization.reduce_bucket_size = 100'000;
    config.zero_optimization.stage3_param_persistence_threshold = 1000;
    nn::Engine engine = nn::initialize(*net, config);
    optim::SGD sgd(serial->parameters(), {.lr = 1});
    for (unsigned step = 0; step < 2; ++step) {
      const Tensor x = random_tensor({2, ranks(), 9}, step);
      for (const Index micro : {0, 1}) {
        mean(square(engine(x[micro].narrow(0, rank(), 1)))).backward();
        engine.step();
      }
      sgd.zero_grad();
      mean(square((*serial)(x))).backward();
      sgd.step();
    }
    EXPECT_TRUE(has_weights_of(engine, *serial, 1e-6)) << "stage " << stage;
  }
}

TEST_P(EngineTraining, RanksAndMicroBatchesCountByTheirSamples) {
  const bool is_first = rank() == 0;
  const bool is_last = rank() == ranks() - 1;
  for (const int stage : stages) {
    Dot dot(1);
    nn::Engine engine = nn::initialize(dot, descent(stage, 4));
    for (const float gradient : {1, 2, 3, 6}) {
      engine(rows({gradient})).backward();
      engine.step();
    }
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-3}, 1e-6));

    engine(is_first ? rows({1, 1, 1}) : rows({})).backward();
    engine.step();
    engine(rows({})).backward();
    engine.step();
    // A stand-in for a batch of which one label counts.
    engine.set_batch_weight(is_last ? 1 : 0);
    engine(rows({5, is_last ? 5 : NAN})).backward();
    EXPECT_TRUE(near(engine.full_grad(dot.weight), Values{2}, 1e-6)) << "stage " << stage;
    EXPECT_TRUE(engine.step({.ends_accumulation = true}));
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-5}, 1e-6)) << "stage " << stage;
    EXPECT_FALSE(engine.full_grad(dot.weight).defined());
  }
}

TEST_P(EngineTraining, AskingOrClearingBeforeABackwardPassLeavesItsWeight) {
  for (const int stage : stages) {
    Dot dot(1);
    nn::Engine engine = nn::initialize(dot, descent(stage, 2));
    engine.set_batch_weight(rank() == 0 ? 3 : 0);
    Tensor loss = engine(rows({rank() == 0 ? 1.F : 100.F}));
    engine.zero_grad();
    loss.backward();
    engine.step();

    engine.set_batch_weight(1.0 / ranks());
    loss = engine(rows({5, 5}));
    EXPECT_TRUE(near(engine.full_grad(dot.weight), Values{1}, 1e-6)) << "stage " << stage;
    loss.backward();
    engine.step();
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-2}, 1e-6)) << "stage " << stage;
  }
}

TEST_P(EngineTraining, PassesOfOneMicroBatchAddUp) {
  for (const int stage : stages) {
    Dot dot(1);
    nn::Engine engine = nn::initialize(dot, descent(stage));
    engine(rows({100})).backward();
    engine.zero_grad();
    const Tensor loss = engine(rows({1}));
    engine.backward(loss, true);
    engine.backward(loss * 2);
    engine.backward(engine(rows({4})));
    engine.step();
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-7}, 1e-6)) << "stage " << stage;
  }
}

TEST_P(EngineTraining, BelowStage3ARankMaySkipItsBackwardPass) {
  for (const int stage : {0, 1, 2}) {
    Dot dot(1);
    nn::Engine engine = nn::initialize(dot, descent(stage, 2));
    if (rank() == 0) engine(rows({4})).backward();
    engine.step();
    if (rank() == ranks() - 1) engine(rows({1, 1})).backward();
    EXPECT_TRUE(near(engine.full_grad(dot.weight), Values{2}, 1e-6)) << "stage " << stage;
    engine.step();
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-2}, 1e-6)) << "stage " << stage;
  }
}

TEST_P(EngineTraining, ClippingTakesTheNormOverAllShards) {
  for (const int stage : stages) {
    Dot dot(2);
    nn::EngineConfig config = descent(stage);
    config.gradient_clipping = 1;
    nn::Engine engine = nn::initialize(dot, config);
    engine(rows({3, 4}, 2)).backward();
    engine.step();
    EXPECT_NEAR(engine.global_grad_norm().value_or(0), 5, 1e-6);
    EXPECT_TRUE(near(engine.full_param(dot.weight), {-0.6, -0.8}, 1e-6)) << "stage " << stage;
    EXPECT_TRUE(throws<ValueError>("gradient_clipping",
                                   [&] { nn::utils::clip_grad_norm_(dot.parameters(), 1); }));
  }
}

TEST_P(EngineTraining, AnOverflowOnOneRankIsSkippedOnAll) {
  for (const int stage : stages) {
    for (const DType dtype : {float16, bfloat16}) {
      Dot dot(3, 1);
      nn::EngineConfig config = descent(stage);
      config.optimizer = optim::SGDOptions{.lr = 1, .momentum = 0.5};
      config.scheduler = optim::WarmupLROptions{.warmup_min_lr = 0.5};
      config.fp16 = {.enabled = dtype == float16, .initial_scale_power = 4, .hysteresis = 1};
      config.bf16.enabled = dtype == bfloat16;
      nn::Engine engine = nn::initialize(dot, config);
      engine(rows({1, 1, rank() == ranks() - 1 ? HUGE_VALF : 1}, 3, dtype)).backward();
      EXPECT_FALSE(engine.step());
      EXPECT_EQ(engine.skipped_steps(), 1);
      EXPECT_EQ(engine.loss_scale(), dtype == float16 ? 8 : 1);
      EXPECT_EQ(engine.lr_scheduler()->last_epoch(), 0);
      EXPECT_FALSE(engine.full_optimizer_state(dot.weight, "step").defined());
      EXPECT_TRUE(near(engine.full_param(dot.weight), {1, 1, 1}));

      engine(rows({1, 2, 4}, 3, dtype)).backward();
      EXPECT_TRUE(engine.step());
      EXPECT_TRUE(near(engine.full_param(dot.weight), {0.5, 0, -1}, 1e-2));
    }
  }
}

TEST_P(EngineTraining, TheLossScaleFollowsDeepSpeedsRule) {
  Dot dot(1);
  nn::EngineConfig config = descent(2);
  config.fp16 = {.enabled = true, .initial_scale_power = 2, .loss_scale_window = 2};
  nn::Engine engine = nn::initialize(dot, config);
  const auto scale_after = [&](float gradient) {
    engine(rows({gradient}, 1, float16)).backward();
    engine.step();
    return engine.loss_scale();
  };
  Values scales;
  for (const float gradient : {NAN, NAN, 0.F, 0.F, 0.F, 0.F, 0.F, NAN, NAN, NAN, NAN}) {
    scales.push_back(scale_after(gradient));
  }
  EXPECT_TRUE(near(scales, {4, 2, 2, 2, 4, 4, 8, 8, 4, 2, 1}));
  EXPECT_TRUE(throws<ValueError>("least loss scale", [&] { scale_after(NAN); }));
}

TEST_P(EngineTraining, OnlyTheEnginesGradientsAreScaled) {
  Dot dot(1, 0x1p-13);
  nn::EngineConfig config = descent(1, 2);
  config.fp16 = {.enabled = true, .auto_cast = true, .loss_scale = 0x1p14};
  nn::Engine engine = nn::initialize(dot, config);
  const Tensor x = rows({0x1p-14}).requires_grad_();
  // Without the scale, both gradients would round to 0.
  (engine(x).astype(float32) * 0x1p-13).backward();
  EXPECT_TRUE(near(x.grad() * 0x1p26, Values{1}));
  EXPECT_TRUE(near(engine.full_grad(dot.weight) * 0x1p27, Values{1}, 1e-6));
}

TEST_P(EngineTraining, MastersKeepWhatTheWeightsRoundAway) {
  for (const int stage : stages) {
    Dot dot(5, 1);
    nn::EngineConfig config = descent(stage, 3);
    config.bf16.enabled = true;
    config.grad_accum_dtype = float32;
    config.zero_optimization.offload_optimizer.enabled = stage > 1;
    nn::Engine engine = nn::initialize(dot, config);
    for (int micro = 0; micro < 3 * 8; ++micro) {
      engine(Tensor::full({1, 5}, 0x1p-10, {bfloat16})).backward();
      engine.step();
    }
    EXPECT_TRUE(near(engine.full_param(dot.weight), Values(5, 1 - 0x1p-7), 1e-4));
    engine.destroy();
    EXPECT_EQ(dot.weight.dtype(), bfloat16);
    EXPECT_TRUE(near(dot.weight.detach(), Values(5, 1 - 0x1p-7)));
  }
}

TEST_P(EngineTraining, AWarmUpRisesToTheOptimizersRate) {
  Dot dot(1);
  nn::Engine engine = nn::initialize(dot, nn::EngineConfig::from_json(R"({
      "train_micro_batch_size_per_gpu": 1, "gradient_clipping": 0,
      "optimizer": {"type": "SGD", "params": {"lr": 1e-5}},
      "scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 2}}})"));
  for (int step = 0; step < 4; ++step) {
    engine(rows({1e5})).backward();
    engine.step();
  }
  EXPECT_EQ(engine.lr_scheduler()->get_last_lr()[0], 1e-5);
  EXPECT_TRUE(near(engine.full_param(dot.weight), Values{-2}, 1e-6));
}

TEST_P(EngineTraining, GroupsOfTheUsersOptimizerKeepTheirOptions) {
  for (const int stage : stages) {
    nn::Linear layer(1, 1);
    const Values start{layer.weight.item<double>(), layer.bias.item<double>()};
    optim::SGD sgd({{{layer.bias}, {{"lr", 2}}}, optim::ParamGroup{}, {{layer.weight}}}, {.lr = 1});
    optim::StepLR halving(sgd, {.step_size = 1, .gamma = 0.5});
    nn::Engine engine =
        nn::initialize(layer, descent(stage), {.optimizer = &sgd, .lr_scheduler = &halving});
    for (int step = 0; step < 2; ++step) {
      sum(engine(rows({3}))).backward();
      engine.step();
    }
    engine.destroy();
    EXPECT_NEAR(layer.weight.item<double>(), start[0] - 4.5, 1e-5);
    EXPECT_NEAR(layer.bias.item<double>(), start[1] - 3, 1e-5);
    EXPECT_TRUE(sgd.parameters()[1].is(layer.weight));
    EXPECT_TRUE(throws<ValueError>("destroyed", [&] { engine.step(); }));

    sum(layer(rows({4}))).backward();
    sgd.step();
    EXPECT_NEAR(layer.weight.item<double>(), start[0] - 5.5, 1e-5);
  }
}

TEST_P(EngineTraining, AFailedBackwardPassCanBeDropped) {
  for (const int stage : stages) {
    Twins twins(small_config(stage));
    HookHandle hook = twins.net.tied_a.weight.register_post_accumulate_grad_hook(
        [](const Tensor&) { throw ValueError("on purpose"); });
    const Batch batch = make_batch(2, 0);
    EXPECT_TRUE(throws<ValueError>("on purpose", [&] {
      F::cross_entropy(twins.engine(batch.inputs), batch.labels).backward();
    }));
    hook.remove();
    twins.engine.zero_grad();
    twins.train(2);
    EXPECT_TRUE(twins.agree()) << "stage " << stage;
  }
}

TEST_P(EngineTraining, WhatWouldTrainNothingIsRefused) {
  nn::Linear layer(1, 1);
  const auto start = layer.weight.item<double>();
  optim::SGD sgd(layer.parameters(), {.lr = 1});
  optim::DataParallelOptimizer wrapped(sgd);
  nn::Engine engine = nn::initialize(layer, descent(2), sgd);
  EXPECT_TRUE(throws<ValueError>("belongs to an Engine",
                                 [&] { const nn::DataParallel twice(layer, {}, wrapped); }));
  sum(engine(rows({3}))).backward();
  EXPECT_TRUE(throws<ValueError>("the Engine's step()", [&] { sgd.step(); }));
  const Tensor bias = std::exchange(layer.bias, Tensor::zeros({1}).requires_grad_());
  EXPECT_TRUE(throws<ValueError>("\"bias\" has been added or replaced", [&] { engine.step(); }));
  layer.bias = bias;
  engine.step();
  EXPECT_NEAR(layer.weight.item<double>(), start - 3, 1e-6);
}

TEST_P(EngineTraining, TheOptimizerMayGoOutOfScopeFirst) {
  Dot dot(1);
  {
    std::optional<nn::Engine> engine;
    const auto sgd = std::make_unique<optim::SGD>(dot.parameters(), optim::SGDOptions{.lr = 1});
    engine = nn::initialize(dot, descent(1), *sgd);
    (*engine)(rows({3})).backward();
    engine->step();
  }
  EXPECT_TRUE(near(dot.weight.detach(), Values{-3}, 1e-6));
}

TEST_P(EngineTraining, MisuseIsRefusedOnAllRanks) {
  nn::Linear layer(2, 2);
  nn::Linear stranger(2, 2);
  optim::SGD of_stranger(stranger.parameters());
  const auto start = [&](const nn::EngineConfig& config) { nn::initialize(layer, config); };
  EXPECT_TRUE(throws<ValueError>("no parameter of the model",
                                 [&] { nn::initialize(layer, descent(1), of_stranger); }));
  if (ranks() > 1) {
    EXPECT_TRUE(throws<ValueError>("stage", [&] { start(descent(rank() == 1 ? 2 : 1)); }));
  }
  layer.bias.requires_grad_(false);
  nn::Engine engine = nn::initialize(layer, descent(2));
  EXPECT_TRUE(throws<ValueError>("another Engine", [&] { start(descent(1)); }));
  EXPECT_TRUE(throws<ValueError>("no parameter", [&] { engine.full_grad(stranger.bias); }));
  layer.bias.requires_grad_();
  EXPECT_TRUE(throws<ValueError>("thawed", [&] { sum(engine(rows({1, 2}, 2))).backward(); }));
  engine.optimizer().add_param_group({stranger.parameters()});
  EXPECT_TRUE(throws<ValueError>("have changed", [&] { engine.step(); }));
  layer.to(float64);
  EXPECT_TRUE(throws<ValueError>("moved or converted", [&] { engine.step(); }));
}

}  // namespace
}  // namespace hearth::test
