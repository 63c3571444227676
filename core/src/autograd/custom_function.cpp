#include <hearth/core/custom_function.hpp>

#include "autograd/node.hpp"
#include "base/check.hpp"

namespace hearth {
namespace {

using namespace detail;
using Tensors = Function::Tensors;

/// One call of a Function, and its backward rule.
class FunctionCall final : public FunctionContext {
 public:
  FunctionCall(const Function& function, const Tensors& inputs)
      : name_(function.name), backward_(function.backward), records_(needs_recording(inputs)) {
    for (const Tensor& x : inputs) {
      inputs_.push_back(needs_recording(x) ? std::optional(Tracked{x.shape(), x.device()})
                                           : std::nullopt);
    }
  }

  bool records() const { return records_; }

  void save_for_backward(const Tensors& tensors) override {
    if (!records_) return;
    for (const Tensor& x : tensors) {
      saved_.push_back(x.defined() ? std::optional(SavedTensor(x)) : std::nullopt);
    }
  }

  Tensors saved_tensors() const override {
    Tensors tensors;
    for (const auto& x : saved_) tensors.push_back(x ? x->get(name_.c_str()) : Tensor());
    return tensors;
  }

  bool needs_input_grad(int input) const override {
    if (input < 0 || input >= std::ssize(inputs_)) {
      fail<IndexError>("{}: input {} is not among its {}", name_, input, inputs_.size());
    }
    return inputs_[input].has_value();
  }

  void run_backward(BackwardContext& context, int outputs) const {
    if (!backward_) fail<ValueError>("backward: cannot pass through {}: it has no backward", name_);
    Tensors incoming(outputs);
    for (int output = 0; output < outputs; ++output) incoming[output] = context.gradients[output];
    Tensors gradients = backward_(*this, incoming);
    if (gradients.size() != inputs_.size()) {
      fail<ValueError>("{}: backward returned {} gradients for {} inputs", name_, gradients.size(),
                       inputs_.size());
    }
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      if (!inputs_[input] || !gradients[input].defined()) continue;
      check_gradient(input, gradients[input]);
      context.set_gradient(input, std::exchange(gradients[input], {}).detach());
    }
  }

 private:
  struct Tracked {
    Shape shape;
    Device device;
  };

  void check_gradient(int input, const Tensor& gradient) const {
    const auto& [shape, device] = *inputs_[input];
    if (gradient.shape() == shape && gradient.device() == device && is_floating(gradient.dtype())) {
      return;
    }
    fail<ValueError>(
        "{}: backward returned shape {} of {} on {} for input {}, which needs shape {} of floats "
        "on {}",
        name_, gradient.shape(), gradient.dtype(), gradient.device(), input, shape, device);
  }

  std::string name_;
  decltype(Function::backward) backward_;
  bool records_;
  std::vector<std::optional<Tracked>> inputs_;
  std::vector<std::optional<SavedTensor>> saved_;
};

}  // namespace

Tensors Function::apply(const Tensors& inputs) const {
  if (!forward) fail<ValueError>("{}: it has no forward", name);
  FunctionCall call(*this, inputs);
  Tensors outputs;
  {
    const NoGrad no_grad;
    outputs = forward(call, inputs);
  }
  // An output may be an input, whose own record must stay as it is.
  for (Tensor& y : outputs) {
    if (!y.defined()) continue;
    y = y.detach();
    if (call.records()) carries_gradient(name.c_str(), y.dtype());
  }
  if (!call.records()) return outputs;
  auto rule = [call = std::move(call), count = std::ssize(outputs)](BackwardContext& context) {
    call.run_backward(context, static_cast<int>(count));
  };
  attach_all(outputs, std::make_shared<Node>("a Function", inputs),
             with_zeros_for_absent(outputs, std::move(rule)));
  return outputs;
}

Tensor Function::only_output(Tensors outputs) const {
  if (outputs.size() != 1) {
    fail<TypeError>("{}: it has {} outputs; get them with apply()", name, outputs.size());
  }
  return std::move(outputs[0]);
}

}  // namespace hearth
