#include "state/fused_update.hpp"

#include <algorithm>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

void* FusedUpdate::place(const Tensor& x, const Shape& strides, bool written) {
  if (!x.defined()) return nullptr;
  Tensor dense = with_strides(x, strides);
  void* data = dense.raw_data();
  if (written && !dense.is(x)) write_back_.emplace_back(x, dense);
  (written ? written_ : held_).push_back(std::move(dense));
  return data;
}

void FusedUpdate::add(const Operands& x) {
  const Index number = added_++;
  if (x.weight.size() == 0) return;
  device_ = x.weight.device();
  const Shape strides = strides_like(x.weight);
  UpdateSlot slot{place(x.weight, strides, true),
                  place(x.gradient, strides, false),
                  {},
                  place(x.copy, strides, true),
                  x.weight.size(),
                  x.terms};
  for (int s = 0; s < ops::max_update_states; ++s)
    slot.state[s] = place(x.states[s], strides, true);

  const auto dtype_of = [&](const Tensor& part) {
    return (part.defined() ? part : x.weight).dtype();
  };
  UpdateDtypes dtypes{x.weight.dtype(), dtype_of(x.gradient), dtype_of(x.states[0]), {}};
  if (x.copy.defined()) dtypes.copy = x.copy.dtype();
  auto batch = std::find_if(batches_.begin(), batches_.end(),
                            [&](const Batch& other) { return other.dtypes == dtypes; });
  if (batch == batches_.end()) batch = batches_.insert(batch, {dtypes});
  batch->slots.push_back(slot);
  batch->numbers.push_back(number);
}

void FusedUpdate::run(const UpdateRule& rule, double gradient_factor, const Tensor& shared_totals) {
  const ops::RuleTraits traits = std::visit([](const auto& chosen) { return chosen.traits; }, rule);
  for (Batch& batch : batches_) {
    if (traits.makes_totals) {
      batch.totals = Tensor::empty({std::ssize(batch.slots), ops::update_sums}, {float64, device_});
    }
    const Tensor totals = shared_totals.defined() ? shared_totals.to(device_) : batch.totals;
    backend_for(device_).update({rule, batch.dtypes, batch.slots, gradient_factor,
                                 totals.defined() ? totals.data<double>() : nullptr,
                                 shared_totals.defined()});
  }
  if (!traits.writes) return;
  std::for_each(written_.begin(), written_.end(), mark_modified);
  const NoGrad no_grad;
  for (const auto& [original, stand_in] : write_back_) original.copy_(stand_in);
}

void FusedUpdate::sum_totals(const Communicator& comm) {
  const Tensor all = Tensor::zeros({added_, ops::update_sums}, {float64, cpu});
  const auto row = [](const Tensor& x, Index i) { return x.data<double>() + i * ops::update_sums; };
  for (Batch& batch : batches_) {
    batch.totals = batch.totals.to(cpu);
    for (Index i = 0; i < std::ssize(batch.numbers); ++i) {
      std::copy_n(row(batch.totals, i), ops::update_sums, row(all, batch.numbers[i]));
    }
  }
  comm.allreduce(all);
  for (Batch& batch : batches_) {
    for (Index i = 0; i < std::ssize(batch.numbers); ++i) {
      std::copy_n(row(all, batch.numbers[i]), ops::update_sums, row(batch.totals, i));
    }
    batch.totals = batch.totals.to(device_);
  }
}

Tensor FusedUpdate::total() const {
  Tensor all;
  for (const Batch& batch : batches_) {
    Tensor part = sum(batch.totals, 0)[0];
    all = all.defined() ? all + part : part;
  }
  return all;
}

std::vector<FusedUpdate> fuse_gradients(const std::vector<Tensor>& parameters) {
  std::vector<Device> devices;
  std::vector<FusedUpdate> updates;
  for (const Tensor& parameter : parameters) {
    const Tensor gradient = parameter.grad();
    if (!gradient.defined() || gradient.size() == 0) continue;
    const auto number =
        std::find(devices.begin(), devices.end(), gradient.device()) - devices.begin();
    if (number == std::ssize(devices)) {
      devices.push_back(gradient.device());
      updates.emplace_back();
    }
    updates[number].add({gradient});
  }
  return updates;
}

Tensor total_of(const std::vector<FusedUpdate>& updates) {
  if (updates.empty()) return Tensor::zeros({}, {.dtype = float64});
  Tensor all = updates[0].total();
  for (std::size_t i = 1; i < updates.size(); ++i) all = all + updates[i].total().to(all.device());
  return all;
}

}  // namespace hearth::detail
