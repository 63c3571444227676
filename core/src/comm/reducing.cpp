// The collectives that combine values.

#include <cmath>
#include <hearth/core/elementwise.hpp>
#include <limits>

#include "base/dispatch.hpp"
#include "comm/collective.hpp"
#include "comm/segment.hpp"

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

Task run(Transport& transport, Reduction reduction, bool is_short) {
  PerRank<const std::byte*> payloads;
  for (int r = 0; r < transport.size(); ++r) {
    reduction.weights[r] = transport.entry(r).weight;
    payloads.push_back(transport.payload(r));
  }
  if (is_short) {
    reduction.combine_alone(transport.rank(), payloads);
  } else {
    co_await transport.reduce(reduction);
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

void plan(Collective& collective, const Tensor& x, Reduction reduction) {
  HostBuffers& buffers = collective.buffers;
  reduction.data =
      reduction.overwrites(collective.group->rank) ? buffers.update(x) : buffers.read(x);
  const bool is_short = collective.is_short(x.nbytes());
  if (is_short) {
    collective.payload = reduction.data;
  } else {
    const Segment::Place place = Segment::locate(reduction.data.data());
    collective.entry.segment = place.segment;
    collective.entry.value = place.offset;
  }
  collective.body = run(collective.transport(), std::move(reduction), is_short);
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

Pending<Tensor> Communicator::iweighted_sum(Tensor x, double weight) const {
  Request request = start_collective(group_, "weighted_sum", [&](Collective& collective) {
    Reduction reduction = describe(collective, x, Reduce::Sum);
    if (!is_floating(x.dtype())) {
      fail<TypeError>("weighted_sum: expected a real floating dtype, got {}", x.dtype());
    }
    collective.entry.weight = weight;
    if (!collective.alone()) {
      plan(collective, x, std::move(reduction));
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

void Communicator::weighted_sum(const Tensor& x, double weight) const {
  blocking([&] { return iweighted_sum(x, weight); });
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

}  // namespace hearth
