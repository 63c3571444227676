// Halos take one exchange: all that a rank owes another, for either side, goes in one message.

#include <algorithm>
#include <hearth/core/halo.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "array/assemble.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "comm/collective.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;

/// Entries of one rank's shard that are part of a halo.
struct Run {
  int owner;
  Index first;
  Index length;
  bool is_before;
};

/// The halo of `rank`, in order, on the axis that `line` cuts.
std::vector<Run> runs_around(const Partition& line, int rank, Index width, bool periodic) {
  const Index extent = line.shape()[0];
  std::vector<Run> runs;
  const auto add = [&](Index begin, Index end, bool is_before) {
    if (!periodic) {
      begin = std::max<Index>(begin, 0);
      end = std::min(end, extent);
    }
    for (; begin < end; begin += runs.back().length) {
      const Index position = detail::wrapped(begin, extent);
      const int owner = line.owner(position);
      const Index first = position - line.offset(owner);
      runs.push_back({owner, first, std::min(end - begin, line.count(owner) - first), is_before});
    }
  };
  const Index end = line.offset(rank) + line.count(rank);
  add(line.offset(rank) - width, line.offset(rank), true);
  add(end, end + width, false);
  return runs;
}

/// A copy of the runs that lie in `shard`, that of `own`. Undefined if there are none.
Tensor message_for(const std::vector<Run>& runs, const Tensor& shard, int axis, int own) {
  std::vector<Tensor> pieces;
  for (const Run& run : runs) {
    if (run.owner == own) pieces.push_back(shard.narrow(axis, run.first, run.length));
  }
  return pieces.empty() ? Tensor() : concat(pieces, axis);
}

/// The backward pass of an exchange: each run's gradient goes back to its owner, which adds it up.
/// The node's results are the runs of this rank's halo, in order.
struct HaloBackward {
  void operator()(detail::BackwardContext& context) const {
    const Tensor total = context.allocate_gradient(0).zero_();
    std::vector<std::vector<Tensor>> owed(line.ranks());
    int output = 0;
    for (const Run& run : runs_around(line, own, width, periodic)) {
      owed[run.owner].push_back(context.gradients[output++]);
    }
    std::vector<Tensor> outgoing(line.ranks());
    std::vector<Tensor> incoming(line.ranks());
    std::vector<std::vector<Run>> lent(line.ranks());
    for (int rank = 0; rank < line.ranks(); ++rank) {
      if (!owed[rank].empty()) outgoing[rank] = concat(owed[rank], axis);
      lent[rank] = runs_around(line, rank, width, periodic);
      std::erase_if(lent[rank], [&](const Run& run) { return run.owner != own; });
      Index entries = 0;
      for (const Run& run : lent[rank]) entries += run.length;
      if (rank != own && entries > 0) incoming[rank] = detail::empty_along(total, axis, entries);
    }
    Tensor kept = std::exchange(outgoing[own], detail::empty_along(total, axis, 0));
    if (comm) comm->exchange(outgoing, incoming);
    incoming[own] = std::move(kept);
    for (int rank = 0; rank < line.ranks(); ++rank) {
      Index used = 0;
      for (const Run& run : lent[rank]) {
        total.narrow(axis, run.first, run.length) += incoming[rank].narrow(axis, used, run.length);
        used += run.length;
      }
    }
    context.set_gradient(0, total);
  }

  std::optional<Communicator> comm;  ///< If anything was sent.
  Partition line;
  int own;
  int axis;
  Index width;
  bool periodic;
};

Index checked_width(Index width, Index extent, bool periodic) {
  if (width < 0) fail<ValueError>("halo: the width cannot be negative, got {}", width);
  if (periodic && extent > 0 && width > extent) {
    fail<ValueError>("halo: a periodic width of {} is more than the axis's length of {}", width,
                     extent);
  }
  return std::min(width, extent);
}

}  // namespace

Tensor Halo::before() const { return concat(before_, axis_); }

Tensor Halo::after() const { return concat(after_, axis_); }

Tensor Halo::around(const Tensor& shard) const {
  std::vector<Tensor> pieces = before_;
  pieces.push_back(shard);
  pieces.insert(pieces.end(), after_.begin(), after_.end());
  return concat(pieces, axis_);
}

Pending<Halo> ihalo(const DNDarray& x, Index width, const HaloOptions& options) {
  const int axis =
      detail::checked_axis("halo", options.axis.value_or(x.split().value_or(0)), x.ndim());
  const Index extent = x.shape(axis);
  width = checked_width(width, extent, options.periodic);
  // Along any other axis a rank is as good as alone.
  const bool sends = x.split() == axis;
  const Partition line = sends ? x.partition().same_cut({extent}, 0) : Partition({extent}, 0, 1);
  const int own = sends ? x.comm().rank() : 0;
  const Tensor shard = x.local().detach();

  const std::vector<Run> runs = runs_around(line, own, width, options.periodic);
  Counts entries(line.ranks());
  for (const Run& run : runs) entries[run.owner] += run.length;
  std::vector<Tensor> outgoing(line.ranks());
  std::vector<Tensor> incoming(line.ranks());
  for (int rank = 0; rank < line.ranks(); ++rank) {
    outgoing[rank] =
        message_for(runs_around(line, rank, width, options.periodic), shard, axis, own);
    if (rank != own && entries[rank] > 0)
      incoming[rank] = detail::empty_along(shard, axis, entries[rank]);
  }
  const Tensor nothing = detail::empty_along(shard, axis, 0);
  const Tensor kept = std::exchange(outgoing[own], nothing);

  Halo result;
  result.axis_ = axis;
  // An empty piece gives an empty side its shape, and its part in the backward pass.
  result.before_ = {nothing.detach()};
  result.after_ = result.before_;
  Counts used(line.ranks());
  for (const Run& run : runs) {
    const Tensor& message = run.owner == own ? kept : incoming[run.owner];
    auto& side = run.is_before ? result.before_ : result.after_;
    side.push_back(message.narrow(axis, used[run.owner], run.length));
    used[run.owner] += run.length;
  }
  if (detail::needs_recording(x.local())) {
    std::vector<Tensor> pieces(result.before_.begin() + 1, result.before_.end());
    pieces.insert(pieces.end(), result.after_.begin() + 1, result.after_.end());
    pieces.push_back(result.before_[0]);
    const auto comm = sends ? std::optional(x.comm()) : std::nullopt;
    detail::record_together("halo", comm, pieces, {&x.local(), 1},
                            HaloBackward{comm, line, own, axis, width, options.periodic});
  }
  Request request =
      sends ? x.comm().iexchange(std::move(outgoing), std::move(incoming)) : Request();
  return {std::move(request), std::move(result)};
}

Halo halo(const DNDarray& x, Index width, const HaloOptions& options) {
  return detail::blocking([&] { return ihalo(x, width, options); });
}

}  // namespace hearth
