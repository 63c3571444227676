// Basic indexing, to read and to write. Any key selects a view whose elements stay on their ranks;
// only dropping the split axis or reversing it then moves them.

#include <algorithm>

#include "array/access.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/index_origin.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace detail {
namespace {

using Kind = AxisSelection::Kind;

/// What a key does to the split axis, beyond narrowing it.
enum class SplitAxis : std::uint8_t { kept, reversed, dropped };

struct KeyedView {
  DNDarray view;  ///< Still has the split axis, in ascending order.
  SplitAxis change = SplitAxis::kept;
  int axis = 0;  ///< The split axis of `view`, if it has one.
};

Indexer as_indexer(const AxisSelection& entry) {
  if (entry.kind == Kind::new_axis) return newaxis;
  if (entry.kind == Kind::single) return entry.start;
  if (entry.length == 0) return Slice{entry.start, entry.start};
  const Index stop = entry.start + (entry.length - 1) * entry.step + (entry.step > 0 ? 1 : -1);
  return Slice{entry.start, stop < 0 ? std::nullopt : std::optional(stop), entry.step};
}

AxisSelection ascending(const AxisSelection& entry) {
  if (entry.kind == Kind::single) return {Kind::range, entry.start, 1, 1};
  if (entry.length <= 1) return {Kind::range, entry.start, entry.length, 1};
  if (entry.step > 0) return entry;
  return {Kind::range, entry.start + (entry.length - 1) * entry.step, entry.length, -entry.step};
}

/// How many positions of an ascending range lie before `limit`.
Index count_before(const AxisSelection& range, Index limit) {
  if (limit <= range.start) return 0;
  return std::min(range.length, ceil_div(limit - range.start, range.step));
}

/// Narrows an ascending range of the split axis to this rank, and returns every rank's count.
Counts localise(AxisSelection& range, const Partition& partition, int own) {
  Counts counts(partition.ranks());
  for (int rank = 0; rank < partition.ranks(); ++rank) {
    const Index begin = partition.offset(rank);
    counts[rank] = count_before(range, begin + partition.count(rank)) - count_before(range, begin);
  }
  const Index begin = partition.offset(own);
  range.start =
      counts[own] == 0 ? 0 : range.start + count_before(range, begin) * range.step - begin;
  range.length = counts[own];
  return counts;
}

KeyedView select(const DNDarray& x, const Indexers& key) {
  if (!x.split()) {
    Tensor local = x.local().index(key);
    Partition partition(local.shape());
    return {view_of(x, std::move(local), std::move(partition))};
  }
  KeyedView result;
  Indexers local_key;
  Shape shape;
  Counts counts;
  int source_axis = 0;
  for (AxisSelection entry : resolve_key(key, x.shape())) {
    if (entry.kind == Kind::new_axis) {
      shape.push_back(1);
    } else if (source_axis++ == x.split()) {
      if (entry.step < 0) result.change = SplitAxis::reversed;
      if (entry.kind == Kind::single) result.change = SplitAxis::dropped;
      result.axis = shape.size();
      entry = ascending(entry);
      shape.push_back(entry.length);
      counts = localise(entry, x.partition(), x.comm().rank());
    } else if (entry.kind == Kind::range) {
      shape.push_back(entry.length);
    }
    local_key.push_back(as_indexer(entry));
  }
  result.view = view_of(x, x.local().index(local_key), Partition(shape, result.axis, counts));
  return result;
}

/// `x` with its split axis, `axis`, in reverse, and cut as `target`.
DNDarray reversed(const DNDarray& x, int axis, const Partition& target) {
  const Placement mirrored = [&, forward = placement_of(x.partition())](int rank) {
    Block block = forward(rank);
    block.origin[axis] = x.shape()[axis] - block.origin[axis] - block.shape[axis];
    return block;
  };
  check_capacity("index", target, x.dtype(), x);
  const Tensor source = x.local().detach().index(at_axis(axis, Slice{.step = -1}));
  const Tensor shard = Tensor::empty(target.local_shape(x.comm().rank()), {x.dtype(), x.device()});
  transfer(x.comm(), source, mirrored, shard, placement_of(target));
  DNDarray result(shard, target, x.comm());
  if (!needs_recording(x.local())) return result;
  return with_gradient("index", result, x, [axis, cut = x.partition()](const DNDarray& gradient) {
    return reversed(gradient, axis, cut);
  });
}

/// The selected elements, where a view cannot show them.
DNDarray read(const KeyedView& selection) {
  const auto& [view, change, axis] = selection;
  if (change == SplitAxis::reversed) {
    return reversed(view, axis, Partition(view.shape(), axis, view.comm().size()));
  }
  Tensor whole =
      redistribute(view, Partition(view.shape()), "index").local().index(at_axis(axis, Index{0}));
  Partition partition(whole.shape());
  return {std::move(whole), std::move(partition), view.comm()};
}

/// The inverse of `read`.
void write_back(const KeyedView& selection, const DNDarray& copy) {
  const auto& [view, change, axis] = selection;
  const DNDarray values = change == SplitAxis::reversed ? reversed(copy, axis, view.partition())
                                                        : copy.index(at_axis(axis, newaxis));
  view.local().copy_(redistribute(values, view.partition()).local());
}

}  // namespace

void write_in_place(const char* op, const DNDarray& target, Write kind, FunctionRef<void()> write) {
  const auto& origin = ArrayAccess::origin(target);
  if (origin == nullptr || origin->selection != nullptr) return write();
  if (origin->is_broadcast)
    fail<ValueError>("{}: cannot write to a broadcast view; copy() it first", op);
  if (!origin->link) {
    fail<ValueError>(
        "{}: this array comes from more than {} indexings that copy, so a write would not reach "
        "the first array; index that one directly, or call copy() to write to this one alone",
        op, IndexOrigin::max_depth);
  }
  const IndexOrigin::Link& link = *origin->link;
  write_in_place(op, link.source, Write::updates, [&] {
    const KeyedView selection = select(link.source, link.key);
    // The source may have changed since, and stale values must not be written back to it.
    if (kind == Write::updates || !target.local().is(link.copy.local())) {
      link.copy.local().copy_(read(selection).local());
    }
    write();
    write_back(selection, link.copy);
  });
}

}  // namespace detail

DNDarray DNDarray::index(const Indexers& key) const {
  detail::KeyedView selection = detail::select(*this, key);
  if (selection.change == detail::SplitAxis::kept) return std::move(selection.view);
  DNDarray result = detail::read(selection);
  auto origin = std::make_shared<detail::IndexOrigin>();
  if (origin_ != nullptr) origin->depth = std::min(origin_->depth, origin->max_depth) + 1;
  if (origin->depth <= origin->max_depth) origin->link = {*this, key, result};
  result.origin_ = std::move(origin);
  return result;
}

const DNDarray& DNDarray::copy_(const DNDarray& source) const {
  detail::check_same_ranks("assign", comm_, source.comm_);
  if (!detail::broadcasts_to(source.shape(), shape())) {
    detail::fail<ValueError>("assign: values of shape {} do not broadcast to shape {}",
                             source.shape(), shape());
  }
  detail::write_in_place("assign", *this, detail::Write::overwrites, [&] {
    local_.copy_(detail::aligned_shard("assign", source, partition_));
  });
  return *this;
}

const DNDarray& DNDarray::fill_(const Scalar& value) const {
  detail::write_in_place("assign", *this, detail::Write::overwrites, [&] { local_.fill_(value); });
  return *this;
}

}  // namespace hearth
