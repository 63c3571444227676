#include "comm/node_layout.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace hearth::detail {

NodeLayout::NodeLayout(int rank, const std::vector<int>& keys) : rank_(rank) {
  std::map<int, int> numbers;
  for (const int key : keys) {
    const auto [entry, is_new] = numbers.try_emplace(key, node_count());
    if (is_new) members_.emplace_back();
    std::vector<int>& ranks = members_[entry->second];
    if (size() == rank) local_rank_ = static_cast<int>(ranks.size());
    ranks.push_back(size());
    widest_ = std::max(widest_, static_cast<int>(ranks.size()));
    nodes_.push_back(entry->second);
  }
}

NodeLayout NodeLayout::apart(int rank, int size) {
  std::vector<int> keys(size);
  std::iota(keys.begin(), keys.end(), 0);
  return {rank, keys};
}

}  // namespace hearth::detail
