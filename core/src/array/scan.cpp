// The scan driver. Along the split axis, each rank scans its shard on from the total of the ranks
// before it, so the result is written once.

#include "tensor/scan.hpp"

#include "array/layout.hpp"

namespace hearth {
namespace {

using detail::Scan;
using detail::ScanKind;

Tensor scan_side_by_side(const Communicator& comm, const Scan& scan, Reduce how, bool initial) {
  // No rank needs the total of the last.
  const Tensor carry = comm.rank() + 1 < comm.size() ? scan.total() : scan.identity();
  comm.exscan(carry, how);
  return scan.values(initial, carry);
}

Tensor scan_in_turn(const Communicator& comm, const Scan& scan, bool initial) {
  const Tensor start = scan.identity();
  const Tensor end = scan.identity();
  Tensor shard;
  for (int turn = 0; turn < comm.size(); ++turn) {
    if (turn > 0) {
      std::vector<Tensor> outgoing(comm.size());
      std::vector<Tensor> incoming(comm.size());
      if (comm.rank() == turn - 1) outgoing[turn] = end;
      if (comm.rank() == turn) incoming[turn - 1] = start;
      comm.exchange(outgoing, incoming);
    }
    if (comm.rank() == turn) shard = scan.values(initial, start, end);
  }
  return shard;
}

DNDarray cumulative(ScanKind kind, const DNDarray& x, std::optional<int> given,
                    const CumulativeOptions& options) {
  const int axis = Scan::checked_axis(kind, given, x.shape());
  const Communicator& comm = x.comm();
  const auto split = x.split();
  const Index added = options.include_initial ? 1 : 0;
  Shape shape = x.shape();
  shape[axis] += added;
  const Scan scan(kind, x.local(), axis, options.dtype);
  if (split != axis) {
    return {scan.tracked(options.include_initial),
            split ? x.partition().same_cut(shape, *split) : Partition(shape), comm};
  }
  Counts counts = x.partition().counts();
  counts[0] += added;
  const bool initial = options.include_initial && comm.rank() == 0;
  const Reduce how = kind == ScanKind::sum ? Reduce::Sum : Reduce::Prod;
  const Tensor shard = scan.is_in_order() ? scan_in_turn(comm, scan, initial)
                                          : scan_side_by_side(comm, scan, how, initial);
  return {detail::crossed_ranks(Scan::name(kind), shard, x.local()), Partition(shape, axis, counts),
          comm};
}

}  // namespace

DNDarray cumulative_sum(const DNDarray& x, std::optional<int> axis,
                        const CumulativeOptions& options) {
  return cumulative(ScanKind::sum, x, axis, options);
}

DNDarray cumulative_prod(const DNDarray& x, std::optional<int> axis,
                         const CumulativeOptions& options) {
  return cumulative(ScanKind::prod, x, axis, options);
}

}  // namespace hearth
