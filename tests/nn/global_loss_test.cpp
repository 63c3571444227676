// Modules on split arrays, whose loss is global, beside a plain model that sees all samples.

#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/normalization.hpp>

#include "nn/engine/twins.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(GlobalLoss);

template <class BatchNorm>
void add_layers(nn::Sequential& net) {
  net.append<nn::Linear>(3, 4);
  net.append<nn::Tanh>();
  net.append<BatchNorm>(4);
  net.append<nn::Linear>(4, 2);
  net.to(float64);
}

struct Models {
  Models() {
    add_layers<nn::SyncBatchNorm>(net);
    add_layers<nn::BatchNorm1d>(serial);
    net.load_state_dict(serial.state_dict());
  }

  /// A pass of both on an uneven batch. The loss is no sum over samples, and has a replicated term.
  void backward(nn::Module& model, unsigned seed) {
    const Serial batch{{5, 3}, random_values(15, seed)};
    const DNDarray x = spread(batch, 0, float64, seed).requires_grad_();
    const DNDarray penalty = asarray(sum(square(net.parameters()[1])));
    (var(model(x)) + penalty).backward();
    const Tensor whole = Tensor::from_vector(batch.values, batch.shape).requires_grad_();
    (var(serial(whole)) + sum(square(serial.parameters()[1]))).backward();
    EXPECT_TRUE(holds(x.grad(), {batch.shape, whole.grad().tolist<double>()}, 1e-10));
  }

  void expect_same_gradients() const {
    for (std::size_t k = 0; k < net.parameters().size(); ++k) {
      EXPECT_TRUE(near(net.parameters()[k].grad(), serial.parameters()[k].grad(), 1e-10)) << k;
    }
  }

  nn::Sequential net;
  nn::Sequential serial;
};

TEST_P(GlobalLoss, APlainModuleSumsItsGradients) {
  Models both;
  for (const unsigned seed : {0, 5, 6}) both.backward(both.net, seed);
  both.expect_same_gradients();
}

TEST_P(GlobalLoss, UnderDataParallelNoWeightsApply) {
  for (const bool blocking : {false, true}) {
    Models both;
    nn::DataParallel model(both.net, Communicator::world(), nn::DataParallel::Optimizers(),
                           {.blocking_parameter_updates = blocking, .bucket_bytes = 64});
    {
      const auto local = model.no_sync();
      both.backward(model, 5);
    }
    model.set_batch_weight(rank());
    both.backward(model, 6);
    both.backward(both.net, 0);
    both.expect_same_gradients();
  }
}

TEST_P(GlobalLoss, AChildOfAWrappedModuleMayBeCalledAlone) {
  Models both;
  nn::DataParallel model(both.net, Communicator::world(), nn::DataParallel::Optimizers());
  model(Tensor::ones({rank() + 2, 3}, {float64}));
  const Serial batch = counting({5, 3});
  sum(square(both.net[0](spread(batch, 0, float64, 5)))).backward();
  sum(square(both.serial[0](Tensor::from_vector(batch.values, batch.shape)))).backward();
  EXPECT_TRUE(near(both.net.parameters()[0].grad(), both.serial.parameters()[0].grad(), 1e-10));
}

TEST_P(GlobalLoss, EveryZeroStageTrainsAsOneProcess) {
  for (const int stage : {0, 1, 2, 3}) {
    Models both;
    nn::EngineConfig config = sgd_config(stage, 0.1);
    config.zero_optimization.stage3_param_persistence_threshold = 5;
    nn::Engine engine = nn::initialize(both.net, config);
    for (const unsigned seed : {5, 6}) {
      both.serial.zero_grad();
      both.backward(engine.module(), seed);
      engine.step();
      optim::SGD(both.serial.parameters(), {.lr = 0.1}).step();
    }
    EXPECT_TRUE(has_weights_of(engine, both.serial, 1e-10)) << "stage " << stage;
  }
}

/// Leaves an empty batch alone, and never uses `idle`.
struct Branching : nn::Module {
  Tensor forward(const Tensor& x) override { return x.size() == 0 ? x.detach() : x * gain + shift; }

  Tensor& gain = register_parameter("gain", Tensor::full({}, 2.0));
  Tensor& idle = register_parameter("idle", Tensor::ones({}));
  Tensor shift = Tensor::zeros({});
};

TEST_P(GlobalLoss, ABranchMayBeTakenOnSomeRanksOnly) {
  Branching net;
  const DNDarray x = full({1}, 3.0, {.split = 0}).requires_grad_();
  sum(net(x * sum(x))).backward();
  EXPECT_EQ(net.gain.grad().item<int>(), 9);
  EXPECT_TRUE(holds(x.grad(), {{1}, {12}}));
  EXPECT_FALSE(net.idle.grad().defined());
}

TEST_P(GlobalLoss, ATrackedTensorThatIsNoParameterIsRefused) {
  Branching net;
  net.shift.requires_grad_();
  EXPECT_TRUE(throws<ValueError>("none of its parameters",
                                 [&] { sum(net(ones({ranks()}, {.split = 0}))).backward(); }));
}

}  // namespace
}  // namespace hearth::test
