#include "nn/engine/twins.hpp"

#include <hearth/core/tensor_functions.hpp>
#include <numeric>

namespace hearth::test {
namespace {

namespace F = nn::functional;

class Gain : public nn::Module {
 public:
  Tensor forward(const Tensor& x) override { return x * terms_[0] + terms_[1]; }

 private:
  Tensor& terms_ = register_parameter("terms", Tensor::from_vector(std::vector{1.5F, 0.25F}));
};

std::unique_ptr<optim::Optimizer> make_plain(const optim::OptimizerOptions& options,
                                             const nn::Module& model) {
  if (const auto* sgd = std::get_if<optim::SGDOptions>(&options)) {
    return std::make_unique<optim::SGD>(model.parameters(), *sgd);
  }
  if (const auto* lamb = std::get_if<optim::LAMBOptions>(&options)) {
    return std::make_unique<optim::LAMB>(model.parameters(), *lamb);
  }
  return std::make_unique<optim::AdamW>(model.parameters(), std::get<optim::AdamWOptions>(options));
}

nn::Module& with_weights_of(nn::Module& model, const nn::Module& source) {
  model.load_state_dict(source.state_dict());
  return model;
}

}  // namespace

MixedNet::MixedNet()
    : conv(add<nn::Conv2d>("conv", 1, 4, 3)),
      frozen(add<nn::Linear>("frozen", 36, 12)),
      tied_a(add<nn::Linear>("tied_a", 12, 12)),
      unused(add<nn::Linear>("unused", 12, 12)),
      tied_b(add<nn::Linear>("tied_b", 12, 12)),
      head(add<nn::Linear>("head", 12, 5)),
      gain(add<Gain>("gain")) {
  tied_b.weight = tied_a.weight;
  frozen.requires_grad_(false);
}

Tensor MixedNet::forward(const Tensor& x) {
  const Tensor features = tanh(conv(gain(x))).flatten(1);
  return head(tanh(tied_b(tanh(tied_a(frozen(features))))));
}

nn::EngineConfig small_config(int stage, Index accumulation_steps) {
  return {.train_micro_batch_size_per_gpu = 2,
          .gradient_accumulation_steps = accumulation_steps,
          .optimizer = optim::AdamWOptions{.lr = 0.01, .eps = 1e-4, .weight_decay = 0.1},
          .zero_optimization = {.stage = stage,
                                .reduce_bucket_size = 100,
                                .stage3_param_persistence_threshold = 4},
          .gradient_clipping = 0.4};
}

nn::EngineConfig sgd_config(int stage, double lr, Index accumulation_steps) {
  nn::EngineConfig config = small_config(stage, accumulation_steps);
  config.optimizer = optim::SGDOptions{.lr = lr};
  config.gradient_clipping = 0;
  return config;
}

Counts uneven_batch(unsigned seed) {
  Counts sizes;
  for (int r = 0; r < ranks(); ++r) sizes.push_back((seed * 5 + r * 3) % 4);
  ++sizes[seed % ranks()];
  return sizes;
}

Batch make_batch(Index size, unsigned seed) {
  return {random_tensor({size, 1, 5, 5}, seed) * 2, (Tensor::arange(size) * 3 + seed) % 5};
}

Batch own_part(const Batch& batch, const Counts& sizes) {
  const Index first = std::accumulate(sizes.begin(), sizes.begin() + rank(), Index{0});
  return {batch.inputs.narrow(0, first, sizes[rank()]),
          batch.labels.narrow(0, first, sizes[rank()])};
}

testing::AssertionResult has_weights_of(const nn::Engine& engine, const nn::Module& plain,
                                        double tolerance) {
  const StateDict weights = engine.weights();
  for (const auto& [name, x] : plain.named_tensors()) {
    auto result = near(weights.tensor(name), x.detach(), tolerance);
    if (!result) return result << " in " << name;
  }
  return testing::AssertionSuccess();
}

Twins::Twins(const nn::EngineConfig& config)
    : engine(nn::initialize(with_weights_of(net, serial), config)),
      serial_optimizer(make_plain(config.optimizer.value_or(optim::SGDOptions{}), serial)) {}

void Twins::backward(const Counts& sizes) {
  pending_.push_back(make_batch(std::accumulate(sizes.begin(), sizes.end(), Index{0}), ++batches));
  const Batch own = own_part(pending_.back(), sizes);
  engine.backward(F::cross_entropy(engine(own.inputs.astype(engine.dtype())), own.labels));
}

void Twins::serial_backward() {
  std::vector<Tensor> inputs;
  std::vector<Tensor> labels;
  for (const Batch& batch : pending_) {
    inputs.push_back(batch.inputs);
    labels.push_back(batch.labels);
  }
  serial.zero_grad();
  F::cross_entropy(serial(concat(inputs)), concat(labels)).backward();
}

void Twins::serial_step() {
  serial_backward();
  pending_.clear();
  const double limit = engine.config().gradient_clipping;
  if (limit > 0)
    serial_norm = nn::utils::clip_grad_norm_(serial.parameters(), limit).item<double>();
  serial_optimizer->step();
}

void Twins::train(int steps) {
  for (int step = 0; step < steps; ++step) {
    for (bool last = false; !last;) {
      last = engine.is_gradient_accumulation_boundary();
      backward(uneven_batch(batches));
      EXPECT_EQ(engine.step(), last);
    }
    serial_step();
  }
}

}  // namespace hearth::test
