#include <hearth/nn/losses.hpp>

#include "base/check.hpp"

namespace hearth::nn {
namespace {

using Tensors = Module::Tensors;

template <class Function, class Options>
Tensors loss_of(const char* name, Function function, const Tensors& inputs,
                const Options& options) {
  if (inputs.size() != 2) {
    detail::fail<TypeError>("{}: expected a prediction and a target, got {} input(s)", name,
                            inputs.size());
  }
  return {function(inputs[0], inputs[1], options)};
}

/// A copy, so that moving or loading the module leaves the caller's tensor alone.
Tensor own(const Tensor& weight) { return weight.defined() ? weight.detach().clone() : weight; }

}  // namespace

BCELoss::BCELoss(BCELossOptions options) : options_(std::move(options)) {
  options_.weight = register_buffer("weight", own(options_.weight));
}

BCEWithLogitsLoss::BCEWithLogitsLoss(BCEWithLogitsLossOptions options)
    : options_(std::move(options)) {
  options_.weight = register_buffer("weight", own(options_.weight));
  options_.pos_weight = register_buffer("pos_weight", own(options_.pos_weight));
}

CrossEntropyLoss::CrossEntropyLoss(CrossEntropyLossOptions options) : options_(std::move(options)) {
  options_.weight = register_buffer("weight", own(options_.weight));
}

NLLLoss::NLLLoss(NLLLossOptions options) : options_(std::move(options)) {
  options_.weight = register_buffer("weight", own(options_.weight));
}

Tensors MSELoss::forward_many(const Tensors& inputs) {
  return loss_of("MSELoss", functional::mse_loss, inputs, options_);
}

Tensors L1Loss::forward_many(const Tensors& inputs) {
  return loss_of("L1Loss", functional::l1_loss, inputs, options_);
}

Tensors SmoothL1Loss::forward_many(const Tensors& inputs) {
  return loss_of("SmoothL1Loss", functional::smooth_l1_loss, inputs, options_);
}

Tensors HuberLoss::forward_many(const Tensors& inputs) {
  return loss_of("HuberLoss", functional::huber_loss, inputs, options_);
}

Tensors BCELoss::forward_many(const Tensors& inputs) {
  return loss_of("BCELoss", functional::binary_cross_entropy, inputs, options_);
}

Tensors BCEWithLogitsLoss::forward_many(const Tensors& inputs) {
  return loss_of("BCEWithLogitsLoss", functional::binary_cross_entropy_with_logits, inputs,
                 options_);
}

Tensors CrossEntropyLoss::forward_many(const Tensors& inputs) {
  return loss_of("CrossEntropyLoss", functional::cross_entropy, inputs, options_);
}

Tensors NLLLoss::forward_many(const Tensors& inputs) {
  return loss_of("NLLLoss", functional::nll_loss, inputs, options_);
}

Tensors KLDivLoss::forward_many(const Tensors& inputs) {
  return loss_of("KLDivLoss", functional::kl_div, inputs, options_);
}

}  // namespace hearth::nn
