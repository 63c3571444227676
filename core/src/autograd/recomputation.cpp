#include "autograd/recomputation.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

thread_local Recomputation* innermost = nullptr;
thread_local std::vector<Loan> loans_held;

[[noreturn]] void fail_changed() {
  fail<ValueError>(
      "backward: a tensor that a checkpointed function reads was changed in place after the "
      "forward pass");
}

[[noreturn]] void fail_different(const std::string& how) {
  fail<ValueError>(
      "backward: a checkpointed function must do the same when it is called again, but {}", how);
}

}  // namespace

struct DroppedTensor {
  std::shared_ptr<Recomputation> source;
  std::optional<SavedTensor> value = std::nullopt;
};

class Recomputation::Running {
 public:
  Running(Recomputation& self, Stage stage) : self_(self) {
    self.outer_ = std::exchange(innermost, &self);
    self.stage_ = stage;
    ++memory_watchers;
  }
  ~Running() {
    --memory_watchers;
    innermost = std::exchange(self_.outer_, nullptr);
    self_.stage_ = Stage::waiting;
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

 private:
  Recomputation& self_;
};

Recomputation* Recomputation::current() { return innermost; }

bool Recomputation::is_repeating() {
  for (const Recomputation* run = innermost; run != nullptr; run = run->outer_) {
    if (!run->drops()) return true;
  }
  return false;
}

Recomputation::Tensors Recomputation::run(const Body& first, Body second, const Tensors& inputs) {
  const auto self = std::make_shared<Recomputation>();
  self->second_ = std::move(second);
  for (const Tensor& x : inputs) {
    self->inputs_.push_back(x.defined() ? Input{SavedTensor(x), x.requires_grad()} : Input{});
  }
  std::erase_if(loans_held, [](const Loan& loan) { return loan.lender.expired(); });
  self->loans_ = loans_held;
  self->held_by_callers_ = loans_held.size();
  Tensors outputs;
  {
    const Running running(*self, Stage::first_run);
    outputs = first(inputs);
  }
  self->end_first_run(outputs);
  if (!needs_recording(std::span<const Tensor>(outputs))) return outputs;

  // The second run may communicate, so it has a fixed place in the pass: ahead of all that needs
  // it.
  const auto node = std::make_shared<Node>("checkpoint", outputs);
  node->always_runs = true;
  node->borrowed_by_rule = self->loans_;
  Tensors tracked(outputs.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (needs_recording(outputs[k])) tracked[k] = outputs[k] = outputs[k].detach();
  }
  attach_all(tracked, node, [self, count = std::ssize(outputs)](BackwardContext& context) {
    self->recompute();
    for (int k = 0; k < count; ++k) {
      if (context.gradients[k].defined()) context.set_gradient(k, std::move(context.gradients[k]));
    }
  });
  return outputs;
}

std::shared_ptr<DroppedTensor> Recomputation::drop(const Tensor& x) {
  auto dropped = std::make_shared<DroppedTensor>(DroppedTensor{shared_from_this()});
  gaps_.push_back({dropped, x.shape(), x.dtype()});
  return dropped;
}

void Recomputation::restore(const Tensor& x, const SavedTensor& saved) {
  if (next_gap_ == gaps_.size()) fail_different("it saves more tensors");
  const Gap& gap = gaps_[next_gap_++];
  if (gap.shape != x.shape() || gap.dtype != x.dtype()) {
    fail_different(fmt::format("it saves shape {} of {} in the place of shape {} of {}", x.shape(),
                               x.dtype(), gap.shape, gap.dtype));
  }
  if (const auto dropped = gap.dropped.lock()) dropped->value = saved;
}

const SavedTensor& Recomputation::value_of(DroppedTensor& dropped) {
  // Only for a pass that enters by a tensor which the function did not return.
  if (!dropped.value) dropped.source->recompute();
  return *dropped.value;
}

void Recomputation::watch(const Tensor& x) {
  const std::shared_ptr<Storage>& storage = impl(x).storage;
  if (drops() && !storage->loan) watched_.push_back({storage});
}

void Recomputation::note_access(const std::shared_ptr<Storage>& storage, bool writes) {
  if (storage->loan) return;
  for (Recomputation* run = innermost; run != nullptr && run->drops(); run = run->outer_) {
    run->is_written_[storage] |= writes;
  }
}

void Recomputation::end_first_run(const Tensors& outputs) {
  for (const auto& [storage, is_written] : std::exchange(is_written_, {})) {
    if (!is_written) watched_.push_back({storage});
  }
  // What the function made itself is gone by now, or is an output.
  std::erase_if(watched_, [&](const Watched& entry) {
    const auto storage = entry.storage.lock();
    return !storage || std::any_of(outputs.begin(), outputs.end(), [&](const Tensor& x) {
      return x.defined() && impl(x).storage == storage;
    });
  });
  for (Watched& entry : watched_) {
    if (const auto storage = entry.storage.lock()) entry.version = storage->version;
  }
  for (const Loan& loan : loans_) loan_versions_.push_back(lender_of(loan)->version());
}

void Recomputation::check_unchanged() const {
  for (const Watched& entry : watched_) {
    const auto storage = entry.storage.lock();
    if (storage && storage->version != entry.version) fail_changed();
  }
  for (std::size_t k = 0; k < loans_.size(); ++k) {
    if (lender_of(loans_[k])->version() != loan_versions_[k]) fail_changed();
  }
}

void Recomputation::recompute() {
  if (stage_ == Stage::done) return;
  if (stage_ != Stage::waiting) {
    fail<ValueError>("backward: a checkpointed function cannot run a backward pass of its own");
  }
  check_unchanged();
  const auto held = std::span(loans_).first(held_by_callers_);
  for (const Loan& loan : held) lender_of(loan)->acquire(loan.block);
  Tensors inputs;
  for (const auto& [value, requires_grad] : inputs_) {
    inputs.push_back(value ? value->get("checkpoint").detach() : Tensor());
    if (requires_grad) autograd_meta(inputs.back()).requires_grad = true;
  }
  next_gap_ = 0;
  {
    const Running running(*this, Stage::second_run);
    const WithGrad with_grad;
    second_(inputs);
  }
  for (const Loan& loan : held) lender_of(loan)->release(loan.block);
  if (next_gap_ < gaps_.size()) fail_different("it saves fewer tensors");
  stage_ = Stage::done;
  second_ = nullptr;
  inputs_.clear();
}

void Recomputation::note_acquired(const Loan& loan) {
  loans_held.push_back(loan);
  for (Recomputation* run = innermost; run != nullptr && run->drops(); run = run->outer_) {
    run->loans_.push_back(loan);
  }
}

void Recomputation::note_released(const Loan& loan) {
  const auto last = std::find_if(loans_held.rbegin(), loans_held.rend(), [&](const Loan& held) {
    return held.block == loan.block && held.lender.lock() == loan.lender.lock();
  });
  if (last != loans_held.rend()) loans_held.erase(std::next(last).base());
}

void Recomputation::forget_loans(const Lender& lender) {
  std::erase_if(loans_held, [&](const Loan& held) {
    return held.lender.expired() || held.lender.lock().get() == &lender;
  });
}

}  // namespace hearth::detail
