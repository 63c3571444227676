// An Engine's training step, and what can be asked of it.

#include <cmath>

#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "capture/recording.hpp"
#include "engine/state.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

/// A parameter that came later would never be updated.
void check_same_parameters(const EngineState& engine) {
  for (const auto& [name, x] : engine.module.named_parameters()) {
    if (engine.layout->slot_of(x) >= 0) continue;
    fail<ValueError>(
        "step: the parameter \"{}\" has been added or replaced since the Engine was made; destroy "
        "that and make a new one",
        name);
  }
}

/// Returns false, and changes no weight, if the gradients are found not to be finite.
bool update(EngineState& engine) {
  const EngineConfig& config = engine.config;
  const double limit = config.gradient_clipping;
  const bool checks =
      config.fp16.enabled || (config.bf16.enabled && config.bf16.check_grad_overflow);
  double factor = 1;
  if (limit > 0 || checks) {
    const double norm =
        engine.gradient_norm.emplace(engine.updater->gradient_norm(*engine.gradients));
    if (!std::isfinite(norm)) return false;
    if (limit > 0) factor = std::min(1.0, limit / (norm + 1e-6));
  }
  engine.updater->step(*engine.gradients, factor);
  if (engine.scheduler != nullptr) engine.scheduler->step();
  return true;
}

/// The sum over ranks of the gradients that they have not sent yet; undefined if none has one.
Tensor unreduced_gradient(const EngineState& engine, const Tensor& parameter, DType dtype) {
  const Tensor own = parameter.grad();
  bool any = own.defined();
  engine.comm.allreduce(Tensor::from_memory(&any, {}, bool_), Reduce::Or);
  if (!any) return {};
  Tensor sum = Tensor::zeros(parameter.shape(), {dtype, parameter.device()});
  if (own.defined()) sum.copy_(own);
  engine.comm.weighted_sum(sum, engine.reducer->unreduced_share());
  return sum;
}

}  // namespace

Engine::Engine(std::unique_ptr<EngineState> state) : state_(std::move(state)) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

EngineState& Engine::state() const {
  detail::refuse_recording("use an Engine");
  if (!state_) fail<ValueError>("the Engine has been destroyed, or moved from");
  return *state_;
}

Module::Tensors Engine::call(Module::Tensors inputs) {
  const Fp16Config& fp16 = config().fp16;
  for (Tensor& x : inputs) {
    if (fp16.enabled && fp16.auto_cast && x.defined() && is_floating(x.dtype()))
      x = x.astype(float16);
  }
  return module().call(std::move(inputs));
}

Tensor Engine::only_output(Module::Tensors outputs) {
  if (outputs.size() != 1) {
    fail<TypeError>("forward: this model has {} outputs; get them with call()", outputs.size());
  }
  return std::move(outputs[0]);
}

void Engine::backward(const Tensor& loss, bool retain_graph) {
  state();
  loss.backward({}, retain_graph);
}

bool Engine::step(const EngineStepOptions& options) {
  EngineState& engine = state();
  optimizer();
  engine.settle("step");
  check_same_parameters(engine);
  engine.updater->check_groups("step");
  engine.reducer->join();
  engine.gradients->end_micro_batch();
  if (!engine.at_boundary() && !options.ends_accumulation) {
    ++engine.micro_step;
    engine.prepare_micro_batch();
    return false;
  }
  if (!engine.reducer->syncs()) {
    engine.reducer->set_sync(true);
    engine.reducer->join();
  }

  const bool updated = update(engine);
  engine.gradients->clear();
  engine.micro_step = 0;
  ++engine.global_steps;
  if (!updated) ++engine.skipped_steps;
  if (engine.dynamic_scale) engine.dynamic_scale->update(!updated);
  engine.prepare_micro_batch();
  return updated;
}

void Engine::zero_grad() {
  EngineState& engine = state();
  engine.settle("zero_grad");
  engine.reducer->discard();
  engine.gradients->clear();
}

void Engine::destroy() {
  EngineState& engine = state();
  engine.settle("destroy");
  engine.reducer->discard();
  // What is no longer needed goes first, to make room for the weights.
  engine.updater.reset();
  engine.reducer.reset();
  engine.gradients.reset();
  engine.weights->hand_back();
  state_.reset();
}

void Engine::set_batch_weight(double weight) {
  state().reducer->override_weight(weight);
  state().rank_weight->override_weight(weight);
}

void Engine::register_external_parameter(Module& module, const Tensor& parameter) {
  state().gather_around(module, {parameter});
}

Module& Engine::module() const { return state().module; }
optim::LRScheduler* Engine::lr_scheduler() const { return state().scheduler; }
const EngineConfig& Engine::config() const { return state().config; }
const Communicator& Engine::comm() const { return state().comm; }
DType Engine::dtype() const { return state().weights->options().dtype; }
bool Engine::is_gradient_accumulation_boundary() const { return state().at_boundary(); }
Index Engine::global_steps() const { return state().global_steps; }
Index Engine::skipped_steps() const { return state().skipped_steps; }
double Engine::loss_scale() const { return state().loss_scale(); }
std::optional<double> Engine::global_grad_norm() const { return state().gradient_norm; }

optim::Optimizer& Engine::optimizer() const {
  if (state().optimizer == nullptr) {
    fail<ValueError>("the Engine has no optimizer; name one in the configuration, or give one");
  }
  return *state().optimizer;
}

Tensor Engine::full_param(const Tensor& parameter) const {
  const EngineState& engine = state();
  const int slot = engine.slot_of("full_param", parameter);
  engine.weights->follow_edits();
  const Tensor flat = gather(engine.layout->spread(slot, engine.weights->master(slot)));
  return flat.reshape(parameter.shape()).to(parameter.device());
}

Tensor Engine::full_grad(const Tensor& parameter) const {
  const EngineState& engine = state();
  const int slot = engine.slot_of("full_grad", parameter);
  const DType dtype = compute_dtype(parameter.dtype());
  if (engine.gatherer) engine.gatherer->settle("full_grad");
  engine.reducer->join_passes_so_far();
  Tensor sum = unreduced_gradient(engine, parameter, dtype);
  if (engine.gradients->has_gradient(slot)) {
    const Tensor flat = gather(engine.layout->spread(slot, engine.gradients->sum(slot)));
    const Tensor reduced = flat.reshape(parameter.shape()).to(parameter.device()).astype(dtype);
    sum = sum.defined() ? sum + reduced : reduced;
  }
  return sum.defined() ? sum / engine.gradients->divisor() : sum;
}

Tensor Engine::full_optimizer_state(const Tensor& parameter, const std::string& name) const {
  const EngineState& engine = state();
  const int slot = engine.slot_of("full_optimizer_state", parameter);
  const StateDict all = optimizer().state_dict();
  const std::string entry = engine.updater->entry_name(slot, name);
  if (!all.contains(entry)) return {};
  if (const auto* count = std::get_if<Scalar>(&all.at(entry))) {
    return Tensor::full({}, *count, {count->dtype(), cpu});
  }
  return gather(engine.layout->spread(slot, all.tensor(entry))).reshape(parameter.shape());
}

}  // namespace hearth::nn
