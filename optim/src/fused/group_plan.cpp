#include "fused/group_plan.hpp"

#include <hearth/core/elementwise.hpp>

#include "base/dispatch.hpp"
#include "masters.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

bool has_master(const Algorithm& algorithm, const Tensor& parameter) {
  return algorithm.master_weights && is_16_bit_float(parameter.dtype());
}

Tensor& state_tensor(optim::ParameterState& state, const char* name) {
  const auto found = state.tensors.find(name);
  return found != state.tensors.end() ? found->second : state.tensors[name];
}

void conform(Tensor& x, Device device, DType dtype, const Shape& strides) {
  if (x.device() != device || x.dtype() != dtype) x = x.to(device).astype(dtype);
  x = with_strides(x, strides);
}

Tensor current_master(const Tensor& parameter, optim::ParameterState& state,
                      const TensorStamp& last_written) {
  Tensor& master = state_tensor(state, master_name);
  if (!master.defined()) return master = parameter.astype(float32);
  conform(master, parameter.device(), float32, strides_like(parameter));
  if (last_written != stamp_of(parameter)) master = fuse(newest_of, master, parameter);
  return master;
}

}  // namespace

TensorStamp stamp_of(const Tensor& x) { return {impl(x).storage, impl(x).storage->version}; }

FusedUpdate::Operands GroupPlan::prepare(const ParameterUpdate& update) const {
  optim::ParameterState& state = *update.state;
  FusedUpdate::Operands operands{update.parameter, update.gradient, {}, update.output};
  if (has_master(algorithm, update.parameter)) {
    operands.weight = current_master(update.parameter, state, state.stamp_);
    operands.copy = update.parameter;
  } else if (const auto master = state.tensors.find(master_name); master != state.tensors.end()) {
    state.tensors.erase(master);
  }

  const Tensor& weight = operands.weight;
  const DType dtype = algorithm.state_dtype.value_or(weight.dtype());
  const Shape strides = strides_like(weight);
  bool fresh = false;
  for (std::size_t s = 0; s < recipe.state_names.size(); ++s) {
    Tensor& x = state_tensor(state, recipe.state_names[s]);
    if (x.defined()) {
      conform(x, weight.device(), dtype, strides);
    } else {
      fresh = true;
      x = empty_strided(weight.shape(), strides, dtype, weight.device())
              .fill_(recipe.initial_state);
    }
    operands.states[s] = x;
  }
  operands.terms = recipe.terms(++state.step, fresh);
  return operands;
}

void GroupPlan::run_passes(FusedUpdate& fused) const {
  for (const UpdateRule& rule : recipe.passes) {
    if (&rule != recipe.passes.data() && algorithm.sharded_over) {
      fused.sum_totals(*algorithm.sharded_over);
    }
    fused.run(rule, gradient_factor);
  }
}

void GroupPlan::finish(const ParameterUpdate& update) const {
  if (!has_master(algorithm, update.parameter)) return;
  if (update.output.defined()) update.output.copy_(state_tensor(*update.state, master_name));
  update.state->stamp_ = stamp_of(update.parameter);
}

void GroupPlan::run() const {
  FusedUpdate fused;
  for (const ParameterUpdate& update : updates) fused.add(prepare(update));
  run_passes(fused);
  for (const ParameterUpdate& update : updates) finish(update);
}

}  // namespace hearth::detail
