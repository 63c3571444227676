#pragma once

#include <hearth/optim/optimizer.hpp>

namespace hearth::detail {

inline std::vector<Tensor> all_parameters(const std::vector<optim::ParamGroup>& groups) {
  std::vector<Tensor> all;
  for (const optim::ParamGroup& group : groups)
    all.insert(all.end(), group.params.begin(), group.params.end());
  return all;
}

}  // namespace hearth::detail
