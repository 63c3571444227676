#include <algorithm>
#include <hearth/core/random.hpp>
#include <hearth/nn/module.hpp>
#include <set>

#include "autograd/recomputation.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "capture/recording.hpp"
#include "engine/sharded_init.hpp"
#include "parallel/split_batch.hpp"
#include "tensor/tensor_impl.hpp"
#include "zero/absent_parameter.hpp"

namespace hearth::nn {
namespace {

using detail::fail;

void convert(const Tensor& x, DType dtype, Device device) {
  if (x.dtype() == dtype && x.device() == device) return;
  if (detail::shards_of(x) != nullptr) return detail::convert_absent(x, dtype, device);
  x.set_data(x.detach().astype(dtype).to(device));
}

/// Gives buffers copies of their values while it lives, so that what is written to them is dropped.
class ScratchBuffers {
 public:
  explicit ScratchBuffers(const std::deque<NamedTensor>& buffers) {
    for (const auto& [name, x] : buffers) {
      if (!x.defined()) continue;
      detail::TensorImpl copy = detail::impl(detail::empty_like(x).copy_(x.detach()));
      copy.autograd = detail::impl(x).autograd;
      originals_.emplace_back(x, std::exchange(detail::impl(x), std::move(copy)));
    }
  }
  ~ScratchBuffers() {
    for (auto entry = originals_.rbegin(); entry != originals_.rend(); ++entry) {
      detail::impl(entry->first) = std::move(entry->second);
    }
  }
  ScratchBuffers(const ScratchBuffers&) = delete;
  ScratchBuffers& operator=(const ScratchBuffers&) = delete;

 private:
  std::vector<std::pair<Tensor, detail::TensorImpl>> originals_;
};

Tensor call_on_replica(Module& module, const DNDarray& x) {
  const Index drawn = random::get_state().local_position;
  Tensor y = module(x.larray());
  if (x.comm().size() > 1 && random::get_state().local_position != drawn) {
    fail<ValueError>(
        "forward: the module draws each rank's own random numbers, as dropout does, so its result "
        "would not be replicated; split the input along axis 0, or call eval()");
  }
  return y;
}

}  // namespace

Module::~Module() = default;

Tensor Module::forward(const Tensor& /*x*/) {
  fail<TypeError>("forward: this module implements no forward pass of one tensor");
}

Module::Tensors Module::forward_many(const Tensors& inputs) {
  if (inputs.size() != 1)
    fail<TypeError>("forward: this module takes 1 input, not {}", inputs.size());
  return {forward(inputs[0])};
}

Module::Tensors Module::call(Tensors inputs) {
  // A checkpoint's second run must not update running statistics again.
  std::optional<ScratchBuffers> scratch;
  if (!buffers_.empty() && detail::Recomputation::is_repeating()) scratch.emplace(buffers_);
  pre_hooks_.call(*this, inputs);
  Tensors outputs = forward_many(inputs);
  post_hooks_.call(*this, inputs, outputs);
  return outputs;
}

Tensor Module::only_output(Tensors outputs) {
  if (outputs.size() != 1) {
    fail<TypeError>("forward: this module has {} outputs; get them with call()", outputs.size());
  }
  return std::move(outputs[0]);
}

DNDarray Module::operator()(const DNDarray& x) {
  if (x.split().value_or(0) != 0) {
    fail<ValueError>(
        "forward: the input is split along axis {}; resplit it along the batch, axis 0",
        x.split().value_or(0));
  }
  Tensor local = x.split() ? detail::call_on_shard(*this, x) : call_on_replica(*this, x);
  Shape shape = local.shape();
  if (!x.split()) return {std::move(local), Partition(shape), x.comm()};
  if (shape.empty() || shape[0] != x.lshape()[0]) {
    fail<ValueError>(
        "forward: an input of shape {} gave shape {}, which does not keep the batch axis",
        x.lshape(), shape);
  }
  shape[0] = x.shape(0);
  return {std::move(local), Partition(shape, 0, x.partition().counts()), x.comm()};
}

void Module::check_new_name(const std::string& name) const {
  if (name.empty() || name.find_first_of("./") != std::string::npos) {
    fail<ValueError>(R"(module: the name "{}" is empty, or holds a "." or "/")", name);
  }
  const auto has = [&](const auto& list) {
    return std::any_of(list.begin(), list.end(),
                       [&](const auto& entry) { return entry.name == name; });
  };
  if (has(parameters_) || has(buffers_) || has(children_)) {
    fail<ValueError>("module: the name \"{}\" is taken", name);
  }
}

Module& Module::register_module(const std::string& name, std::shared_ptr<Module> child) {
  check_new_name(name);
  if (!child) fail<ValueError>("module: the child \"{}\" is null", name);
  children_.push_back({name, std::move(child)});
  return *children_.back().module;
}

Tensor& Module::register_parameter(const std::string& name, const Tensor& value) {
  check_new_name(name);
  const Tensor leaf = value.defined() && !value.is_leaf() ? value.detach() : value;
  if (leaf.defined()) detail::shard_if_asked(name, leaf.requires_grad_());
  parameters_.push_back({name, leaf});
  return parameters_.back().tensor;
}

Tensor& Module::register_buffer(const std::string& name, const Tensor& value) {
  check_new_name(name);
  buffers_.push_back({name, value});
  return buffers_.back().tensor;
}

void Module::visit(Kind kind, const std::string& path, const Visitor& visitor) const {
  const auto visit_all = [&](const std::deque<NamedTensor>& list) {
    for (const NamedTensor& entry : list) {
      if (entry.tensor.defined()) visitor(path, entry);
    }
  };
  if (kind != Kind::buffers) visit_all(parameters_);
  if (kind != Kind::parameters) visit_all(buffers_);
  for (const auto& [name, child] : children_) child->visit(kind, path + name + ".", visitor);
}

std::vector<NamedTensor> Module::distinct(Kind kind) const {
  std::vector<NamedTensor> list;
  std::set<const void*> seen;
  visit(kind, "", [&](const std::string& path, const NamedTensor& entry) {
    if (seen.insert(&detail::impl(entry.tensor)).second)
      list.push_back({path + entry.name, entry.tensor});
  });
  return list;
}

std::vector<NamedTensor> Module::named_parameters() const { return distinct(Kind::parameters); }
std::vector<NamedTensor> Module::named_buffers() const { return distinct(Kind::buffers); }

Module::Tensors Module::parameters() const {
  Tensors list;
  for (NamedTensor& entry : named_parameters()) list.push_back(std::move(entry.tensor));
  return list;
}

std::vector<NamedTensor> Module::named_tensors() const {
  std::vector<NamedTensor> list;
  visit(Kind::both, "", [&](const std::string& path, const NamedTensor& entry) {
    list.push_back({path + entry.name, entry.tensor});
  });
  return list;
}

Module::Tensors Module::own_parameters() const {
  Tensors list;
  for (const auto& [name, x] : parameters_) {
    if (x.defined()) list.push_back(x);
  }
  return list;
}

std::vector<Module*> Module::modules() {
  std::vector<Module*> list{this};
  std::set<const Module*> seen{this};
  for (std::size_t next = 0; next < list.size(); ++next) {
    for (const auto& [name, child] : list[next]->children_) {
      if (seen.insert(child.get()).second) list.push_back(child.get());
    }
  }
  return list;
}

StateDict Module::state_dict() const {
  StateDict state;
  for (const auto& [name, x] : named_tensors()) state.set(name, x.detach());
  return state;
}

void Module::load_state_dict(const StateDict& state, bool strict) {
  const StateDict own = state_dict();
  for (const auto& [name, value] : own) {
    // Older files of PyTorch's lack this count, and PyTorch loads them too.
    const bool is_optional = !strict || name.ends_with("num_batches_tracked");
    if (is_optional && !state.contains(name)) continue;
    const auto* array = std::get_if<DNDarray>(&state.at(name));
    const Shape& shape = array != nullptr ? array->shape() : state.tensor(name).shape();
    own.tensor(name).raw_data();  // Throws for a sharded one.
    if (shape != own.tensor(name).shape()) {
      fail<ValueError>("load_state_dict: \"{}\" has shape {}, where the module's has {}", name,
                       shape, own.tensor(name).shape());
    }
  }
  for (const auto& [name, value] : state) {
    if (strict && !own.contains(name))
      fail<ValueError>("load_state_dict: the module has no \"{}\"", name);
  }
  for (const auto& [name, value] : own) {
    if (!state.contains(name)) continue;
    const auto* array = std::get_if<DNDarray>(&state.at(name));
    own.tensor(name).copy_((array != nullptr ? gather(*array) : state.tensor(name)).detach());
  }
}

Module& Module::to(Device device) {
  for (const auto& [name, x] : distinct(Kind::both)) {
    convert(x, x.dtype(), device);
  }
  return *this;
}

Module& Module::to(DType dtype) {
  if (!is_floating(dtype)) fail<TypeError>("to: parameters cannot be {}", dtype);
  for (const auto& [name, x] : distinct(Kind::both)) {
    if (is_floating(x.dtype())) convert(x, dtype, x.device());
  }
  return *this;
}

Module& Module::train(bool training) {
  if (std::exchange(training_, training) != training) detail::outdate_recordings();
  for (const auto& [name, child] : children_) child->train(training);
  return *this;
}

Module& Module::requires_grad_(bool required) {
  for (const Tensor& parameter : parameters()) parameter.requires_grad_(required);
  return *this;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the module's gradients.
void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.set_grad({});
}

ModuleList::ModuleList(std::initializer_list<std::shared_ptr<Module>> modules) {
  for (const auto& child : modules) append(child);
}

Module& ModuleList::append(std::shared_ptr<Module> child) {
  return register_module(std::to_string(size()), std::move(child));
}

Module& ModuleList::operator[](Index position) const {
  return *children()[detail::resolve_key({position}, {size()})[0].start].module;
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor current = x;
  for (const auto& [name, child] : children()) current = (*child)(current);
  return current;
}

}  // namespace hearth::nn
