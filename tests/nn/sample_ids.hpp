#pragma once

#include <hearth/core/shape.hpp>
#include <numeric>
#include <vector>

namespace hearth::test {

/// The numbers of samples, in the order in which a loader gave them.
using Ids = std::vector<Index>;

inline Ids first_ids(Index count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

inline Ids ids_of(const std::vector<Ids>& batches) {
  Ids ids;
  for (const Ids& batch : batches) ids.insert(ids.end(), batch.begin(), batch.end());
  return ids;
}

}  // namespace hearth::test
