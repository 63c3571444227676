// Training with activation checkpoints, beside the same training without them.

#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/normalization.hpp>

#include "nn/engine/twins.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Recomputing);

/// Two rounds of one block, each scaled by a parameter of the enclosing module.
class RecomputingNet : public nn::Module {
 public:
  explicit RecomputingNet(bool checkpoints) : checkpoints_(checkpoints) {
    block_.append<nn::Linear>(4, 6);
    block_.append<nn::SyncBatchNorm>(6);
    block_.append<nn::Dropout>(0.4);
    block_.append<nn::GELU>();
    block_.append<nn::Linear>(6, 4);
  }

  Tensor forward(const Tensor& x) override {
    const auto round = [this](const Tensor& a) {
      return (checkpoints_ ? checkpoint(block_, a * gain_) : block_(a * gain_)) + a;
    };
    return checkpoints_ ? checkpoint(round, checkpoint(round, x)) : round(round(x));
  }

 private:
  bool checkpoints_;
  nn::Sequential& block_ = add<nn::Sequential>("block");
  Tensor& gain_ = register_parameter("gain", random_tensor({4}, 1));
};

/// Uneven, and empty on some ranks.
Tensor own_batch(unsigned seed) {
  Counts sizes = uneven_batch(seed);
  sizes[0] += 3;
  return random_tensor({sizes[rank()], 4}, seed * 10 + rank());
}

/// `train` returns the state that it leaves. The random streams must end alike too.
void expect_no_difference(
    const std::function<StateDict(RecomputingNet&, bool checkpoints)>& train) {
  const auto run = [&](bool checkpoints) {
    random::seed(3);
    RecomputingNet net(checkpoints);
    const StateDict state = train(net, checkpoints);
    return std::pair(state, random::get_state());
  };
  const auto [plain, plain_streams] = run(false);
  const auto [state, streams] = run(true);
  for (const auto& [name, value] : plain) {
    EXPECT_TRUE(near(state.tensor(name), plain.tensor(name))) << name;
  }
  EXPECT_EQ(state.tensor("block.1.num_batches_tracked").item<int>(), 4);
  EXPECT_TRUE(streams == plain_streams);
}

TEST_P(Recomputing, DataParallelWithAndWithoutAutocast) {
  for (const bool lowers : {false, true}) {
    expect_no_difference([&](RecomputingNet& net, bool checkpoints) {
      optim::SGD sgd(net.parameters(), {.lr = 0.1});
      optim::DataParallelOptimizer optimizer(sgd);
      nn::DataParallel model(net, Communicator::world(), optimizer, {.bucket_bytes = 64});
      for (const unsigned seed : {1, 2}) {
        Tensor y;
        {
          const auto scope = autocast(bfloat16, lowers);
          y = checkpoints && seed == 2 ? checkpoint(model, own_batch(seed))
                                       : model(own_batch(seed));
        }
        optimizer.zero_grad();
        sum(tanh(y)).backward();
        optimizer.step();
      }
      return net.state_dict();
    });
  }
}

TEST_P(Recomputing, EveryZeroStage) {
  for (const int stage : {0, 1, 2, 3}) {
    SCOPED_TRACE(stage);
    expect_no_difference([&](RecomputingNet& net, bool checkpoints) {
      nn::EngineConfig config = small_config(stage);
      config.zero_optimization.stage3_param_persistence_threshold = 0;
      nn::Engine engine = nn::initialize(net, config);
      for (const unsigned seed : {1, 2}) {
        const Tensor x = own_batch(seed);
        engine.backward(sum(tanh(checkpoints && seed == 2 ? checkpoint(engine, x) : engine(x))));
        engine.step();
      }
      return engine.weights();
    });
  }
}

}  // namespace
}  // namespace hearth::test
