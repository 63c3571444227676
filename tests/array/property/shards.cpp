#include "array/property/shards.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace hearth::test::property {
namespace {

Index offset_of(const Shape& index, const Shape& strides) {
  Index offset = 0;
  for (int axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

Shape global_index(Shape index, const Partition& partition, int rank) {
  if (const auto split = partition.split()) index[*split] += partition.offset(rank);
  return index;
}

/// In row order.
std::string bytes_of(const Tensor& shard) {
  const Tensor host = shard.to(cpu);
  const auto* first = static_cast<const char*>(host.raw_data());
  const int width = itemsize(host.dtype());
  const Shape& strides = host.strides();
  std::string bytes;
  for_each_index(host.shape(), [&](const Shape& index) {
    bytes.append(first + offset_of(index, strides) * width, width);
  });
  return bytes;
}

/// Calls `visit` with the global position and the value of each element of a rank's shard.
void read_shard(const char* bytes, const DNDarray& x, int rank,
                const std::function<void(Index, Number)>& visit) {
  const DType dtype = x.dtype();
  for_each_index(x.partition().local_shape(rank), [&](const Shape& index) {
    visit(position_of(global_index(index, x.partition(), rank), x.shape()), decode(bytes, dtype));
    bytes += itemsize(dtype);
  });
}

}  // namespace

Counts some_counts(Draws& draws, Index extent, int ranks) {
  Counts counts(ranks);
  if (draws.one_in(6)) {
    counts[draws.below(ranks)] = extent;
    return counts;
  }
  Counts ends(ranks, extent);
  for (int rank = 0; rank + 1 < ranks; ++rank) ends[rank] = draws.between(0, extent);
  std::sort(ends.begin(), ends.end());
  for (int rank = 0; rank < ranks; ++rank)
    counts[rank] = ends[rank] - (rank > 0 ? ends[rank - 1] : 0);
  return counts;
}

Partition some_partition(Draws& draws, const Shape& shape, int ranks) {
  // So that later choices do not depend on the number of ranks.
  Draws own(draws.bits());
  if (shape.empty() || own.one_in(5)) return Partition(shape);
  const auto split = static_cast<int>(own.below(shape.size()));
  if (own.one_in(3)) return {shape, split, ranks};
  return {shape, split, some_counts(own, shape[split], ranks)};
}

DNDarray place(const Reference& x, const Partition& partition, Draws& draws,
               std::optional<int> repeated) {
  const Communicator comm;
  const Shape local = partition.local_shape(comm.rank());
  const bool is_view = draws.one_in(2);
  const bool is_transposed = is_view && draws.one_in(2);
  const Shape order = draws.order(x.ndim());
  Shape strides = local;
  Index span = 1;
  // A view need not be aligned for a vector.
  Index first = is_view ? draws.below(2) : 0;
  const Index lead = first;
  for (int place = x.ndim() - 1; place >= 0; --place) {
    const Index axis = is_transposed ? order[place] : place;
    const Index step = is_view ? draws.among({1, 1, 1, -1, 2, -2}) : 1;
    const Index margin = is_view && draws.one_in(4) ? 1 : 0;
    const Index extent = std::max<Index>(local[axis], 1);
    strides[axis] = axis == repeated ? 0 : span * step;
    if (strides[axis] < 0) first -= (extent - 1) * strides[axis];
    if (axis != repeated) span *= extent * std::abs(step) + margin;
  }

  const int width = itemsize(x.dtype);
  const Tensor host = Tensor::empty({lead + span}, {x.dtype, cpu});
  auto* bytes = static_cast<char*>(host.raw_data());
  // The gaps hold a value that shows if it is read.
  encode(converted(77, int8, x.dtype), x.dtype, bytes);
  for (Index i = width; i < host.nbytes(); ++i) bytes[i] = bytes[i - width];
  for_each_index(local, [&](const Shape& index) {
    encode(x.at(global_index(index, partition, comm.rank())), x.dtype,
           bytes + (first + offset_of(index, strides)) * width);
  });
  const auto memory = std::make_shared<Tensor>(host.to(get_device()));
  return {Tensor::from_memory(static_cast<char*>(memory->raw_data()) + first * width, local,
                              x.dtype, memory->device(), strides, memory),
          partition, comm};
}

bool holds_part(const DNDarray& x, const Reference& expected) {
  const int rank = x.comm().rank();
  bool holds = x.shape() == expected.shape && x.dtype() == expected.dtype &&
               x.lshape() == x.partition().local_shape(rank);
  if (!holds) return false;
  read_shard(bytes_of(x.local()).data(), x, rank, [&](Index position, Number value) {
    holds = holds && accepts(expected.values[position], value, expected.dtype);
  });
  return holds;
}

Reference observe(const DNDarray& x) {
  const std::string layout = layout_of(x);
  std::string own = layout;
  if (x.lshape() != x.partition().local_shape(x.comm().rank())) {
    own += fmt::format(", with a shard of shape {}", x.lshape());
  }
  if (x.device() != get_device()) own += fmt::format(", on the {}", x.device());
  const std::vector<std::string> reports = from_all_ranks(own + '\n' + bytes_of(x.local()));

  Reference whole{x.shape(), x.dtype(), std::vector<Value>(x.size())};
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    const std::string& report = reports[rank];
    if (!report.starts_with(layout + '\n')) {
      throw Violation(fmt::format("the result is {}, but on rank {} {}", layout, rank,
                                  report.substr(0, report.find('\n'))));
    }
    if (!x.split() && report != reports[0]) {
      throw Violation(fmt::format("the replicas of ranks 0 and {} differ", rank));
    }
    if (!x.split() && rank > 0) continue;
    read_shard(report.data() + layout.size() + 1, x, rank,
               [&](Index position, Number value) { whole.values[position] = value; });
  }
  return whole;
}

std::vector<std::string> from_all_ranks(const std::string& own) {
  const Communicator comm;
  std::string bytes = own;
  Index length = std::ssize(bytes);
  const Tensor lengths = comm.allgather(Tensor::from_memory(&length, {}, int64));
  const Counts counts(lengths.data<Index>(), lengths.data<Index>() + comm.size());
  const Tensor all = comm.allgatherv(Tensor::from_memory(bytes.data(), {length}, uint8), counts);
  const auto* next = static_cast<const char*>(all.raw_data());
  std::vector<std::string> texts;
  for (const Index count : counts) {
    texts.emplace_back(next, next + count);
    next += count;
  }
  return texts;
}

std::string layout_of(const DNDarray& x) {
  if (!x.split()) return fmt::format("{} {} replicated", x.dtype(), x.shape());
  const Counts counts = x.partition().counts();
  return fmt::format("{} {} split {} as {}", x.dtype(), x.shape(), *x.split(),
                     Shape(counts.begin(), counts.end()));
}

}  // namespace hearth::test::property
