// The cases that DeepSpeed's users rely on, each checked by its values.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "nn/engine/twins.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(EngineScenarios);

constexpr double rate = 1.5e-4;

nn::EngineConfig bf16_config(Index micro_batch, int stage = 2) {
  return {.train_micro_batch_size_per_gpu = micro_batch,
          .optimizer = optim::AdamOptions{.lr = rate},
          .bf16 = {.enabled = true},
          .zero_optimization = {.stage = stage, .stage3_param_persistence_threshold = 0}};
}

/// Adam in doubles, one parameter at a time.
struct ReferenceAdam {
  void step(const Values& gradient, double lr, double beta1 = 0.9, double beta2 = 0.999) {
    ++steps;
    for (std::size_t i = 0; i < weight.size(); ++i) {
      mean[i] = beta1 * mean[i] + (1 - beta1) * gradient[i];
      square[i] = beta2 * square[i] + (1 - beta2) * gradient[i] * gradient[i];
      weight[i] -= lr * mean[i] / (1 - std::pow(beta1, steps)) /
                   (std::sqrt(square[i] / (1 - std::pow(beta2, steps))) + 1e-8);
    }
  }

  Values weight;
  Values mean = Values(weight.size());
  Values square = Values(weight.size());
  int steps = 0;
};

/// The mean gradient of cross-entropy for a linear layer's weight, in doubles.
Values reference_gradient(const Values& weight, const Values& bias, const Values& x,
                          const std::vector<Index>& labels) {
  const std::size_t width = bias.size();
  Values gradient(weight.size());
  for (std::size_t sample = 0; sample < labels.size(); ++sample) {
    Values odds = bias;
    for (std::size_t i = 0; i < weight.size(); ++i)
      odds[i / width] += weight[i] * x[sample * width + i % width];
    for (double& value : odds) value = std::exp(value);
    for (std::size_t i = 0; i < weight.size(); ++i) {
      const double target = static_cast<Index>(i / width) == labels[sample] ? 1 : 0;
      gradient[i] += (odds[i / width] / total(odds) - target) * x[sample * width + i % width] /
                     static_cast<double>(labels.size());
    }
  }
  return gradient;
}

/// What clipping to the default norm of 1 multiplies the gradients by.
double clipping_factor(nn::Engine& engine, const nn::Module& net) {
  double squares = 0;
  for (const Tensor& x : net.parameters()) {
    squares += sum(square(engine.full_grad(x))).item<double>();
  }
  return std::min(1.0, 1 / (std::sqrt(squares) + 1e-6));
}

/// Trains Linear(10, 10). Each gradient must be the reference's, to the rounding of 16 bits, and
/// the master must follow Adam on the clipped gradients closely.
void train_linear(nn::Engine& engine, nn::Linear& layer, int steps) {
  const Index size = engine.config().train_micro_batch_size_per_gpu.value_or(0);
  ReferenceAdam adam{engine.full_param(layer.weight).tolist<double>()};
  for (int step = 0; step < steps; ++step) {
    const Tensor x = (random_tensor({size * ranks(), 10}, step) * 2).astype(engine.dtype());
    const Tensor labels = (Tensor::arange(size * ranks()) * 7 + step) % 10;
    engine.backward(F::cross_entropy(engine(x.narrow(0, rank() * size, size)),
                                     labels.narrow(0, rank() * size, size)));
    const Tensor gradient = engine.full_grad(layer.weight);
    const Values bias = engine.full_param(layer.bias).tolist<double>();
    EXPECT_TRUE(near(
        gradient, reference_gradient(adam.weight, bias, x.tolist<double>(), labels.tolist<Index>()),
        1.6e-2));
    const optim::ParamGroup& group = engine.optimizer().param_groups()[0];
    adam.step((gradient * clipping_factor(engine, layer)).tolist<double>(), group.at("lr"),
              group.at("beta1"), group.at("beta2"));
    EXPECT_TRUE(engine.step());
  }
  EXPECT_TRUE(near(engine.full_param(layer.weight), adam.weight, 1e-7));
  EXPECT_TRUE(near(engine.full_optimizer_state(layer.weight, "exp_avg"), adam.mean, 1e-7));
}

TEST_P(EngineScenarios, Z1OneCycleWithStairs) {
  nn::Linear layer(10, 10);
  nn::Engine engine = nn::initialize(layer, nn::EngineConfig::from_json(R"({
      "train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": true},
      "optimizer": {"type": "Adam", "params": {"lr": 0.00015}},
      "scheduler": {"type": "OneCycle", "params": {
          "cycle_first_step_size": 16000, "cycle_first_stair_count": 8000, "decay_step_size": 16000,
          "cycle_min_lr": 1e-06, "cycle_max_lr": 3e-05, "decay_lr_rate": 1e-07,
          "cycle_min_mom": 0.85, "cycle_max_mom": 0.99, "decay_mom_rate": 0.0}},
      "zero_optimization": {"stage": 2, "offload_optimizer": {"device": "none"}}})"));
  const optim::ParamGroup& group = engine.optimizer().param_groups()[0];
  EXPECT_EQ(group.at("beta1"), 0.85);
  train_linear(engine, layer, 3);
  EXPECT_NEAR(group.at("lr"), 1.003625e-6, 1e-15);
  EXPECT_NEAR(group.at("beta1"), 0.9899825, 1e-12);
}

class Descent : public optim::Optimizer {
 public:
  explicit Descent(std::vector<Tensor> parameters)
      : Optimizer({{std::move(parameters)}}, {{"lr", 0.5}}) {}
  void step() override {
    for (const Tensor& x : parameters()) {
      if (x.grad().defined()) x.detach().copy_(x.detach() - x.grad() * param_groups()[0].at("lr"));
    }
  }
};

TEST_P(EngineScenarios, Z2AnUntestedOptimizerNeedsLeave) {
  nn::Linear layer(10, 10);
  Descent descent(layer.parameters());
  nn::EngineConfig config = bf16_config(4);
  EXPECT_TRUE(throws<ValueError>("zero_allow_untested_optimizer",
                                 [&] { nn::initialize(layer, config, descent); }));
  EXPECT_EQ(layer.weight.dtype(), float32);
  config.zero_allow_untested_optimizer = true;
  config.gradient_clipping = 0;
  const Tensor expected = layer.weight.detach() - 2;
  nn::Engine engine = nn::initialize(layer, config, descent);
  sum(engine(Tensor::ones({4, 10}, {bfloat16}))).backward();
  engine.step();
  EXPECT_TRUE(near(engine.full_param(layer.weight), expected, 1e-6));
  EXPECT_TRUE(near(layer.weight.detach(), expected.astype(bfloat16)));
}

TEST_P(EngineScenarios, Z3RanksThatHoldNothingJoinIn) {
  for (const int stage : {1, 2, 3}) {
    nn::Linear layer(1, 1);
    const double start = layer.weight.item<double>();
    nn::EngineConfig config = bf16_config(1, stage);
    config.zero_optimization.reduce_bucket_size = config.zero_optimization.allgather_bucket_size =
        100;
    nn::Engine engine = nn::initialize(layer, config);
    sum(engine(Tensor::full({1, 1}, 2 * rank() + 1, {bfloat16}))).backward();
    EXPECT_TRUE(near(engine.full_grad(layer.weight), Values{1.0 * ranks()}));
    engine.step();
    EXPECT_TRUE(near(engine.full_param(layer.weight), Values{start - rate}, 1e-7));
    const auto cut =
        std::get<DNDarray>(engine.state_dict().at("parameters.weight")).partition().counts();
    EXPECT_EQ(std::count(cut.begin(), cut.end(), 0), ranks() - 1);
  }
}

TEST_P(EngineScenarios, Z4TheUsersAdam) {
  for (const bool has_own_masters : {false, true}) {
    nn::Linear layer(10, 10);
    optim::Adam adam(layer.parameters(), {.lr = 1e-3, .master_weights = has_own_masters});
    nn::Engine engine = nn::initialize(layer, bf16_config(2), adam);
    EXPECT_EQ(&engine.optimizer(), &adam);
    train_linear(engine, layer, 2);
  }
}

TEST_P(EngineScenarios, Z5AllreduceAndHugeBuckets) {
  nn::Linear layer(10, 10);
  nn::EngineConfig config = bf16_config(2);
  config.zero_optimization = {.stage = 2,
                              .reduce_scatter = false,
                              .overlap_comm = false,
                              .reduce_bucket_size = 200'000'000,
                              .allgather_bucket_size = 2'000'000'000};
  const std::size_t before = memory_stats().allocated;
  nn::Engine engine = nn::initialize(layer, config);
  train_linear(engine, layer, 5);
  EXPECT_LT(memory_stats().allocated, before + (1 << 16));
}

class TwoLayers : public nn::Module {
 public:
  TwoLayers(Index width, bool calls_second)
      : first(add<nn::Linear>("first", width, width)),
        second(add<nn::Linear>("second", width, width)),
        calls_second_(calls_second) {}
  Tensor forward(const Tensor& x) override {
    if (!calls_second_) return first(x);
    Tensor y = first(x);
    y = y + first(x);
    const Tensor z = first(y);
    return z + second(y);
  }

  nn::Linear &first, &second;

 private:
  bool calls_second_;
};

TEST_P(EngineScenarios, Z6AnUnusedLayerStaysAsItIs) {
  for (const int stage : {1, 2, 3}) {
    TwoLayers net(10, false);
    const Tensor start = net.second.weight.detach().clone();
    optim::Adam adam(
        {{net.first.parameters()}, {net.second.parameters(), {{"weight_decay", 0.5}}}});
    nn::Engine engine = nn::initialize(net, bf16_config(1, stage), adam);
    train_linear(engine, net.first, 2);
    EXPECT_TRUE(near(engine.full_param(net.second.weight), start));
    EXPECT_FALSE(engine.full_optimizer_state(net.second.weight, "step").defined());
  }
}

TEST_P(EngineScenarios, Z7GradientsTravelAsTheWireType) {
  // The first needs the digits of float16, and the second those of float32 or the range of
  // bfloat16.
  const Values values{1 + 0x1p-10, 0x1p-30 + 0x1p-50};
  for (const DType compute : {float16, bfloat16, float32}) {
    for (const std::optional<DType> wire :
         std::vector<std::optional<DType>>{float16, bfloat16, {}}) {
      nn::Linear layer(2, 3000, {.bias = false});
      nn::EngineConfig config = bf16_config(2);
      config.bf16.enabled = compute == bfloat16;
      config.fp16 = {.enabled = compute == float16, .loss_scale = 1};
      config.communication_data_type = wire;
      optim::Adam adam(layer.parameters());
      nn::Engine engine = nn::initialize(layer, config, adam);
      const Tensor x = Tensor::from_vector(values, Shape{1, 2}).astype(compute);
      const CommunicationStats before = communication_stats();
      sum(engine(x)).backward();
      const CommunicationStats sent = communication_stats() - before;

      const DType travels_as = wire.value_or(compute);
      const Tensor expected = x.astype(travels_as).astype(compute)[0];
      const Tensor ratios = Tensor::from_vector(std::vector{1.0, 0x1p30});
      // Between nodes each node's sum is rounded too.
      const bool is_exact = engine.comm().node_count() == 1 && travels_as != float32;
      EXPECT_TRUE(near(engine.full_grad(layer.weight)[0] * ratios, expected * ratios,
                       is_exact                 ? 0
                       : travels_as == bfloat16 ? 0x1p-8
                       : travels_as == float16  ? 0x1p-10
                                                : 1e-7));
      if (ranks() == 1 || engine.comm().node_count() > 1) continue;
      EXPECT_NEAR(static_cast<double>(sent.intranode_bytes) * ranks() / (ranks() - 1) / 6000,
                  itemsize(travels_as), 0.3);
    }
  }
}

nn::EngineConfig bf16_masters(int stage, bool offloads, bool bf16_states) {
  nn::EngineConfig config = bf16_config(2, stage);
  config.optimizer = optim::AdamOptions{.lr = 1e-3};
  config.bf16 = {true, true, bf16_states};
  config.zero_optimization.offload_optimizer.enabled = offloads;
  return config;
}

TEST_P(EngineScenarios, Z8AndZ9Bf16MastersAndStates) {
  for (const int stage : {1, 2, 3}) {
    for (const auto& [offloads, bf16_states] :
         {std::pair{true, false}, {false, true}, {true, true}}) {
      TwoLayers net(6, true);
      TwoLayers plain(6, true);
      plain.load_state_dict(net.state_dict());
      plain.to(bfloat16);
      nn::Engine engine = nn::initialize(net, bf16_masters(stage, offloads, bf16_states));
      const Tensor x = random_tensor({2, 6}, rank()).astype(bfloat16);
      const Tensor labels = (Tensor::arange(2) + rank()) % 6;
      F::cross_entropy(engine(x), labels).backward();
      F::cross_entropy(plain(x), labels).backward();
      for (std::size_t i = 0; i < 4; ++i) {
        const Tensor mean = plain.parameters()[i].grad().astype(float32) / ranks();
        engine.comm().allreduce(mean);
        const Tensor error = abs(engine.full_grad(net.parameters()[i]) - mean);
        // Between nodes the rounding is that of each node's sum, which may be far larger.
        const double least = engine.comm().node_count() == 1 ? 1e-5 : 0x1p-8;
        EXPECT_TRUE(all(error <= abs(mean) * 1.6e-2 + least).item<bool>());
      }

      const Tensor gradient = engine.full_grad(net.first.weight);
      const Tensor slope = gradient * clipping_factor(engine, net);
      // Not the sign: the ranks' gradients may cancel to near Adam's epsilon.
      const Tensor direction = slope / (abs(slope) + 1e-8);
      EXPECT_TRUE(engine.step());
      const Tensor expected = plain.first.weight.detach().astype(float32) - direction * 1e-3;
      EXPECT_TRUE(near(engine.full_param(net.first.weight), expected.astype(bfloat16)));
      EXPECT_EQ(engine.full_param(net.first.weight).dtype(), bfloat16);
      for (const char* name : {"exp_avg", "exp_avg_sq"}) {
        const Tensor moment = engine.full_optimizer_state(net.first.weight, name);
        EXPECT_EQ(moment.dtype(), bf16_states ? bfloat16 : float32);
        EXPECT_EQ(moment.device(), offloads ? cpu : device());
        EXPECT_GT(max(abs(moment)).item<double>(), 0);
      }
      engine.zero_grad();
      engine.destroy();
      EXPECT_TRUE(near(net.first.weight.detach(), expected.astype(bfloat16)));
    }
  }
}

TEST_P(EngineScenarios, Z10AndTheOtherRefusalsOfOptimizers) {
  for (const int stage : {1, 2, 3}) {
    nn::Linear layer(6, 6);
    const auto start = [&](const nn::EngineConfig& config, const optim::AdamOptions& options) {
      optim::Adam adam(layer.parameters(), options);
      nn::initialize(layer, config, adam).destroy();
    };
    nn::EngineConfig both = bf16_masters(stage, true, true);
    EXPECT_TRUE(
        throws<ValueError>("fp32_optimizer_states=False", [&] { start(both, {.device = cpu}); }));
    EXPECT_TRUE(throws<ValueError>("zero_force_ds_cpu_optimizer", [&] { start(both, {}); }));
    EXPECT_TRUE(throws<ValueError>("needs Adam on the host",
                                   [&] { start(bf16_masters(stage, false, false), {}); }));
    start(both, {.state_dtype = bfloat16, .device = cpu});
    both.zero_force_ds_cpu_optimizer = false;
    start(both, {});
  }
}

}  // namespace
}  // namespace hearth::test
