#pragma once

#include <hearth/core/tensor.hpp>
#include <vector>

namespace hearth::detail {

/// The samples that one rank holds.
struct SampleShare {
  Index epoch = 0;
  std::vector<Index> global_indices;
  std::vector<Tensor> fields;  ///< Each has one entry of axis 0 for each sample.
};

}  // namespace hearth::detail
