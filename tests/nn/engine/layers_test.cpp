// What is special to stage 3: weights that come and go.

#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/sharding.hpp>

#include "nn/engine/twins.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(EngineLayers);

/// Calls its layers in any order.
class Stack : public nn::Module {
 public:
  Stack(int depth, Index width) {
    for (int i = 0; i < depth; ++i) {
      layers.push_back(&add<nn::Linear>("layer" + std::to_string(i), width, width));
      order.push_back(i);
    }
  }
  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (const int i : order) y = tanh((*layers[i])(y));
    return borrows ? matmul(y, layers[0]->weight.transpose(0, 1)[Slice{0, 4}]) : y;
  }

  std::vector<nn::Linear*> layers;
  std::vector<int> order;
  bool borrows = false;
};

struct Stacks {
  Stacks() : engine(start()) {}

  nn::Engine start() {
    net.load_state_dict(serial.state_dict());
    return nn::initialize(net, sgd_config(3, 0.5));
  }

  void step() {
    serial.order = net.order;
    serial.borrows = net.borrows;
    const Tensor x = random_tensor({ranks(), 4}, 1);
    mean(engine(x.narrow(0, rank(), 1))).backward();
    engine.step();
    sgd.zero_grad();
    mean(serial(x)).backward();
    sgd.step();
  }

  Stack net{4, 4};
  Stack serial{4, 4};
  optim::SGD sgd{serial.parameters(), {.lr = 0.5}};
  nn::Engine engine;
};

TEST_P(EngineLayers, TheOrderMayChangeFromStepToStep) {
  Stacks both;
  for (const std::vector<int>& order :
       std::vector<std::vector<int>>{{0, 1, 2, 3}, {0, 1, 2, 3}, {3, 3, 1}, {3, 3, 1, 0, 3}, {2}}) {
    both.net.order = order;
    both.step();
  }
  EXPECT_TRUE(has_weights_of(both.engine, both.serial, 1e-6));
}

TEST_P(EngineLayers, RanksThatCallLayersDifferentlyGetAnErrorAndCanGoOn) {
  if (ranks() == 1) GTEST_SKIP() << "one rank cannot differ";
  Stacks both;
  const std::vector<int> usual = both.net.order;
  const Tensor x = random_tensor({1, 4}, 2);
  for (const std::vector<int>& odd :
       std::vector<std::vector<int>>{{1, 0, 2, 3}, {0, 1}, {0, 1, 2, 3, 0}}) {
    // Both without a recorded order to prefetch by, and with one.
    for (int round = 0; round < 2; ++round) {
      if (round == 1) both.step();
      if (rank() == 1) both.net.order = odd;
      EXPECT_TRUE(throws<CommError>("same layers in the same order", [&] { both.engine(x); }));
      both.net.order = usual;
    }
  }
  const Tensor loss = mean(both.engine(x));
  EXPECT_TRUE(throws<CommError>("same backward passes", [&] {
    if (rank() == 1) loss.backward();
    both.engine.step();
  }));
  EXPECT_TRUE(throws<CommError>("same layers in the same order", [&] {
    if (rank() == 1) both.engine(x);
    both.engine.weights();
  }));
  both.step();
  EXPECT_TRUE(has_weights_of(both.engine, both.serial, 1e-6));
}

TEST_P(EngineLayers, AParameterOutsideItsModuleIsAnErrorUntilRegistered) {
  Stacks both;
  const Tensor& weight = both.net.layers[0]->weight;
  EXPECT_EQ(weight.shape(), (Shape{4, 4}));
  for (const auto& use : std::vector<std::function<void()>>{
           [&] { weight.tolist<float>(); }, [&] { sum(weight); }, [&] { weight.detach().zero_(); },
           [&] { weight[1][2].item<float>(); }, [&] { exp(weight); }}) {
    EXPECT_TRUE(throws<ValueError>("\"layer0.weight\" of shape (4, 4) is sharded", use));
  }
  both.net.borrows = true;
  EXPECT_TRUE(
      throws<ValueError>("\"layer0.weight\" of shape (4, 4) is sharded", [&] { both.step(); }));
  both.engine.register_external_parameter(both.net, weight);
  both.step();
  both.step();
  EXPECT_TRUE(has_weights_of(both.engine, both.serial, 1e-6));
}

TEST_P(EngineLayers, AGraphDoesNotOutliveItsWeights) {
  Stacks both;
  const Tensor x = random_tensor({1, 4}, 2);
  const Tensor stale = mean(both.engine(x));
  both.step();
  EXPECT_TRUE(throws<ValueError>("changed in place", [&] { stale.backward(); }));
  const Tensor orphan = mean(both.engine(x));
  both.engine.destroy();
  EXPECT_TRUE(throws<ValueError>("destroyed", [&] { orphan.backward(); }));
  EXPECT_TRUE(near(both.net(x).detach(), both.serial(x).detach(), 1e-6));
}

TEST_P(EngineLayers, EditsReachTheShardsAndTheMasters) {
  for (const int stage : {0, 1, 3}) {
    nn::Linear layer(3, 3, {.bias = false});
    nn::EngineConfig config = sgd_config(stage, 0.25);
    config.bf16.enabled = true;
    config.zero_optimization.offload_optimizer.enabled = stage == 3;
    nn::Engine engine = nn::initialize(layer, config);
    {
      const nn::GatheredParameters whole(layer.parameters());
      layer.weight.detach().copy_(Tensor::arange(9).reshape({3, 3}));
    }
    sum(engine(Tensor::ones({1, 3}, {bfloat16}))).backward();
    engine.step();
    EXPECT_TRUE(near(engine.full_param(layer.weight) + 0.25, counting({9}).values, 1e-2));
  }
}

TEST_P(EngineLayers, AModelIsBuiltAndTrainedWithoutEverBeingWhole) {
  constexpr int depth = 24;
  constexpr Index width = 127;  // Allocators would round a layer of 128 up by an eighth.
  constexpr Index layer_bytes = 4 * width * (width + 1);
  random::seed(5);
  const Tensor x = random_tensor({1, width}, 3);
  const Tensor expected = Stack(depth, width)(x).detach();
  const auto start = static_cast<Index>(memory_stats().allocated);
  const auto peak_layers = [&] {
    return static_cast<double>(static_cast<Index>(memory_stats().peak) - start) / layer_bytes;
  };
  reset_peak_memory();

  random::seed(5);
  std::optional<nn::ShardedInit> sharded(std::in_place);
  Stack net(depth, width);
  sharded.reset();
  nn::EngineConfig config = small_config(3);
  config.optimizer = optim::SGDOptions{};
  config.zero_optimization = {
      .stage = 3, .stage3_prefetch_bucket_size = 1, .stage3_param_persistence_threshold = 0};
  nn::Engine engine = nn::initialize(net, config);
  for (int step = 0; step < 2; ++step) {
    const Tensor y = engine(x);
    EXPECT_TRUE(step > 0 || near(y.detach(), expected, 1e-6));
    sum(y).backward();
    engine.step();
  }
  // Shards of weights and gradients; two layers of each that are whole; activations and scratch.
  EXPECT_LT(peak_layers(), 2.0 * depth / ranks() + 4 + 3);
}

TEST_P(EngineLayers, TrafficIsTwoModelSizesAStepAndThreeAtStage3) {
  if (ranks() == 1) GTEST_SKIP() << "one rank sends nothing";
  for (const int stage : {0, 1, 2, 3}) {
    Stack net(3, 300);
    nn::EngineConfig config = small_config(stage);
    config.zero_optimization = {
        .stage = stage, .stage3_prefetch_bucket_size = 0, .stage3_param_persistence_threshold = 0};
    nn::Engine engine = nn::initialize(net, config);
    const CommunicationStats before = communication_stats();
    sum(engine(random_tensor({1, 300}, 1))).backward();
    engine.step();
    const CommunicationStats sent = communication_stats() - before;
    const Tensor bytes = Tensor::from_vector(
        std::vector{sent.intranode_bytes, sent.internode_bytes}, {}, {float64, cpu});
    engine.comm().allreduce(bytes);
    const Values sizes = (bytes / (3 * 4 * 300 * 301)).tolist<double>();
    const double passes = stage == 3 ? 3 : 2;
    const int nodes = engine.comm().node_count();
    if (nodes == 1) {
      EXPECT_NEAR(sizes[0] / (ranks() - 1), passes, 0.03) << "stage " << stage;
    } else {
      EXPECT_NEAR(sizes[1] / (nodes - 1), passes, 0.03) << "stage " << stage;
    }
  }
}

}  // namespace
}  // namespace hearth::test
