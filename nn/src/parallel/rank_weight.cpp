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

}  // namespace hearth::detail
