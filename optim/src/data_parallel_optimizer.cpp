#include <hearth/optim/data_parallel_optimizer.hpp>

#include "state/gradient_reducer.hpp"

namespace hearth::optim {

void DataParallelOptimizer::step() {
  if (const auto reducer = reducer_.lock()) {
    reducer->catch_up(reductions_seen_);
    reductions_seen_ = reducer->reductions();
  }
  optimizer_.step();
}

void DataParallelOptimizer::zero_grad(bool set_to_none) {
  if (const auto reducer = reducer_.lock()) reductions_seen_ = reducer->reductions();
  optimizer_.zero_grad(set_to_none);
}

}  // namespace hearth::optim
