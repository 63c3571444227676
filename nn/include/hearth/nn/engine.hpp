#pragma once

#include <hearth/nn/engine_config.hpp>
#include <hearth/nn/module.hpp>

namespace hearth::detail {
struct EngineState;
}

namespace hearth::nn {

struct EngineOptions {
  /// These take the place of the configuration's, and must outlive the engine. The optimizer has
  /// not stepped yet. While the engine lives, its groups hold this rank's shards.
  optim::Optimizer* optimizer = nullptr;
  optim::LRScheduler* lr_scheduler = nullptr;
  /// For the configuration's optimizer. By default, one group of all parameters.
  std::vector<optim::ParamGroup> param_groups = {};
  Communicator comm = {};
};

struct EngineStepOptions {
  /// Update now, with the micro-batches so far, as at the end of an epoch.
  bool ends_accumulation = false;
};

struct WeightsOptions {
  /// Give DNDarrays that are split along axis 0, so that no rank holds the model.
  bool split = false;
};

/// Trains one model on all ranks, with its state sharded as ZeRO's stage says. Every stage gives
/// the weights of one process whose batch is all ranks' micro-batches, for a loss that is a mean.
///
///     nn::Engine engine = nn::initialize(net, nn::EngineConfig::from_file("zero.json"));
///     engine.backward(cross_entropy(engine(x), labels));
///     engine.step();
///
/// The module must outlive the engine. All that concerns values is collective.
class Engine {
 public:
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  /// Not collective, so it leaves sharded parameters sharded.
  ~Engine();

  Module::Tensors call(Module::Tensors inputs);
  template <class... More>
  Tensor operator()(const Tensor& x, const More&... more) {
    return only_output(call({x, more...}));
  }

  /// The same as `loss.backward()`. The loss is scaled by itself.
  void backward(const Tensor& loss, bool retain_graph = false);
  /// Ends a micro-batch. After the last of an accumulation it clips, updates, clears the gradients
  /// and advances the schedule. Returns whether it updated, which it does not after an overflow.
  bool step(const EngineStepOptions& options = {});
  /// Drops the gradients that have been accumulated.
  void zero_grad();
  /// Gives the module all its weights on every rank, and the optimizer its parameters, without
  /// state. The engine is then of no further use.
  void destroy();

  /// What this rank's next backward pass counts for, where that is not the leading extent of the
  /// model's first input: its number of tokens, say, or of labels that are not ignored.
  void set_batch_weight(double weight);
  /// Stage 3 gathers this parameter for the forward pass of a module that it does not belong to.
  void register_external_parameter(Module& module, const Tensor& parameter);

  Module& module() const;
  /// A ValueError if there is none.
  optim::Optimizer& optimizer() const;
  /// Null if there is none.
  optim::LRScheduler* lr_scheduler() const;
  /// With all three batch sizes.
  const EngineConfig& config() const;
  const Communicator& comm() const;
  /// That of the parameters.
  DType dtype() const;

  /// Whether the next `step` is the last of an accumulation.
  bool is_gradient_accumulation_boundary() const;
  /// The accumulations that have ended, and how many of them overflowed.
  Index global_steps() const;
  Index skipped_steps() const;
  double loss_scale() const;
  /// That of the last accumulation, before clipping. It is known if it clipped or checked for
  /// overflow.
  std::optional<double> global_grad_norm() const;

  /// At the precision of its master. Each `full_` function gives a copy of the whole, on every
  /// rank, in the parameter's shape.
  Tensor full_param(const Tensor& parameter) const;
  /// The mean over the micro-batches so far, unscaled and unclipped; undefined if there is none.
  Tensor full_grad(const Tensor& parameter) const;
  /// Such as "exp_avg", on the device that keeps it; undefined if there is none.
  Tensor full_optimizer_state(const Tensor& parameter, const std::string& name) const;

  /// All that training goes on from, for any stage and number of ranks. Parameters and optimizer
  /// state are flat DNDarrays that alias the shards. A ValueError in the middle of an accumulation.
  StateDict state_dict() const;
  /// A state that does not fit changes nothing.
  void load_state_dict(const StateDict& state);

  /// The module's plain state, with weights at the precision of their masters, in host memory.
  StateDict weights(const WeightsOptions& options = {}) const;
  /// Takes a module's state, whose entries are Tensors or DNDarrays. The names must match.
  void load_weights(const StateDict& weights);

 private:
  friend Engine initialize(Module& module, const EngineConfig& config,
                           const EngineOptions& options);
  explicit Engine(std::unique_ptr<detail::EngineState> state);
  static Tensor only_output(Module::Tensors outputs);
  detail::EngineState& state() const;

  std::unique_ptr<detail::EngineState> state_;
};

/// Gives all ranks the parameters and buffers of rank 0, converts them as the configuration says,
/// and shards them. A refusal leaves the module and the optimizer as they were. Collective.
Engine initialize(Module& module, const EngineConfig& config, const EngineOptions& options = {});
Engine initialize(Module& module, const EngineConfig& config, optim::Optimizer& optimizer);

/// What `Engine::weights` gives, from a saved `Engine::state_dict`. Collective.
StateDict weights_in(const StateDict& engine_state, const WeightsOptions& options = {});

}  // namespace hearth::nn
