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
    if (const auto weight = followed_by(*layer).lock()) weight->is_global_ = true;
  }
}

std::weak_ptr<RankWeight> RankWeight::followed_by(const nn::Module& layer) {
  const auto* norm = dynamic_cast<const nn::BatchNorm*>(&layer);
  return norm != nullptr ? norm->rank_weight_ : std::weak_ptr<RankWeight>();
}

}  // namespace hearth::detail
