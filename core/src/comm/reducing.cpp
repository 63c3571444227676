// The collectives that combine values.

#include <cmath>
#include <hearth/core/elementwise.hpp>
#include <limits>

#include "base/dispatch.hpp"
#include "comm/by_nodes.hpp"
#include "comm/collective.hpp"
#include "comm/nodes.hpp"
#include "comm/segment.hpp"
#include "comm/sharding.hpp"
#include "comm/two_level.hpp"

namespace hearth {
namespace {

using namespace detail;
using Range = CombineRule::Range;

void check_reducible(const char* name, Reduce op, DType dtype) {
  const bool orders = op == Reduce::Min || op == Reduce::Max;
  const bool bitwise = op == Reduce::And || op == Reduce::Or;
  if ((orders && is_complex(dtype)) || (bitwise && (kind_of(dtype) & ops::kind::bits) == 0)) {
    fail<TypeError>("{}: '{}' is not defined for {}", name, name_of(op), dtype);
  }
}

Scalar identity(Reduce op, DType dtype) {
  if (op == Reduce::Sum || op == Reduce::Or) return 0;
  if (op == Reduce::Prod) return 1;
  return dispatch(dtype, [&]<class T>() -> Scalar {
    if constexpr (std::is_integral_v<T>) {
      if (op == Reduce::And) return static_cast<T>(-1);
      return op == Reduce::Min ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    } else {
      return op == Reduce::Min ? HUGE_VAL : -HUGE_VAL;
    }
  });
}

/// Takes in what the roll call has brought, and returns the ranks' short data.
template <class AnyReduction>
PerRank<const std::byte*> read_roll(const Collective& collective, AnyReduction& reduction) {
  reduction.data = collective.resolve(reduction.data);
  PerRank<const std::byte*> payloads;
  for (int r = 0; r < collective.group->size; ++r) {
    reduction.weights[r] = collective.transport().entry(r).weight;
    payloads.push_back(collective.transport().payload(r));
  }
  return payloads;
}

Task run_flat(Collective& collective, Reduction reduction, bool is_short) {
  const PerRank<const std::byte*> payloads = read_roll(collective, reduction);
  reduction.kept = collective.resolve(reduction.kept);
  if (is_short) {
    reduction.combine_alone(collective.group->rank, payloads);
  } else {
    co_await collective.mover().reduce(reduction);
  }
}

Task run_scatter_by_nodes(Collective& collective, Reduction reduction) {
  read_roll(collective, reduction);
  reduction.kept = collective.resolve(reduction.kept);
  co_await scatter_by_nodes(collective.mover(), reduction);
}

/// On one node a wire lies between the ranks.
NodeLayout nodes_for_wire(const NodeLayout& layout) {
  return layout.node_count() > 1 ? layout : NodeLayout::apart(layout.rank(), layout.size());
}

Task run_two_level(Collective& collective, TwoLevelReduction reduction, NodeLayout nodes,
                   bool is_short) {
  const PerRank<const std::byte*> payloads = read_roll(collective, reduction);
  if (nodes.local_size() > 1) {
    reduction.mapped = Segment::map_neighbours(collective.transport(), reduction.data);
  }
  if (is_short) {
    reduction.combine_alone(nodes, payloads);
  } else {
    co_await reduction.run(collective.mover(), nodes);
  }
}

/// Checks and records what all reductions have in common.
Reduction describe(Collective& collective, const Tensor& x, Reduce op) {
  check_defined(collective.call.name, x);
  check_reducible(collective.call.name, op, x.dtype());
  collective.call.dtype = x.dtype();
  collective.call.elements = x.size();
  collective.call.op = op;
  Reduction reduction;
  reduction.rule = {x.dtype(), op};
  reduction.weights.resize(collective.group->size);
  return reduction;
}

/// Tells the roll call of the data. `terms` is the most that are combined at once.
void announce(Collective& collective, const CombineRule& rule, Bytes data, bool is_short,
              int terms) {
  if (is_short) {
    collective.payload = data;
    return;
  }
  const Segment::Place place = Segment::locate(data.data());
  collective.entry.segment = place.segment;
  collective.entry.value = place.offset;
  collective.suits_gpus = rule.op == Reduce::Sum && rule.range == Range::all &&
                          is_floating(rule.dtype) && terms <= WeightedSumCall::max_inputs;
}

void plan_two_level(Collective& collective, const Tensor& x, TwoLevelReduction reduction) {
  const NodeLayout& layout = collective.group->layout;
  reduction.data = collective.buffers.update(x);
  const bool is_short = !reduction.starts_from_nodes && collective.is_short(x.nbytes());
  announce(collective, reduction.rule, reduction.data, is_short,
           std::max(layout.node_count(), layout.widest()));
  reduction.weights.resize(layout.size());
  NodeLayout nodes = nodes_for_wire(layout);
  if (collective.suits_gpus) collective.scratch_bytes = reduction.scratch_bytes(nodes);
  collective.body = run_two_level(collective, std::move(reduction), std::move(nodes), is_short);
}

void plan(Collective& collective, const Tensor& x, Reduction reduction,
          std::optional<DType> wire = std::nullopt) {
  const NodeLayout& layout = collective.group->layout;
  const bool is_allreduce = !reduction.root && !reduction.scatters() && !reduction.scans();
  if (wire || (is_allreduce && has_two_levels(layout))) {
    TwoLevelReduction two_level;
    two_level.rule = reduction.rule;
    two_level.wire = wire.value_or(compute_dtype(x.dtype()));
    plan_two_level(collective, x, std::move(two_level));
    return;
  }
  Buffers& buffers = collective.buffers;
  reduction.data = reduction.overwrites(layout.rank()) ? buffers.update(x) : buffers.read(x);
  const bool is_short = collective.is_short(x.nbytes());
  announce(collective, reduction.rule, reduction.data, is_short, layout.size());
  if (collective.suits_gpus && !GpuMover::leaves_to_nccl(reduction, layout)) {
    collective.scratch_bytes = reduction.scratch_bytes();
  }
  collective.body = run_flat(collective, std::move(reduction), is_short);
}

Request start_reduction(const Communicator& comm, const char* name, const Tensor& x, Reduce op,
                        Range range, std::optional<int> root = std::nullopt) {
  return start_collective(comm.group(), name, [&](Collective& collective) {
    Reduction reduction = describe(collective, x, op);
    if (root) comm.group()->check_rank(name, "root", *root);
    collective.call.root = reduction.root = root;
    reduction.rule.range = range;
    if (range == Range::exclusive && comm.rank() == 0) {
      collective.epilogue = [target = x.detach(), op] {
        target.fill_(identity(op, target.dtype()));
      };
      if (collective.alone()) collective.epilogue();
    }
    if (!collective.alone()) plan(collective, x, std::move(reduction));
  });
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): `i` forms all take their tensors by value.
Pending<Tensor> Communicator::ireduce(Tensor x, Reduce op, int root) const {
  return {start_reduction(*this, "reduce", x, op, Range::all, root), x};
}

Pending<Tensor> Communicator::iallreduce(Tensor x, Reduce op) const {
  return {start_reduction(*this, "allreduce", x, op, Range::all), x};
}

Pending<Tensor> Communicator::iscan(Tensor x, Reduce op) const {
  return {start_reduction(*this, "scan", x, op, Range::inclusive), x};
}

Pending<Tensor> Communicator::iexscan(Tensor x, Reduce op) const {
  return {start_reduction(*this, "exscan", x, op, Range::exclusive), x};
}

Pending<Tensor> Communicator::iweighted_sum(Tensor x, double weight,
                                            std::optional<DType> wire) const {
  Request request = start_collective(group_, "weighted_sum", [&](Collective& collective) {
    Reduction reduction = describe(collective, x, Reduce::Sum);
    if (!is_floating(x.dtype())) {
      fail<TypeError>("weighted_sum: expected a real floating dtype, got {}", x.dtype());
    }
    if (wire && !is_floating(*wire)) {
      fail<TypeError>("weighted_sum: the wire must be a real floating dtype, not {}", *wire);
    }
    // One that holds every sum exactly would only add bytes.
    if (wire && itemsize(*wire) >= itemsize(compute_dtype(x.dtype()))) wire.reset();
    collective.call.wire = wire;
    collective.entry.weight = weight;
    if (!collective.alone()) {
      plan(collective, x, std::move(reduction), wire);
    } else if (weight == 0) {
      x.detach().zero_();
    } else if (weight != 1) {
      Tensor values = x.detach();
      values *= weight;
    }
  });
  return {std::move(request), std::move(x)};
}

Pending<Tensor> Communicator::ireduce_scatter(Tensor x, Reduce op, const Counts& counts) const {
  Tensor result;
  Request request = start_collective(group_, "reduce_scatter", [&](Collective& collective) {
    Reduction reduction = describe(collective, x, op);
    const Shape row = row_shape("reduce_scatter", x);
    collective.call.row_shape = row;
    const Counts& rows = collective.call.counts =
        counts.empty() ? even_counts(x.shape(0), size()) : counts;
    check_rows("reduce_scatter", x, checked_total(collective, rows));
    if (collective.alone()) {
      result = x.detach().clone();
      return;
    }
    result = Tensor::empty(with_rows(rows[rank()], row), {x.dtype(), x.device()});
    reduction.cuts = {0};
    for (const Index count : rows) {
      reduction.cuts.push_back(reduction.cuts.back() + count * product(row) * itemsize(x.dtype()));
    }
    reduction.kept = collective.buffers.write(result);
    plan(collective, x, std::move(reduction));
  });
  return {std::move(request), std::move(result)};
}
// NOLINTEND(performance-unnecessary-value-param)

void Communicator::reduce(const Tensor& x, Reduce op, int root) const {
  blocking([&] { return ireduce(x, op, root); });
}

void Communicator::allreduce(const Tensor& x, Reduce op) const {
  blocking([&] { return iallreduce(x, op); });
}

void Communicator::weighted_sum(const Tensor& x, double weight, std::optional<DType> wire) const {
  blocking([&] { return iweighted_sum(x, weight, wire); });
}

void Communicator::scan(const Tensor& x, Reduce op) const {
  blocking([&] { return iscan(x, op); });
}

void Communicator::exscan(const Tensor& x, Reduce op) const {
  blocking([&] { return iexscan(x, op); });
}

Tensor Communicator::reduce_scatter(const Tensor& x, Reduce op, const Counts& counts) const {
  return blocking([&] { return ireduce_scatter(x, op, counts); });
}

Request detail::iweighted_scatter(const Communicator& comm, const Tensor& x, double weight,
                                  const Counts& counts, const Tensor& out) {
  return start_collective(comm.group(), "reduce_scatter", [&](Collective& collective) {
    Reduction reduction = describe(collective, x, Reduce::Sum);
    if (collective.alone()) {
      Tensor values = weight == 0 ? out.zero_() : out.copy_(x);
      if (weight != 0 && weight != 1) values *= weight;
      return;
    }
    collective.entry.weight = weight;
    reduction.cuts = {0};
    for (const Index count : counts) {
      reduction.cuts.push_back(reduction.cuts.back() + count * itemsize(x.dtype()));
    }
    // For a GPU, updating all of `x` could mean uploading all of it.
    const bool in_place = x.device().is_cpu() && may_overlap(x, out);
    reduction.data = in_place ? collective.buffers.update(x) : collective.buffers.read(x);
    reduction.kept = in_place ? reduction.slice(comm.rank()) : collective.buffers.write(out);
    const NodeLayout& layout = collective.group->layout;
    const bool by_nodes = has_two_levels(layout);
    announce(collective, reduction.rule, reduction.data, false,
             std::max(layout.node_count(), layout.widest()));
    if (collective.suits_gpus) {
      collective.scratch_bytes =
          by_nodes ? scatter_scratch_bytes(reduction, layout) : reduction.scratch_bytes();
    }
    collective.body = by_nodes ? run_scatter_by_nodes(collective, std::move(reduction))
                               : run_flat(collective, std::move(reduction), false);
  });
}

ElementRun detail::share_of_node(const Communicator& comm, Index count) {
  return share_of_node(comm.group()->layout, count);
}

Request detail::imean_of_nodes(const Communicator& comm, const Tensor& x, Index message_elements) {
  return start_collective(comm.group(), "mean_of_nodes", [&](Collective& collective) {
    TwoLevelReduction reduction;
    reduction.rule = describe(collective, x, Reduce::Sum).rule;
    reduction.wire = x.dtype();
    reduction.starts_from_nodes = true;
    reduction.message_elements = message_elements;
    collective.entry.weight = static_cast<double>(comm.local_size()) / comm.size();
    plan_two_level(collective, x, std::move(reduction));
  });
}

}  // namespace hearth
