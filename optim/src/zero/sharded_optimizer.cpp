#include "zero/sharded_optimizer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <hearth/core/grad_mode.hpp>
#include <limits>

#include "base/check.hpp"
#include "fused/algorithm.hpp"
#include "state/fused_update.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

template <class... Types>
bool is_one_of(const optim::Optimizer& optimizer) {
  return ((typeid(optimizer) == typeid(Types)) || ...);
}

Index size_of(const StateDict::Value& value) {
  if (const auto* array = std::get_if<DNDarray>(&value)) return array->size();
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->size();
  return -1;
}

bool is_trainable(const ShardLayout& layout, int slot) {
  return layout.bucket(layout.bucket_of(slot)).trainable;
}

struct StateEntry {
  std::size_t number = std::numeric_limits<std::size_t>::max();
  std::string name = {};
};

/// Any entry but "state.NUMBER.NAME" gets a number that no parameter has.
StateEntry parse_state_entry(std::string_view entry) {
  constexpr std::string_view section = "state.";
  if (!entry.starts_with(section)) return {};
  const char* end = entry.data() + entry.size();
  std::size_t number = 0;
  const auto [dot, error] = std::from_chars(entry.data() + section.size(), end, number);
  if (error != std::errc() || dot == end || *dot != '.') return {};
  return {number, {dot + 1, end}};
}

}  // namespace

const Algorithm* ShardedOptimizer::algorithm_of(const optim::Optimizer& optimizer) {
  using namespace optim;
  if (!is_one_of<SGD, Adam, AdamW, Adagrad, Lion, LAMB>(optimizer)) return nullptr;
  return static_cast<const FusedOptimizer&>(optimizer).algorithm_.get();
}

ShardedOptimizer::ShardedOptimizer(optim::Optimizer& optimizer, const ShardLayout& layout,
                                   ShardedWeights& weights, Communicator traffic,
                                   std::optional<DType> state_dtype)
    : optimizer_(optimizer), layout_(layout), weights_(weights), traffic_(std::move(traffic)) {
  for (optim::ParamGroup& group : optimizer.param_groups()) {
    for (Tensor& parameter : group.params) {
      slots_.push_back(layout.slot_of(parameter));
      parameter = weights.master(slots_.back());
      // A frozen one is never updated, but a group must be on one device.
      if (parameter.device() != weights.options().master_device) {
        parameter = Tensor::empty({0}, {parameter.dtype(), weights.options().master_device});
      }
      pieces_.push_back(parameter);
    }
  }
  fused_ = dynamic_cast<optim::FusedOptimizer*>(&optimizer);
  if (fused_ == nullptr) return;
  own_algorithm_ = fused_->algorithm_;
  const auto adapted = std::make_shared<Algorithm>(*own_algorithm_);
  adapted->master_weights = false;
  adapted->device.reset();
  adapted->is_an_engines = algorithm_of(optimizer) != nullptr;
  if (state_dtype) adapted->state_dtype = state_dtype;
  if (layout.is_sharded()) adapted->sharded_over = traffic_;
  fused_->algorithm_ = adapted;
}

ShardedOptimizer::~ShardedOptimizer() {
  // If nothing else holds the pieces, the optimizer has gone first.
  const auto is_held = [](const Tensor& x) { return TensorAccess::handle(x).use_count() > 1; };
  if (std::none_of(pieces_.begin(), pieces_.end(), is_held)) return;
  for (optim::ParamGroup& group : optimizer_.param_groups()) {
    for (Tensor& piece : group.params) {
      const auto found = std::find_if(pieces_.begin(), pieces_.end(),
                                      [&](const Tensor& known) { return known.is(piece); });
      if (found != pieces_.end()) piece = layout_.parameter(slots_[found - pieces_.begin()]);
    }
  }
  optimizer_.states_.clear();
  if (fused_ != nullptr) fused_->algorithm_ = own_algorithm_;
}

void ShardedOptimizer::check_groups(const char* op) const {
  const std::vector<Tensor> current = optimizer_.parameters();
  if (!std::equal(current.begin(), current.end(), pieces_.begin(), pieces_.end(),
                  [](const Tensor& a, const Tensor& b) { return a.is(b); })) {
    fail<ValueError>(
        "{}: the optimizer's parameters have changed since the Engine was made; make a new one",
        op);
  }
}

// At stage 0 too each rank takes a part, which is less work and gives all the same bits.
double ShardedOptimizer::gradient_norm(const ShardedGradients& gradients) const {
  FusedUpdate parts;
  for (const int slot : slots_) {
    if (gradients.has_gradient(slot))
      parts.add({layout_.spread(slot, gradients.sum(slot)).local()});
  }
  parts.run(ops::SquaresRule{});
  double squares = parts.empty() ? 0 : parts.total().item<double>();
  traffic_.allreduce(Tensor::from_memory(&squares, {}, float64));
  return std::sqrt(squares) / gradients.divisor();
}

void ShardedOptimizer::step(const ShardedGradients& gradients, double factor) {
  optim::StepOptions options{.grad_scale = gradients.divisor() / factor};
  std::vector<bool> changed(layout_.bucket_count());
  for (const int slot : slots_) {
    const bool steps = gradients.has_gradient(slot);
    options.grads.push_back(steps ? gradients.sum(slot) : Tensor());
    options.output_params.push_back(steps ? weights_.output(slot) : Tensor());
    if (steps) changed[layout_.bucket_of(slot)] = true;
  }
  weights_.follow_edits();
  algorithm_of(optimizer_) != nullptr ? fused_->step(options) : step_unfused(options);
  weights_.publish(changed);
}

void ShardedOptimizer::step_unfused(const optim::StepOptions& options) {
  const NoGrad no_grad;
  for (std::size_t number = 0; number < pieces_.size(); ++number) {
    const Tensor& piece = pieces_[number];
    const Tensor& sum = options.grads[number];
    piece.set_grad(sum.defined() ? sum.astype(piece.dtype()) / options.grad_scale : Tensor());
  }
  optimizer_.step();
  optimizer_.zero_grad();
  for (std::size_t number = 0; number < pieces_.size(); ++number) {
    const Tensor& output = options.output_params[number];
    if (output.defined()) output.copy_(pieces_[number]);
  }
}

int ShardedOptimizer::slot_in(const std::string& entry) const {
  const std::size_t number = parse_state_entry(entry).number;
  return number < slots_.size() ? slots_[number] : -1;
}

std::string ShardedOptimizer::entry_name(int slot, const std::string& name) const {
  const auto found = std::find(slots_.begin(), slots_.end(), slot);
  return found == slots_.end() ? "" : fmt::format("state.{}.{}", found - slots_.begin(), name);
}

StateDict ShardedOptimizer::state_dict() const {
  StateDict state;
  for (const auto& [name, value] : optimizer_.state_dict()) {
    const auto* piece = std::get_if<Tensor>(&value);
    state.set(name, piece != nullptr ? layout_.spread(slot_in(name), *piece) : value);
  }
  return state;
}

// The optimizer takes the numbers, and with that drops its tensors. The new ones then come one at a
// time, so that its device never holds the state twice.
void ShardedOptimizer::load_state_dict(const StateDict& state) {
  check_groups("load_state_dict");
  StateDict numbers;
  std::vector<std::string> arrays;
  for (const auto& [name, value] : state) {
    const int slot = slot_in(name);
    if (slot < 0 || std::holds_alternative<Scalar>(value) || name.ends_with(".step")) {
      if (slot < 0 || is_trainable(layout_, slot)) numbers.set(name, value);
      continue;
    }
    const auto* array = std::get_if<DNDarray>(&value);
    if (array != nullptr && array->split() && !array->comm().same_ranks(layout_.comm())) {
      fail<ValueError>(
          "load_state_dict: the optimizer's \"{}\" is split over other ranks than the Engine's",
          name);
    }
    if (size_of(value) != layout_.parameter(slot).size()) {
      fail<ValueError>("load_state_dict: the optimizer's \"{}\" does not fit \"{}\" of shape {}",
                       name, layout_.name(slot), layout_.parameter(slot).shape());
    }
    if (is_trainable(layout_, slot)) arrays.push_back(name);
  }
  optimizer_.load_state_dict(numbers);

  const std::vector<Device> devices = optimizer_.state_devices();
  for (const std::string& name : arrays) {
    const auto [number, key] = parse_state_entry(name);
    const Tensor piece = layout_.piece_of(slots_[number], state.at(name));
    optimizer_.state_of(pieces_[number]).tensors[key] =
        Tensor::empty(piece.shape(), {piece.dtype(), devices[number]}).copy_(piece);
  }
}

}  // namespace hearth::detail
