#pragma once

#include <hearth/core/shape.hpp>
#include <memory>
#include <optional>
#include <vector>

namespace hearth {

/// How an array lies across ranks: its global shape, the split axis if any, and each rank's count
/// along it, in rank order. Every rank knows all of it, so checks need no messages.
class Partition {
 public:
  Partition() = default;
  /// Replicated: every rank holds the whole.
  explicit Partition(const Shape& shape);
  /// The default cut over `ranks` ranks, or replicated without `split`.
  Partition(const Shape& shape, std::optional<int> split, int ranks);
  /// The given cut; `counts` must add up to the extent of `split`.
  Partition(const Shape& shape, int split, const std::vector<Index>& counts);

  const Shape& shape() const { return shape_; }
  /// Never negative.
  std::optional<int> split() const { return split_; }

  // Along the split axis, so a ValueError for a replicated partition.
  Index count(int rank) const;
  /// Where the rank's part starts. `offset(ranks())` is where the last one ends.
  Index offset(int rank) const;
  std::vector<Index> counts() const;
  /// The rank that holds `position`.
  int owner(Index position) const;
  /// The number of ranks that it is cut over.
  int ranks() const;
  /// Another shape with the same counts, along its axis `split`.
  Partition same_cut(const Shape& shape, int split) const;

  Shape local_shape(int rank) const;
  /// Whether it is the default cut, or replicated.
  bool is_balanced() const;

  friend bool operator==(const Partition& a, const Partition& b);

 private:
  Shape shape_;
  std::optional<int> split_;
  std::shared_ptr<const std::vector<Index>> offsets_;  // One more than there are ranks.
};

}  // namespace hearth
