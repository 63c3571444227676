#include <hearth/optim/data_parallel_optimizer.hpp>

#include "param_groups.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::optim {

using detail::all_parameters;
using detail::GradientReducer;

void DataParallelOptimizer::step() {
  const std::vector<Tensor> parameters = all_parameters(optimizer_.param_groups());
  GradientReducer::complete_gradients(parameters);
  GradientReducer::expect_new_gradients(parameters);
  optimizer_.step();
}

void DataParallelOptimizer::zero_grad(bool set_to_none) {
  GradientReducer::expect_new_gradients(all_parameters(optimizer_.param_groups()));
  optimizer_.zero_grad(set_to_none);
}

}  // namespace hearth::optim
