#include <algorithm>
#include <hearth/core/communicator.hpp>
#include <hearth/core/partition.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::fail;

std::shared_ptr<const std::vector<Index>> offsets_of(const std::vector<Index>& counts,
                                                     Index extent) {
  auto offsets = std::make_shared<std::vector<Index>>(1, 0);
  offsets->reserve(counts.size() + 1);
  for (const Index count : counts) {
    if (count < 0 || count > extent - offsets->back()) break;
    offsets->push_back(offsets->back() + count);
  }
  if (counts.empty() || offsets->size() != counts.size() + 1 || offsets->back() != extent) {
    fail<ValueError>("partition: the counts {} do not cut an axis of length {}",
                     Shape(counts.begin(), counts.end()), extent);
  }
  return offsets;
}

void check_rank_below(int rank, int end) {
  if (rank < 0 || rank >= end) fail<IndexError>("partition: rank {} is outside [0, {})", rank, end);
}

}  // namespace

Partition::Partition(const Shape& shape) : shape_(shape) {
  detail::checked_size("partition", shape);
}

Partition::Partition(const Shape& shape, std::optional<int> split, int ranks) : Partition(shape) {
  if (!split) return;
  if (ranks < 1) fail<ValueError>("partition: expected at least one rank, got {}", ranks);
  const int axis = detail::checked_axis("split", *split, shape.size());
  split_ = axis;
  offsets_ = offsets_of(even_counts(shape[axis], ranks), shape[axis]);
}

Partition::Partition(const Shape& shape, int split, const std::vector<Index>& counts)
    : Partition(shape) {
  const int axis = detail::checked_axis("split", split, shape.size());
  split_ = axis;
  offsets_ = offsets_of(counts, shape[axis]);
}

int Partition::ranks() const {
  if (!split_) fail<ValueError>("partition: a replicated array has no cut; use its shape");
  return static_cast<int>(offsets_->size()) - 1;
}

Index Partition::count(int rank) const {
  check_rank_below(rank, ranks());
  return (*offsets_)[rank + 1] - (*offsets_)[rank];
}

Index Partition::offset(int rank) const {
  check_rank_below(rank, ranks() + 1);
  return (*offsets_)[rank];
}

std::vector<Index> Partition::counts() const {
  std::vector<Index> counts(ranks());
  for (int rank = 0; rank < ranks(); ++rank) counts[rank] = count(rank);
  return counts;
}

int Partition::owner(Index position) const {
  if (!split_) fail<ValueError>("owner: every rank holds all of a replicated array");
  if (position < 0 || position >= offsets_->back()) {
    fail<IndexError>("owner: position {} is outside [0, {})", position, offsets_->back());
  }
  const auto next = std::upper_bound(offsets_->begin(), offsets_->end(), position);
  return static_cast<int>(next - offsets_->begin()) - 1;
}

Partition Partition::same_cut(const Shape& shape, int split) const {
  Partition result(shape);
  const int axis = detail::checked_axis("split", split, shape.size());
  if (!split_ || shape[axis] != offsets_->back()) {
    fail<ValueError>("partition: axis {} of {} does not match a split axis of {}", split, shape,
                     shape_);
  }
  result.split_ = axis;
  result.offsets_ = offsets_;
  return result;
}

Shape Partition::local_shape(int rank) const {
  Shape shape = shape_;
  if (split_) shape[*split_] = count(rank);
  return shape;
}

bool Partition::is_balanced() const {
  return !split_ || counts() == even_counts(offsets_->back(), ranks());
}

bool operator==(const Partition& a, const Partition& b) {
  return a.split_ == b.split_ && a.shape_ == b.shape_ &&
         (a.offsets_ == b.offsets_ || *a.offsets_ == *b.offsets_);
}

}  // namespace hearth
