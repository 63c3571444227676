#pragma once

#include <hearth/nn/normalization.hpp>

namespace hearth::detail {

/// The buffers of the batch norms that see one rank's samples only. A checkpoint holds rank 0's, so
/// a wrapper has all ranks evaluate with those.
inline std::vector<Tensor> local_statistics(nn::Module& module) {
  std::vector<Tensor> statistics;
  for (nn::Module* layer : module.modules()) {
    const auto* norm = dynamic_cast<nn::BatchNorm*>(layer);
    if (norm == nullptr || dynamic_cast<nn::SyncBatchNorm*>(layer) != nullptr) continue;
    for (const auto& [name, buffer] : norm->named_buffers()) statistics.push_back(buffer);
  }
  return statistics;
}

}  // namespace hearth::detail
