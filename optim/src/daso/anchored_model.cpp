#include "daso/anchored_model.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "daso/assign.hpp"

namespace hearth::detail {
namespace {

/// In float64 the mean of equal values is exact, so buffers that never change do not drift.
void average_exactly(const std::vector<Anchored>& buffers, const Communicator& node) {
  if (buffers.empty()) return;
  std::vector<Tensor> parts;
  parts.reserve(buffers.size());
  for (const Anchored& x : buffers) {
    parts.push_back(x.live.to(x.anchor.device()).astype(float64).reshape({-1}));
  }
  const Tensor total = concat(parts);
  node.allreduce(total);
  total /= node.size();
  Index start = 0;
  for (const Anchored& x : buffers) {
    x.live.copy_(total.narrow(0, start, x.live.size()).reshape(x.live.shape()));
    start += x.live.size();
  }
}

void check_shape(const char* what, const std::string& name, const Tensor& saved,
                 const Tensor& own) {
  if (saved.shape() == own.shape()) return;
  fail<ValueError>("load_state_dict: the {} of \"{}\" has shape {}, where the model's has {}", what,
                   name, saved.shape(), own.shape());
}

}  // namespace

AnchoredModel::AnchoredModel(std::vector<NamedTensor> parameters, BufferSource buffers)
    : parameters_(std::move(parameters)), buffers_(std::move(buffers)) {
  reset_anchors();
}

std::vector<NamedTensor> AnchoredModel::tensors() const {
  std::vector<NamedTensor> all = parameters_;
  for (NamedTensor& buffer : buffers_()) all.push_back(std::move(buffer));
  return all;
}

bool AnchoredModel::has_parameter(const Tensor& x) const {
  return std::any_of(parameters_.begin(), parameters_.end(),
                     [&](const NamedTensor& own) { return own.tensor.is(x); });
}

void AnchoredModel::set_anchor(const std::string& name, const Tensor& values) {
  anchors_[name] = Tensor::empty(values.shape(), {compute_dtype(values.dtype()), values.device()})
                       .copy_(values.detach());
}

void AnchoredModel::reset_anchors() {
  anchors_.clear();
  anchor_thawed_parameters();
  for (const auto& [name, x] : buffers_()) {
    if (is_floating(x.dtype())) set_anchor(name, x);
  }
}

void AnchoredModel::anchor_thawed_parameters() {
  for (const auto& [name, x] : parameters_) {
    if (x.requires_grad() && !anchors_.contains(name)) set_anchor(name, x);
  }
}

std::vector<Anchored> AnchoredModel::anchored() {
  std::vector<Anchored> result;
  const std::vector<NamedTensor> all = tensors();
  for (std::size_t number = 0; number < all.size(); ++number) {
    const auto& [name, x] = all[number];
    const bool is_buffer = number >= parameters_.size();
    const auto found = anchors_.find(name);
    if (!is_floating(x.dtype()) || (!is_buffer && found == anchors_.end())) continue;
    if (found == anchors_.end() || found->second.shape() != x.shape()) {
      fail<ValueError>("DASO: \"{}\" is new to the model, or has a new shape; call set_model",
                       name);
    }
    // The model may have been moved or converted.
    Tensor& anchor = found->second;
    anchor = anchor.to(all[0].tensor.device()).astype(compute_dtype(x.dtype()));
    if (x.size() > 0) result.push_back({name, x.detach(), anchor, is_buffer});
  }
  return result;
}

void AnchoredModel::average(const Communicator& node, bool with_parameters) {
  if (node.size() == 1) return;
  std::vector<Anchored> buffers;
  std::vector<Pending<Tensor>> means;
  for (const Anchored& x : anchored()) {
    if (x.is_buffer) {
      buffers.push_back(x);
    } else if (with_parameters) {
      means.push_back(node.iweighted_sum(x.live, 1.0 / node.size()));
    }
  }
  average_exactly(buffers, node);
  for (Pending<Tensor>& mean : means) mean.wait();
}

void AnchoredModel::merge(double share) {
  for (const Anchored& x : anchored()) {
    if (share == 1) {
      x.live.copy_(x.anchor);
      continue;
    }
    assign(x.live, x.live, x.anchor.to(x.live.device()), [&](Expr own, Expr mean) {
      const Expr merged = own + (mean - own) * share;
      // A mask of infinities has no difference.
      return x.is_buffer ? where(own == mean, mean, merged) : merged;
    });
  }
}

void AnchoredModel::broadcast_unanchored_buffers(const Communicator& comm) const {
  for (const auto& [name, x] : buffers_()) {
    if (!is_floating(x.dtype())) comm.broadcast(x.detach());
  }
}

StateDict AnchoredModel::anchors() const {
  StateDict state;
  for (const auto& [name, anchor] : anchors_) state.set(name, anchor.clone());
  return state;
}

void AnchoredModel::check_state(const StateDict& values, const StateDict& anchors) const {
  StateDict own;
  for (const auto& [name, x] : tensors()) {
    own.set(name, x);
    check_shape("replica", name, values.tensor(name), x);
    if (anchors.contains(name)) check_shape("anchor", name, anchors.tensor(name), x);
  }
  for (const StateDict* saved : {&values, &anchors}) {
    for (const auto& [name, value] : *saved) {
      if (!own.contains(name)) fail<ValueError>("load_state_dict: the model has no \"{}\"", name);
    }
  }
}

void AnchoredModel::load_state(const StateDict& values, const StateDict& anchors,
                               const Communicator& comm) {
  for (const auto& [name, x] : tensors()) {
    x.detach().copy_(values.tensor(name));
    // It was frozen when it was saved. If it is not now, its anchor must be the same everywhere.
    if (is_floating(x.dtype()) && !anchors.contains(name)) comm.broadcast(x.detach());
  }
  reset_anchors();
  for (const auto& [name, value] : anchors) set_anchor(name, anchors.tensor(name));
}

}  // namespace hearth::detail
