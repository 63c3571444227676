#include "capture/tape.hpp"

#include <algorithm>
#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>
#include <mutex>

#include "autograd/node.hpp"
#include "base/check.hpp"

namespace hearth::detail {
namespace {

thread_local Tape* open_tape = nullptr;
std::atomic<std::uint64_t> era = 0;
/// A device records for one thread at a time.
std::recursive_mutex recording_mutex;

[[noreturn]] void fail_replaced() {
  fail<ValueError>(
      "capture: the step replaces a tensor from outside it, as total = total + loss does, and a "
      "replay would read the old one; write to it in place, as total += loss.detach() does");
}

std::uint64_t version_of(const Tensor& x) { return impl(x).storage->version; }

}  // namespace

Tape::Tape(const Capturer::Step& step, const Capturer::Tensors& inputs, Device device)
    : device_(device),
      recorder_(*backend_for(device).recorder()),
      pool_(backend_for(device).memory()) {
  const std::lock_guard lock(recording_mutex);
  std::vector<std::uint64_t> versions;
  for (const Tensor& x : inputs) {
    inputs_.push_back(x.defined() ? empty_like(x).copy_(x) : x);
    versions.push_back(x.defined() ? version_of(inputs_.back()) : 0);
  }
  try {
    start_stretch();
    for (const Tensor& y : step(inputs_)) {
      if (y.defined()) note_use(impl(y));
      outputs_.push_back(y.defined() ? y.detach() : y);
    }
    finish_stretch();
  } catch (...) {
    set_open(false);
    recorder_.abandon();
    drop_unwritten_gradients();
    throw;
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].defined() && version_of(inputs_[i]) != versions[i]) {
      fail<ValueError>(
          "capture: the step writes to its input {}, of which it has a copy; clone() it", i);
    }
  }
  release_outside();
  era_ = era;
}

void Tape::drop_unwritten_gradients() {
  for (const Tensor& leaf : leaves_of_open_stretch_) {
    Tensor& gradient = autograd_meta(leaf).grad;
    if (gradient.defined() && pool_.holds(impl(gradient).storage->buffer.data()))
      gradient = Tensor();
  }
}

void Tape::release_outside() {
  for (const auto& [storage, version] : first_versions_) {
    if (storage.use_count() == 1) fail_replaced();
    outside_.push_back({storage, storage->version != version});
  }
  first_versions_.clear();
}

bool Tape::is_current() const {
  const auto is_as_before = [](const auto& entry) {
    const auto& [leaf, gradient] = entry;
    return TensorAccess::handle(leaf.grad()) == TensorAccess::handle(gradient);
  };
  return era_ == era && (!seed_ || *seed_ == random::get_state().seed) &&
         std::ranges::all_of(first_gradients_, is_as_before) &&
         std::ranges::none_of(outside_, [](const Outside& x) { return x.storage.expired(); });
}

void Tape::replay(const Capturer::Tensors& inputs) {
  std::vector<std::shared_ptr<Storage>> held;
  held.reserve(outside_.size());
  for (const auto& [storage, is_written] : outside_) {
    held.push_back(storage.lock());
    if (is_written) ++held.back()->version;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) inputs_[i].copy_(inputs[i]);
  }
  for (const Stretch& stretch : stretches_) {
    for (const auto& change : stretch.changes) change();
    if (stretch.graph) stretch.graph->launch();
    if (stretch.interruption) stretch.interruption();
  }
  if (std::ranges::any_of(held, [](const auto& x) { return x.use_count() == 1; })) fail_replaced();
}

Capturer::Tensors Tape::copy_of_outputs() const {
  Capturer::Tensors copies;
  for (const Tensor& y : outputs_) copies.push_back(y.defined() ? empty_like(y).copy_(y) : y);
  return copies;
}

Tape* Tape::open() {
  return memory_watchers.load(std::memory_order_relaxed) > 0 ? open_tape : nullptr;
}

void Tape::outdate_all() { ++era; }

void Tape::set_open(bool is_open) {
  memory_watchers += static_cast<int>(is_open) - static_cast<int>(open_tape != nullptr);
  open_tape = is_open ? this : nullptr;
  pool_.set_in_use(is_open);
  recorder_.set_paused(!is_open);
}

void Tape::start_stretch() {
  stretches_.emplace_back();
  recorder_.begin();
  set_open(true);
}

void Tape::finish_stretch() {
  set_open(false);
  std::unique_ptr<KernelGraph>& graph = stretches_.back().graph;
  graph = recorder_.end();
  if (graph) graph->launch();
  leaves_of_open_stretch_.clear();
}

void Tape::interrupt(const std::function<void()>& work) {
  finish_stretch();
  // A replay is outside the step's scopes.
  stretches_.back().interruption = [work, tracks = is_grad_enabled(),
                                    dtype = get_autocast_dtype()] {
    const Autocast autocast(dtype.value_or(float16), dtype.has_value());
    if (tracks) return work();
    const NoGrad no_grad;
    work();
  };
  work();
  start_stretch();
}

void Tape::repeat(std::function<void()> change) {
  stretches_.back().changes.push_back(std::move(change));
}

void Tape::run_ahead(const std::function<void()>& work) {
  set_open(false);
  try {
    work();
  } catch (...) {
    set_open(true);
    throw;
  }
  set_open(true);
}

void Tape::note_use(const TensorImpl& x) {
  if (x.device != device_) {
    fail<ValueError>(
        "capture: the step uses a tensor on {}, and a replay repeats only the work of {}; make or "
        "move it before the step, or use outside_capture",
        x.device, device_);
  }
  if (x.data == nullptr || pool_.holds(x.storage->buffer.data())) return;
  first_versions_.try_emplace(x.storage, x.storage->version);
}

void Tape::note_gradient_read(const Tensor& leaf) {
  if (known_leaves_.insert(&impl(leaf)).second) {
    first_gradients_.emplace_back(leaf, autograd_meta(leaf).grad);
  }
}

void Tape::note_gradient_written(const Tensor& leaf) {
  known_leaves_.insert(&impl(leaf));
  leaves_of_open_stretch_.push_back(leaf);
  repeat([leaf, gradient = autograd_meta(leaf).grad] { autograd_meta(leaf).grad = gradient; });
}

Tensor Tape::drift_of(int stream, const std::function<Index()>& position) {
  seed_ = random::get_state().seed;
  Tensor& drift = stretches_.back().drifts[stream];
  if (drift.defined()) return drift;
  // Not from the pool, whose blocks the stretch's earlier kernels may write to.
  run_ahead([&] { drift = Tensor::zeros({}, {int64, device_}); });
  repeat([drift, position, start = position()] { drift.fill_(position() - start); });
  return drift;
}

}  // namespace hearth::detail
