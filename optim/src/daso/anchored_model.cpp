#include "daso/anchored_model.hpp"

#include <algorithm>
#include <bit>
#include <hearth/core/tensor_functions.hpp>

#include "base/check.hpp"
#include "base/dispatch.hpp"
#include "daso/assign.hpp"
#include "masters.hpp"

namespace hearth::detail {
namespace {

/// Updates below a 16-bit parameter's last place live in its master, which must be what travels.
Tensor precise_form(const Tensor& parameter, const optim::Optimizer& optimizer) {
  const Tensor own = parameter.detach();
  Tensor master = optimizer.master_of(parameter);
  if (!master.defined()) return own.astype(float32);
  assign(master, master, own.to(master.device()), &newest_of);
  return master;
}

void check_form(const char* what, const std::string& name, const Tensor& saved, const Tensor& own) {
  if (saved.shape() == own.shape() && kind_of(saved.dtype()) == kind_of(own.dtype())) return;
  fail<ValueError>(
      "load_state_dict: the {} of \"{}\" is {} of shape {}, where the model has {} of shape {}",
      what, name, saved.dtype(), saved.shape(), own.dtype(), own.shape());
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

const Tensor& AnchoredModel::set_anchor(const std::string& name, const Tensor& values) {
  return anchors_[name] =
             Tensor::empty(values.shape(), {compute_dtype(values.dtype()), values.device()})
                 .copy_(values.detach());
}

void AnchoredModel::reset_anchors() {
  anchors_.clear();
  anchor_thawed_parameters();
  for (const auto& [name, x] : buffers_()) {
    if (is_floating(x.dtype())) set_anchor(name, x);
  }
}

std::vector<Tensor> AnchoredModel::anchor_thawed_parameters() {
  std::vector<Tensor> added;
  for (const auto& [name, x] : parameters_) {
    if (x.requires_grad() && !anchors_.contains(name)) added.push_back(set_anchor(name, x));
  }
  return added;
}

void AnchoredModel::anchor_differing_parameters(const Communicator& comm) {
  std::vector<NamedTensor> frozen;
  std::vector<Index> extremes;
  for (const auto& [name, x] : parameters_) {
    if (anchors_.contains(name) || !is_floating(x.dtype())) continue;
    frozen.push_back({name, x});
    const auto checksum =
        std::bit_cast<Index>(sum(x.detach(), {}, {.dtype = float64}).item<double>());
    extremes.insert(extremes.end(), {checksum, ~checksum});
  }
  if (frozen.empty()) return;
  comm.allreduce(Tensor::from_memory(extremes.data(), {std::ssize(extremes)}, int64), Reduce::Max);
  for (std::size_t i = 0; i < frozen.size(); ++i) {
    if (extremes[2 * i] == ~extremes[2 * i + 1]) continue;
    comm.broadcast(set_anchor(frozen[i].name, frozen[i].tensor));
  }
}

std::vector<Anchored> AnchoredModel::anchored(const optim::Optimizer& optimizer) {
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
    if (x.size() == 0) continue;
    if (is_buffer || !is_16_bit_float(x.dtype())) {
      result.push_back({name, x.detach(), anchor, is_buffer});
    } else {
      result.push_back({name, precise_form(x, optimizer), anchor, false, x.detach()});
    }
  }
  return result;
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
    check_form("replica", name, values.tensor(name), x);
    if (anchors.contains(name)) check_form("anchor", name, anchors.tensor(name), x);
  }
  for (const auto& [name, x] : buffers_()) {
    if (!is_floating(x.dtype()) || anchors.contains(name)) continue;
    fail<ValueError>("load_state_dict: the anchor of \"{}\" is missing", name);
  }
  for (const StateDict* saved : {&values, &anchors}) {
    for (const auto& [name, value] : *saved) {
      if (!own.contains(name)) fail<ValueError>("load_state_dict: the model has no \"{}\"", name);
    }
  }
}

void AnchoredModel::load_state(const StateDict& values, const StateDict& anchors) {
  for (const auto& [name, x] : tensors()) x.detach().copy_(values.tensor(name));
  anchors_.clear();
  for (const auto& [name, value] : anchors) set_anchor(name, anchors.tensor(name));
}

}  // namespace hearth::detail
