#include <cmath>
#include <hearth/core/capture.hpp>
#include <hearth/core/elementwise.hpp>
#include <hearth/nn/utils.hpp>

#include "base/dispatch.hpp"
#include "capture/recording.hpp"
#include "state/fused_update.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::nn::utils {
namespace {

std::vector<detail::FusedUpdate> gradients_to_clip(const char* op, const char* option, double limit,
                                                   const std::vector<Tensor>& parameters) {
  if (std::isnan(limit) || limit < 0)
    detail::fail<ValueError>("{}: {} must be at least 0, not {}", op, option, limit);
  detail::GradientReducer::complete_gradients(parameters);
  return detail::fuse_gradients(parameters);
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm) {
  const DType dtype = parameters.empty() || parameters[0].dtype() != float64 ? float32 : float64;
  if (detail::is_being_recorded() && !parameters.empty()) {
    Tensor norm = Tensor::empty({}, {dtype, parameters[0].device()});
    outside_capture([=] { norm.copy_(clip_grad_norm_(parameters, max_norm)); });
    return norm;
  }
  auto gradients = gradients_to_clip("clip_grad_norm_", "max_norm", max_norm, parameters);
  for (detail::FusedUpdate& part : gradients) part.run(ops::SquaresRule{});
  const Tensor squares = detail::total_of(gradients);
  for (detail::FusedUpdate& part : gradients) part.run(ops::ClipNormRule{max_norm, 1}, 1, squares);
  return fuse([dtype](Expr total) { return sqrt(total).astype(dtype); }, squares);
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  if (detail::is_being_recorded())
    return outside_capture([=] { clip_grad_value_(parameters, clip_value); });
  for (auto& part : gradients_to_clip("clip_grad_value_", "clip_value", clip_value, parameters)) {
    part.run(ops::ClipValueRule{clip_value});
  }
}

}  // namespace hearth::nn::utils
