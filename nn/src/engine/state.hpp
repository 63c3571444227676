#pragma once

#include <hearth/nn/engine.hpp>

#include "parallel/rank_weight.hpp"
#include "state/gradient_reducer.hpp"
#include "zero/layer_gatherer.hpp"
#include "zero/loss_scale.hpp"
#include "zero/sharded_optimizer.hpp"

namespace hearth::detail {

/// Members refer to those above them.
struct EngineState {
  EngineState(nn::Module& module, nn::EngineConfig config, Communicator comm)
      : module(module), config(std::move(config)), comm(std::move(comm)) {}

  Index accumulation_steps() const { return config.gradient_accumulation_steps.value_or(1); }
  bool at_boundary() const { return micro_step + 1 == accumulation_steps(); }
  double loss_scale() const;
  /// Tells the reducer how to treat the passes of the coming micro-batch.
  void prepare_micro_batch() const;
  /// Has stage 3 gather these parameters around each call of the module.
  void gather_around(nn::Module& user, const std::vector<Tensor>& parameters);
  /// A ValueError for a tensor that is no parameter of the module.
  int slot_of(const char* op, const Tensor& parameter) const;
  /// Before anything else that is collective. At stage 3 it also meets ranks that do otherwise.
  void settle(const char* op) const;

  nn::Module& module;
  nn::EngineConfig config;
  Communicator comm;

  std::unique_ptr<optim::Optimizer> own_optimizer;
  std::unique_ptr<optim::LRScheduler> own_scheduler;
  optim::Optimizer* optimizer = nullptr;
  optim::LRScheduler* scheduler = nullptr;

  std::unique_ptr<ShardLayout> layout;
  std::unique_ptr<ShardedWeights> weights;
  std::shared_ptr<LayerGatherer> gatherer;  ///< If any weights are not resident.
  std::shared_ptr<ShardedGradients> gradients;
  std::shared_ptr<GradientReducer> reducer;
  std::shared_ptr<RankWeight> rank_weight;
  std::unique_ptr<ShardedOptimizer> updater;  ///< If there is an optimizer.
  std::optional<DynamicLossScale> dynamic_scale;
  std::vector<HookHandle> hooks;

  bool reduces_every_pass = false;
  Index micro_step = 0;  ///< In this accumulation.
  Index global_steps = 0;
  Index skipped_steps = 0;
  std::optional<double> gradient_norm;
};

}  // namespace hearth::detail
