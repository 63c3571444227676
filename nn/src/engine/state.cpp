#include "engine/state.hpp"

#include <algorithm>

#include "autograd/recomputation.hpp"
#include "base/check.hpp"

namespace hearth::detail {

double EngineState::loss_scale() const {
  if (dynamic_scale) return dynamic_scale->value();
  return config.fp16.enabled ? config.fp16.loss_scale : 1;
}

void EngineState::prepare_micro_batch() const {
  reducer->set_sync(reduces_every_pass || at_boundary());
  // So that the sum over the micro-batches overflows no sooner than their mean would.
  const Index terms = config.fp16.enabled ? accumulation_steps() : 1;
  gradients->set_loss_scale(loss_scale() / static_cast<double>(terms));
}

void EngineState::gather_around(nn::Module& user, const std::vector<Tensor>& parameters) {
  std::vector<int> buckets;
  for (const Tensor& x : parameters) {
    const int number = layout->bucket_of(slot_of("register_external_parameter", x));
    const bool is_new = std::find(buckets.begin(), buckets.end(), number) == buckets.end();
    if (is_new && !layout->bucket(number).resident) buckets.push_back(number);
  }
  if (buckets.empty()) return;
  using Tensors = nn::Module::Tensors;
  hooks.push_back(user.register_forward_pre_hook([this, buckets](nn::Module&, Tensors&) {
    for (const int number : buckets) {
      gatherer->acquire(number);
      Recomputation::note_acquired({gatherer, number});
    }
  }));
  hooks.push_back(
      user.register_forward_hook([this, buckets](nn::Module&, const Tensors&, Tensors&) {
        for (const int number : buckets) {
          Recomputation::note_released({gatherer, number});
          gatherer->release(number);
        }
      }));
}

int EngineState::slot_of(const char* op, const Tensor& parameter) const {
  const int slot = layout->slot_of(parameter);
  if (slot < 0) {
    fail<ValueError>("{}: the tensor of shape {} is no parameter of the Engine's model", op,
                     parameter.shape());
  }
  return slot;
}

void EngineState::settle(const char* op) const {
  if (gatherer) gatherer->settle(op);
  weights->check_in_place(op);
}

}  // namespace hearth::detail
