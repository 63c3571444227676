#include "training.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <hearth/nn/engine.hpp>
#include <hearth/nn/losses.hpp>
#include <numbers>

namespace example::gpt {
namespace {

using Clock = std::chrono::steady_clock;

constexpr ht::Index reports = 10;

ht::nn::EngineConfig engine_config(const Options& options, int ranks) {
  ht::nn::EngineConfig config;
  config.train_micro_batch_size_per_gpu = (options.batch_size + ranks - 1) / ranks;
  config.optimizer =
      ht::optim::AdamWOptions{.lr = options.lr, .betas = {0.9, 0.95}, .weight_decay = 0.1};
  config.bf16.enabled = options.bf16;
  config.zero_optimization.stage = options.zero;
  return config;
}

/// Rises for a twentieth of the steps, which count from 1, and falls to a tenth along a cosine.
double learning_rate(const Options& options, ht::Index step) {
  const double done = static_cast<double>(step) / static_cast<double>(options.steps);
  constexpr double warmup = 0.05;
  if (done < warmup) return options.lr * done / warmup;
  return options.lr * (0.55 + 0.45 * std::cos(std::numbers::pi * (done - warmup) / (1 - warmup)));
}

/// Only matrices decay.
std::vector<ht::optim::ParamGroup> parameter_groups(const Model& model) {
  ht::optim::ParamGroup matrices;
  ht::optim::ParamGroup vectors{.options = {{"weight_decay", 0}}};
  for (const ht::Tensor& x : model.parameters())
    (x.ndim() > 1 ? matrices : vectors).params.push_back(x);
  return {matrices, vectors};
}

/// The mean loss and the speed since the last report. The sum stays on the device until then.
class Progress {
 public:
  explicit Progress(const Options& options) : options_(options) {}

  void add(const ht::Tensor& loss, ht::Index windows) { total_ += loss.detach() * windows; }

  void report(ht::Index step, ht::Index context) {
    const ht::Communicator world;
    const ht::Tensor total = std::exchange(total_, ht::Tensor::zeros({})).to(ht::cpu);
    world.allreduce(total);
    const auto windows =
        static_cast<double>((step - std::exchange(last_step_, step)) * options_.batch_size);
    const double loss = total.item<double>() / windows;
    if (!std::isfinite(loss)) {
      throw ht::ValueError(fmt::format("the loss is {} by step {}; try a lower --lr", loss, step));
    }
    const Clock::time_point now = Clock::now();
    const std::chrono::duration<double> elapsed = now - std::exchange(last_time_, now);
    if (world.rank() != 0) return;
    fmt::print(stderr, "step {}: loss {:.4f}, {:.0f} tokens/s\n", step, loss,
               windows * static_cast<double>(context) / elapsed.count());
  }

 private:
  const Options& options_;
  ht::Tensor total_ = ht::Tensor::zeros({});
  ht::Index last_step_ = 0;
  Clock::time_point last_time_ = Clock::now();
};

}  // namespace

ht::StateDict train(Model& model, const Options& options) {
  const ht::Communicator world;
  const ht::Index context = model.config().n_positions;
  Text text(options.text, context + 1);
  if (world.rank() == 0) {
    ht::Index parameters = 0;
    for (const ht::Tensor& x : model.parameters()) parameters += x.size();
    fmt::print(stderr, "{} parameters, {} bytes of text, {} rank(s), ZeRO stage {}\n", parameters,
               text.size(), world.size(), options.zero);
  }

  ht::nn::Engine engine = ht::nn::initialize(model, engine_config(options, world.size()),
                                             {.param_groups = parameter_groups(model)});
  Progress progress(options);
  for (ht::Index step = 1; step <= options.steps; ++step) {
    const ht::Tensor windows = text.draw(options.batch_size);
    const ht::Tensor logits = engine(windows.narrow(1, 0, context)).astype(ht::float32);
    const ht::Tensor loss = ht::nn::functional::cross_entropy(
        logits.flatten(0, 1), windows.narrow(1, 1, context).flatten());
    engine.backward(loss);
    for (auto& group : engine.optimizer().param_groups())
      group.at("lr") = learning_rate(options, step);
    engine.step();
    progress.add(loss, windows.shape(0));
    if (step * reports % options.steps < reports) progress.report(step, context);
  }
  ht::StateDict weights = engine.weights();
  engine.destroy();
  return weights;
}

}  // namespace example::gpt
