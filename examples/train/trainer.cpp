#include "trainer.hpp"

#include <cmath>
#include <numbers>

namespace example {

namespace ht = hearth;

namespace {

ht::optim::OptimizerOptions named_optimizer(const Options& options) {
  const std::string& name = options.optimizer;
  if (name == "adam") return ht::optim::AdamOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adamw") return ht::optim::AdamWOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adagrad") return ht::optim::AdagradOptions{.lr = options.lr.value_or(0.03)};
  if (name == "lion")
    return ht::optim::LionOptions{.lr = options.lr.value_or(5e-4), .betas = {0.9, 0.99}};
  if (name == "lamb") return ht::optim::LAMBOptions{.lr = options.lr.value_or(0.01)};
  return ht::optim::SGDOptions{.lr = options.lr.value_or(0.05), .momentum = 0.9};
}

}  // namespace

ht::optim::OptimizerOptions recipe(const Options& options) {
  ht::optim::OptimizerOptions chosen = named_optimizer(options);
  std::visit(
      [&](auto& rule) { rule.weight_decay = options.weight_decay.value_or(rule.weight_decay); },
      chosen);
  return chosen;
}

void move_to_cosine(ht::optim::Optimizer& optimizer, ht::Index done, ht::Index epochs) {
  const double part = static_cast<double>(done) / static_cast<double>(epochs);
  for (ht::optim::ParamGroup& group : optimizer.param_groups()) {
    group.at("lr") = group.at("initial_lr") * (1 + std::cos(std::numbers::pi * part)) / 2;
  }
}

}  // namespace example
