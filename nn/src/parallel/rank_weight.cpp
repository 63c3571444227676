#include "parallel/rank_weight.hpp"

#include <hearth/nn/normalization.hpp>

namespace hearth::detail {

std::shared_ptr<RankWeight> RankWeight::shared_with(nn::Module& module) {
  auto weight = std::make_shared<RankWeight>();
  for (nn::Module* layer : module.modules()) {
    if (auto* norm = dynamic_cast<nn::BatchNorm*>(layer)) norm->rank_weight_ = weight;
  }
  return weight;
}

void RankWeight::make_batch_global(nn::Module& module) {
  for (nn::Module* layer : module.modules()) {
    const auto* norm = dynamic_cast<nn::BatchNorm*>(layer);
    const auto weight = norm != nullptr ? norm->rank_weight_.lock() : nullptr;
    if (weight) weight->is_global_ = true;
  }
}

}  // namespace hearth::detail
