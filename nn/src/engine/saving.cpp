// An Engine's state and weights as StateDicts. docs/zero.md has the entries.

#include <algorithm>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "engine/state.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

constexpr Index format_version = 1;

/// The module's parameters under each of their names, with their slots, and its buffers with -1.
struct ModuleEntry {
  std::string name;
  Tensor tensor;
  int slot;
};

std::vector<ModuleEntry> entries_of(const EngineState& engine) {
  std::vector<ModuleEntry> entries;
  for (auto& [name, x] : engine.module.named_tensors()) {
    entries.push_back({std::move(name), x, engine.layout->slot_of(x)});
  }
  return entries;
}

StateDict model_state(const EngineState& engine) {
  engine.weights->follow_edits();
  StateDict state;
  state.set("format", Scalar(format_version));
  for (const auto& [name, x, slot] : entries_of(engine)) {
    if (slot < 0) {
      state.set("buffers." + name, x.detach());
    } else if (name != engine.layout->name(slot)) {
      state.set("tied." + name, Scalar(Index{slot}));
    } else {
      // The slot comes first, so that this is never empty, and so that ties can name it.
      std::vector<Index> form{slot};
      form.insert(form.end(), x.shape().begin(), x.shape().end());
      state.set("forms." + name, Tensor::from_vector(form, {}, {.device = cpu}));
      state.set("parameters." + name, engine.layout->spread(slot, engine.weights->master(slot)));
    }
  }
  return state;
}

void check_format(const char* op, const StateDict& state) {
  if (!state.contains("format")) fail<ValueError>("{}: the state is not that of an Engine", op);
  if (const auto version = state.scalar("format").to<Index>(); version != format_version) {
    fail<ValueError>("{}: the state has format {}, and this version of Hearth reads format {}", op,
                     version, format_version);
  }
}

Shape shape_of(const char* op, const std::string& name, const StateDict::Value& value,
               const Communicator* comm = nullptr) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->shape();
  const auto* array = std::get_if<DNDarray>(&value);
  if (array == nullptr) fail<TypeError>("{}: \"{}\" is not an array", op, name);
  if (comm != nullptr && array->split() && !array->comm().same_ranks(*comm)) {
    fail<ValueError>("{}: \"{}\" is split over other ranks than the Engine's", op, name);
  }
  return array->shape();
}

Tensor whole(const StateDict::Value& value) {
  const auto* array = std::get_if<DNDarray>(&value);
  return array != nullptr ? gather(*array) : std::get<Tensor>(value).detach();
}

struct Form {
  Index slot;
  Shape shape;
};

Form form_of(const char* op, const StateDict& state, const std::string& name) {
  const std::vector<Index> words = state.tensor("forms." + name).tolist<Index>();
  if (words.empty()) fail<ValueError>("{}: \"forms.{}\" is empty", op, name);
  Form form{words[0], {words.begin() + 1, words.end()}};
  if (shape_of(op, name, state.at("parameters." + name)) != Shape{checked_size(op, form.shape)}) {
    fail<ValueError>("{}: \"parameters.{}\" does not fill shape {}", op, name, form.shape);
  }
  return form;
}

void check_shape(const char* op, const ModuleEntry& entry, const Shape& saved) {
  if (saved == entry.tensor.shape()) return;
  fail<ValueError>("{}: \"{}\" has shape {}, where the model's has {}", op, entry.name, saved,
                   entry.tensor.shape());
}

void check_no_more(const char* op, const StateDict& saved,
                   const std::vector<ModuleEntry>& entries) {
  StateDict own;
  for (const ModuleEntry& entry : entries) own.set(entry.name, Scalar(0));
  for (const auto& [name, value] : saved) {
    if (!own.contains(name)) fail<ValueError>("{}: the model has no \"{}\"", op, name);
  }
}

/// Each source has been checked. A tied parameter's later names may be left out.
void assign_all(const EngineState& engine, const std::vector<ModuleEntry>& entries,
                const StateDict& sources) {
  for (const auto& [name, x, slot] : entries) {
    if (slot < 0) {
      x.detach().copy_(whole(sources.at(name)));
    } else if (name == engine.layout->name(slot)) {
      engine.weights->assign(slot, sources.at(name));
    }
  }
  engine.weights->publish(std::vector(engine.layout->bucket_count(), true));
}

Index count_in(const StateDict& state, const char* name) {
  const auto count = state.scalar(name).to<Index>();
  if (count < 0) fail<ValueError>("load_state_dict: \"{}\" is {}", name, count);
  return count;
}

void load_optimizer(const EngineState& engine, const StateDict& state) {
  const StateDict schedule = state.section("scheduler.");
  if (schedule.empty() != (engine.scheduler == nullptr)) {
    fail<ValueError>("load_state_dict: {} has a schedule, and {} has none",
                     schedule.empty() ? "the Engine" : "the state",
                     schedule.empty() ? "the state" : "the Engine");
  }
  if (engine.scheduler == nullptr)
    return engine.updater->load_state_dict(state.section("optimizer."));
  const StateDict before = engine.scheduler->state_dict();
  engine.scheduler->load_state_dict(schedule);
  try {
    engine.updater->load_state_dict(state.section("optimizer."));
  } catch (...) {
    engine.scheduler->load_state_dict(before);
    throw;
  }
}

}  // namespace

StateDict Engine::state_dict() const {
  const EngineState& engine = state();
  engine.settle("state_dict");
  if (engine.micro_step != 0) {
    fail<ValueError>(
        "state_dict: {} of {} micro-batches have been accumulated, and would be lost; save after "
        "the step that updates",
        engine.micro_step, engine.accumulation_steps());
  }
  StateDict state = model_state(engine);
  state.set("global_steps", Scalar(engine.global_steps));
  state.set("skipped_steps", Scalar(engine.skipped_steps));
  if (engine.updater) state.merge("optimizer.", engine.updater->state_dict());
  if (engine.scheduler != nullptr) state.merge("scheduler.", engine.scheduler->state_dict());
  if (engine.dynamic_scale) state.merge("loss_scale.", engine.dynamic_scale->state_dict());
  return state;
}

void Engine::load_state_dict(const StateDict& state) {
  constexpr const char* op = "load_state_dict";
  EngineState& engine = this->state();
  engine.settle(op);
  check_format(op, state);
  const std::vector<ModuleEntry> entries = entries_of(engine);
  StateDict sources = state.section("parameters.");
  sources.merge("", state.section("buffers."));
  check_no_more(op, sources, entries);
  for (const ModuleEntry& entry : entries) {
    if (entry.slot >= 0 && entry.name != engine.layout->name(entry.slot)) continue;
    const Shape stored = shape_of(op, entry.name, sources.at(entry.name), &engine.comm);
    check_shape(op, entry, entry.slot < 0 ? stored : form_of(op, state, entry.name).shape);
  }
  const Index global_steps = count_in(state, "global_steps");
  const Index skipped_steps = count_in(state, "skipped_steps");
  std::optional<DynamicLossScale> scale = engine.dynamic_scale;
  const StateDict saved_scale = state.section("loss_scale.");
  if (scale && !saved_scale.empty()) scale->load_state_dict(saved_scale);
  if (engine.updater) load_optimizer(engine, state);

  zero_grad();
  assign_all(engine, entries, sources);
  engine.dynamic_scale = scale;
  engine.global_steps = global_steps;
  engine.skipped_steps = skipped_steps;
  engine.micro_step = 0;
  engine.prepare_micro_batch();
}

StateDict Engine::weights(const WeightsOptions& options) const {
  state().settle("weights");
  return weights_in(model_state(state()), options);
}

void Engine::load_weights(const StateDict& weights) {
  constexpr const char* op = "load_weights";
  const EngineState& engine = state();
  engine.settle(op);
  const std::vector<ModuleEntry> entries = entries_of(engine);
  check_no_more(op, weights, entries);
  for (const ModuleEntry& entry : entries) {
    const bool is_alias = entry.slot >= 0 && entry.name != engine.layout->name(entry.slot);
    if (is_alias && !weights.contains(entry.name)) continue;
    check_shape(op, entry, shape_of(op, entry.name, weights.at(entry.name), &engine.comm));
  }
  assign_all(engine, entries, weights);
}

StateDict weights_in(const StateDict& engine_state, const WeightsOptions& options) {
  constexpr const char* op = "weights_in";
  check_format(op, engine_state);
  StateDict weights;
  std::map<Index, std::string> names;
  for (const auto& [name, flat] : engine_state.section("parameters.")) {
    const auto [slot, shape] = form_of(op, engine_state, name);
    names[slot] = name;
    const auto* array = std::get_if<DNDarray>(&flat);
    if (options.split && array != nullptr && !shape.empty()) {
      weights.set(name, array->to(cpu).reshape(shape, 0).copy());
    } else {
      weights.set(name, whole(flat).to(cpu).reshape(shape));
    }
  }
  const StateDict ties = engine_state.section("tied.");
  for (const auto& [name, slot] : ties) {
    weights.set(name, StateDict::Value(weights.at(names[ties.scalar(name).to<Index>()])));
  }
  for (const auto& [name, buffer] : engine_state.section("buffers.")) {
    weights.set(name, whole(buffer).to(cpu).clone());
  }
  return weights;
}

}  // namespace hearth::nn
