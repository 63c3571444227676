// Layers and losses on several ranks, beside a plain model that sees all samples.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/normalization.hpp>
#include <numeric>

#include "nn/engine/twins.hpp"
#include "support/scratch.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(LayersAcrossRanks);

TEST_P(LayersAcrossRanks, SyncBatchNormCountsSamplesAndNotRanks) {
  // The first rank has 1, 2 and 3, the last has 10, and those between have nothing.
  std::vector<float> values;
  if (rank() == 0) values = {1, 2, 3};
  if (rank() == ranks() - 1) values.push_back(10);
  const Tensor x = Tensor::from_vector(values)[{ellipsis, newaxis}] * Tensor::ones({65});
  nn::SyncBatchNorm norm(65);
  EXPECT_TRUE(near(norm(x), (x - 4) / std::sqrt(12.5 + 1e-5), 1e-6));
  norm(x.narrow(0, 0, 0));
  EXPECT_TRUE(throws<ValueError>("one value", [&] { norm(x.narrow(0, 0, rank() == 0 ? 1 : 0)); }));
  EXPECT_TRUE(near(norm.running_mean, Values(65, 0.4), 1e-6));
  EXPECT_TRUE(near(norm.running_var, Values(65, 2.566667), 1e-6));
  // Evaluation is not collective.
  if (rank() == 0) {
    EXPECT_TRUE(near(norm.eval()(x), (x - 0.4) / std::sqrt(2.566667 + 1e-5), 1e-6));
  }
}

TEST_P(LayersAcrossRanks, DropoutCannotGiveAReplicatedArray) {
  nn::Dropout dropout(0.5);
  const DNDarray x = ones({4, 3});
  if (ranks() > 1) {
    EXPECT_TRUE(throws<ValueError>("would not be replicated", [&] { dropout(x); }));
  }
  EXPECT_TRUE(near(dropout.eval()(x).larray(), x.larray()));
}

TEST_P(LayersAcrossRanks, PlainBatchNormEvaluatesAsItsCheckpointDoes) {
  const Scratch scratch;
  const Tensor x =
      Tensor::arange(3, {float32})[{ellipsis, newaxis}] * Tensor::ones({65}) + (1 + 10 * rank());
  const auto expect_as_saved = [&](nn::BatchNorm1d& norm) {
    io::save_checkpoint(norm.state_dict(), scratch / "norm.h5");
    nn::BatchNorm1d loaded(65);
    loaded.load_state_dict(io::load_checkpoint(scratch / "norm.h5"));
    EXPECT_TRUE(near(loaded.running_mean, Values(65, 0.2), 1e-6));
    EXPECT_TRUE(near(norm.eval()(x), loaded.eval()(x)));
  };
  nn::BatchNorm1d wrapped(65);
  nn::DataParallel model(wrapped, Communicator::world(), nn::DataParallel::Optimizers());
  sum(model(x)).backward();
  expect_as_saved(wrapped);

  nn::BatchNorm1d sharded(65);
  nn::Engine engine = nn::initialize(sharded, small_config(2));
  engine.backward(sum(engine(x)));
  engine.step();
  expect_as_saved(sharded);
}

/// Takes [N, 4] tokens below 9.
template <class BatchNorm>
void add_token_layers(nn::Sequential& net) {
  net.append<nn::Embedding>(9, 6, nn::EmbeddingOptions{.padding_idx = 0});
  net.append<nn::LayerNorm>(6);
  net.append<nn::GroupNorm>(2, 4);
  net.append<nn::GELU>();
  net.append<nn::Flatten>();
  net.append<BatchNorm>(24);
  net.append<nn::RMSNorm>(24);
  net.append<nn::Linear>(24, 5);
  net.to(float64);
}

struct TokenModels {
  TokenModels() {
    add_token_layers<nn::SyncBatchNorm>(net);
    add_token_layers<nn::BatchNorm1d>(serial);
    net.load_state_dict(serial.state_dict());
  }

  /// Steps of both on uneven batches, of which two have class weights.
  template <class Wrapper>
  void train(Wrapper& wrapper, const std::function<void()>& step) {
    for (const unsigned seed : {1, 2, 3, 4}) {
      Counts sizes = uneven_batch(seed);
      sizes[seed % ranks()] += 3;
      const Index total = std::accumulate(sizes.begin(), sizes.end(), Index{0});
      const Batch all{(random_tensor({total, 4}, seed) * 4.5 + 4.5).astype(int64),
                      Tensor::arange(total) % 5};
      const Batch own = own_part(all, sizes);
      nn::CrossEntropyLossOptions options{.label_smoothing = 0.1};
      if (seed == 2 || seed == 3) options.weight = Tensor::arange(5, {float64}) + 0.5;

      // The weight may be named before the forward pass, or after it.
      const auto weigh = [&] {
        wrapper.set_batch_weight(sum(take(options.weight, own.labels)).item<double>());
      };
      if (seed == 2) weigh();
      const Tensor loss = F::cross_entropy(wrapper(own.inputs), own.labels, options);
      if (seed == 3) weigh();
      loss.backward();
      step();

      serial.zero_grad();
      F::cross_entropy(serial(all.inputs), all.labels, options).backward();
      optim::SGD(serial.parameters(), {.lr = 0.1}).step();
    }
  }

  nn::Sequential net;
  nn::Sequential serial;
};

TEST_P(LayersAcrossRanks, DataParallelTrainsAsOneProcess) {
  TokenModels both;
  optim::SGD sgd(both.net.parameters(), {.lr = 0.1});
  optim::DataParallelOptimizer optimizer(sgd);
  nn::DataParallel model(both.net, Communicator::world(), optimizer, {.bucket_bytes = 64});
  both.train(model, [&] {
    optimizer.step();
    optimizer.zero_grad();
  });
  const StateDict state = both.net.state_dict();
  for (const auto& [name, x] : both.serial.named_tensors()) {
    EXPECT_TRUE(near(state.tensor(name), x.detach(), 1e-10)) << name;
  }
}

TEST_P(LayersAcrossRanks, ZeroStage3TrainsAsOneProcess) {
  TokenModels both;
  nn::EngineConfig config = sgd_config(3, 0.1);
  config.zero_optimization.stage3_param_persistence_threshold = 0;
  nn::Engine engine = nn::initialize(both.net, config);
  both.train(engine, [&] { engine.step(); });
  EXPECT_TRUE(has_weights_of(engine, both.serial, 1e-10));
}

}  // namespace
}  // namespace hearth::test
