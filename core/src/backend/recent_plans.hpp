#pragma once

#include <algorithm>
#include <memory>
#include <vector>

namespace hearth::detail {

/// The plans used most recently. One that is dropped lives on while it is in use. Not thread-safe.
template <class Key, class Plan>
class RecentPlans {
 public:
  /// Null if there is none.
  std::shared_ptr<Plan> find(const Key& key) {
    const auto entry = std::ranges::find(entries_, key, &Entry::first);
    if (entry == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), entry, entry + 1);
    return entries_.front().second;
  }

  /// Whether `add` will drop a plan.
  bool is_full() const { return entries_.size() == capacity; }

  void add(const Key& key, std::shared_ptr<Plan> plan) {
    if (is_full()) entries_.pop_back();
    entries_.emplace(entries_.begin(), key, std::move(plan));
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<Plan>>;
  static constexpr std::size_t capacity = 32;

  std::vector<Entry> entries_;
};

}  // namespace hearth::detail
