// The scan driver. Along the split axis, each rank scans its shard on from the total of the ranks
// before it, so the result is written once.

#include "tensor/scan.hpp"

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "tensor/gradient_rules.hpp"
#include "tensor/reduce.hpp"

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

/// With `added` more entries of `axis`, which the first rank gets if that is split.
Partition lengthened(const Partition& partition, int axis, Index added) {
  Shape shape = partition.shape();
  shape[axis] += added;
  const auto split = partition.split();
  if (split != axis) return split ? partition.same_cut(shape, *split) : Partition(shape);
  Counts counts = partition.counts();
  counts[0] += added;
  return {shape, axis, counts};
}

DNDarray recorded(ScanKind kind, const DNDarray& result, const DNDarray& x, int axis) {
  const char* op = Scan::name(kind);
  const auto factors = kind == ScanKind::prod ? std::optional(detail::SavedArray(x)) : std::nullopt;
  const auto rule = [op, factors, axis, length = x.shape(axis)](const DNDarray& gradient) {
    const DNDarray dy = detail::without_initial(gradient, axis, length);
    return factors ? detail::cumulative_prod_gradient(factors->get(op), dy, axis)
                   : detail::cumulative_sum_gradient(dy, axis);
  };
  return detail::with_gradient(op, result, x, rule);
}

DNDarray cumulative(ScanKind kind, const DNDarray& x, std::optional<int> given,
                    const CumulativeOptions& options) {
  const int axis = Scan::checked_axis(kind, given, x.shape());
  const Communicator& comm = x.comm();
  Partition partition = lengthened(x.partition(), axis, options.include_initial ? 1 : 0);
  detail::check_capacity(Scan::name(kind), partition,
                         options.dtype.value_or(detail::sum_dtype(x.dtype())), x);
  const Scan scan(kind, x.local(), axis, options.dtype);
  if (x.split() != axis) return {scan.tracked(options.include_initial), std::move(partition), comm};
  const bool initial = options.include_initial && comm.rank() == 0;
  const Reduce how = kind == ScanKind::sum ? Reduce::Sum : Reduce::Prod;
  const Tensor shard = scan.is_in_order() ? scan_in_turn(comm, scan, initial)
                                          : scan_side_by_side(comm, scan, how, initial);
  DNDarray result(shard, std::move(partition), comm);
  return detail::needs_recording(x.local()) ? recorded(kind, result, x, axis) : result;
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
