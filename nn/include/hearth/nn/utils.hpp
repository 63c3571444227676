#pragma once

#include <hearth/core/tensor.hpp>

namespace hearth::nn::utils {

/// Scales the gradients so that their joint 2-norm is at most `max_norm`, and returns the norm that
/// they had. Under DataParallel all ranks call it, and like the optimizer's step it first completes
/// a reduction that is still owed.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm);

/// Clamps each element of the gradients to [-clip_value, clip_value], in the same way.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace hearth::nn::utils
