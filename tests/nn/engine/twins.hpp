#pragma once

// A model under an Engine, beside a plain one that sees all ranks' samples.

#include <hearth/core/elementwise.hpp>
#include <hearth/nn/engine.hpp>
#include <hearth/nn/functional.hpp>
#include <hearth/nn/layers.hpp>

#include "support/serial.hpp"

namespace hearth::test {

/// A convolution, a frozen layer, a tied pair, a layer that is never called, and a parameter of two
/// elements that is registered last and used first.
class MixedNet : public nn::Module {
 public:
  MixedNet();
  Tensor forward(const Tensor& x) override;

  nn::Conv2d& conv;
  nn::Linear &frozen, &tied_a, &unused, &tied_b, &head;
  nn::Module& gain;
};

/// With buckets so small that there are several, and most weights are sharded at stage 3.
nn::EngineConfig small_config(int stage, Index accumulation_steps = 1);
/// The same with plain SGD, and no clipping.
nn::EngineConfig sgd_config(int stage, double lr, Index accumulation_steps = 1);

/// Uneven, and empty on some ranks for some seeds.
Counts uneven_batch(unsigned seed);

struct Batch {
  Tensor inputs, labels;
};
Batch make_batch(Index size, unsigned seed);
/// This rank's rows.
Batch own_part(const Batch& batch, const Counts& sizes);

/// Whether the weights match those of a plain model. Collective.
testing::AssertionResult has_weights_of(const nn::Engine& engine, const nn::Module& plain,
                                        double tolerance);

class Twins {
 public:
  /// The configuration names SGD, AdamW or LAMB.
  explicit Twins(const nn::EngineConfig& config);

  /// One micro-batch on the engine's side, without its step.
  void backward(const Counts& sizes);
  /// Gives the plain model the gradient of all micro-batches since its last step, as one batch.
  void serial_backward();
  void serial_step();
  /// Whole accumulations of uneven micro-batches, on both sides.
  void train(int steps);
  testing::AssertionResult agree(double tolerance = 1e-5) const {
    return has_weights_of(engine, serial, tolerance);
  }

  MixedNet net;
  MixedNet serial;
  nn::Engine engine;
  std::unique_ptr<optim::Optimizer> serial_optimizer;
  double serial_norm = 0;
  unsigned batches = 0;

 private:
  std::vector<Batch> pending_;
};

}  // namespace hearth::test
