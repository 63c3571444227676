#include "fused_update.hpp"

#include <algorithm>
#include <cmath>

#include "base/check.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

void check_non_negative(const char* optimizer, const optim::ParamGroup& group, const char* option) {
  if (const double value = group.at(option); !std::isfinite(value) || value < 0) {
    fail<ValueError>("{}: {} must be finite and at least 0, not {}", optimizer, option, value);
  }
}

void FusedUpdate::add(const Tensor& parameter, std::span<Tensor* const> states, Index step) {
  if (parameter.size() == 0) return;
  const Shape strides = strides_like(parameter);
  const Tensor weight = with_strides(parameter, strides);
  if (!weight.is(parameter)) write_back_.emplace_back(parameter.detach(), weight);
  const Tensor gradient = with_strides(parameter.grad(), strides);
  if (!gradient.is(parameter.grad())) gradient_copies_.push_back(gradient);
  mark_modified(parameter);

  UpdateSlot slot{weight.raw_data(), gradient.raw_data(), {}, weight.size(), step};
  for (std::size_t i = 0; i < states.size(); ++i) {
    Tensor& state = *states[i];
    if (state.defined() && state.shape() != weight.shape()) {
      fail<ValueError>("step: a parameter of shape {} has state of shape {}", weight.shape(),
                       state.shape());
    }
    state = state.defined()
                ? with_strides(state.to(weight.device()).astype(weight.dtype()), strides)
                : empty_like(weight).zero_();
    slot.state[i] = state.raw_data();
  }
  auto batch = std::find_if(batches_.begin(), batches_.end(), [&](const Batch& candidate) {
    return candidate.device == weight.device() && candidate.dtype == weight.dtype();
  });
  if (batch == batches_.end())
    batch = batches_.insert(batch, {weight.device(), weight.dtype(), {}});
  batch->slots.push_back(slot);
}

void FusedUpdate::run() {
  for (const Batch& batch : batches_)
    backend_for(batch.device).update({rule_, batch.dtype, batch.slots});
  for (const auto& [parameter, updated] : write_back_) parameter.copy_(updated);
}

}  // namespace hearth::detail
