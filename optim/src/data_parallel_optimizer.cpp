#include <hearth/core/capture.hpp>
#include <hearth/optim/data_parallel_optimizer.hpp>

#include "capture/recording.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::optim {

using detail::GradientReducer;

void DataParallelOptimizer::finish_reduction() {
  if (detail::is_being_recorded()) return outside_capture([this] { finish_reduction(); });
  const std::vector<Tensor> parameters = optimizer_.parameters();
  GradientReducer::complete_gradients(parameters);
  GradientReducer::expect_new_gradients(parameters);
}

void DataParallelOptimizer::step() {
  if (detail::is_being_recorded()) return outside_capture([this] { step(); });
  finish_reduction();
  optimizer_.step();
}

void DataParallelOptimizer::zero_grad(bool set_to_none) {
  GradientReducer::expect_new_gradients(optimizer_.parameters());
  optimizer_.zero_grad(set_to_none);
}

}  // namespace hearth::optim
