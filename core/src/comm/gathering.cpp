// The collectives that move data to or from a root, or from all ranks to all.

#include "base/check.hpp"
#include "comm/collective.hpp"
#include "comm/segment.hpp"
#include "comm/sharding.hpp"

namespace hearth {
namespace {

using namespace detail;

/// Whether a tensor holds rows, as in the `v` forms, or is one row itself.
enum class Holds : std::uint8_t { one_row, rows };

Task broadcast_from(Collective& collective, Bytes data, int root, bool is_short) {
  data = collective.resolve(data);
  if (!is_short) {
    co_await collective.mover().broadcast(data, root);
  } else if (collective.group->rank != root) {
    copy_bytes(data, {collective.transport().payload(root), data.size()});
  }
}

Task gather_payloads(Collective& collective, std::vector<Bytes> pieces) {
  for (int r = 0; r < collective.group->size; ++r) {
    copy_bytes(collective.resolve(pieces[r]),
               {collective.transport().payload(r), pieces[r].size()});
  }
  co_return;
}

Task gather_to_all(Collective& collective, Bytes own, std::vector<Bytes> pieces) {
  pieces = collective.resolve(std::move(pieces));
  co_await collective.mover().allgather(collective.resolve(own), pieces);
}

Index row_bytes(const Shape& whole, DType dtype) {
  return product({whole.begin() + 1, whole.end()}) * itemsize(dtype);
}

/// Cuts `data`, the memory of `whole`, into each rank's rows.
std::vector<Bytes> cut_rows(Bytes data, const Tensor& whole, const Counts& counts) {
  const Index row = row_bytes(whole.shape(), whole.dtype());
  std::vector<Bytes> pieces;
  pieces.reserve(counts.size());
  for (const Index count : counts) {
    pieces.push_back(data.first(count * row));
    data = data.subspan(count * row);
  }
  return pieces;
}

/// Records the call, given this rank's part of the whole, and returns the shape of the whole.
Shape describe(Collective& collective, const Tensor& part, Holds holds, const Counts& counts,
               std::optional<int> root) {
  Call& call = collective.call;
  check_defined(call.name, part);
  if (root) collective.group->check_rank(call.name, "root", *root);
  call.root = root;
  call.dtype = part.dtype();
  if (holds == Holds::one_row) {
    call.shape = part.shape();
    return with_rows(collective.group->size, part.shape());
  }
  const Shape row = row_shape(call.name, part);
  call.row_shape = row;
  call.counts = counts;
  const Index total = checked_total(collective, counts);
  check_rows(call.name, part, counts[collective.group->rank]);
  return with_rows(total, row);
}

/// Without a root, all ranks get the result.
Pending<Tensor> start_gather(const Communicator& comm, const char* name, const Tensor& x,
                             Holds holds, const Counts& counts, std::optional<int> root) {
  Tensor result;
  Request request = start_collective(comm.group(), name, [&](Collective& collective) {
    const Shape whole = describe(collective, x, holds, counts, root);
    if (collective.alone()) {
      result = x.detach().clone().reshape(whole);
      return;
    }
    const Bytes own = collective.buffers.read(x);
    std::vector<Bytes> pieces(comm.size());
    if (!root || *root == comm.rank()) {
      result = Tensor::empty(whole, {x.dtype(), x.device()});
      pieces = cut_rows(collective.buffers.write(result), result, counts);
    }
    const Index longest = *std::max_element(counts.begin(), counts.end());
    const bool is_short = collective.is_short(longest * row_bytes(whole, x.dtype()));
    collective.suits_gpus = !is_short;
    if (is_short) {
      collective.payload = own;
      collective.body = gather_payloads(collective, std::move(pieces));
    } else if (root) {
      std::vector<Bytes> outgoing(comm.size());
      outgoing[*root] = own;
      collective.body = move_pieces(collective, std::move(outgoing), std::move(pieces));
    } else {
      collective.body = gather_to_all(collective, own, std::move(pieces));
    }
  });
  return {std::move(request), std::move(result)};
}

Pending<Tensor> start_scatter(const Communicator& comm, const char* name, const Tensor& x,
                              const Tensor& out, Holds holds, const Counts& counts, int root) {
  Request request = start_collective(comm.group(), name, [&](Collective& collective) {
    const Shape whole = describe(collective, out, holds, counts, root);
    std::vector<Bytes> outgoing(comm.size());
    if (comm.rank() == root) {
      check_defined(name, x);
      if (x.dtype() != out.dtype()) {
        fail<TypeError>("{}: the source is {}, but the target {}", name, x.dtype(), out.dtype());
      }
      if (x.shape() != whole) {
        fail<ValueError>("{}: expected a source of shape {}, got {}", name, whole, x.shape());
      }
      if (collective.alone()) {
        out.detach().copy_(x.detach().reshape(out.shape()));
        return;
      }
      outgoing = cut_rows(collective.buffers.read(x), x, counts);
    }
    std::vector<Bytes> incoming(comm.size());
    incoming[root] = collective.buffers.write(out);
    collective.suits_gpus = true;
    collective.body = move_pieces(collective, std::move(outgoing), std::move(incoming));
  });
  return {std::move(request), out};
}

/// Every rank's number of rows.
Counts gather_counts(const Communicator& comm, const Tensor& x) {
  // A tensor without rows is refused by the collective that follows.
  const Index rows = x.defined() && x.ndim() > 0 ? x.shape(0) : 0;
  return comm.allgather(Tensor::full({}, rows, {int64, hearth::cpu})).tolist<Index>();
}

}  // namespace

Request detail::iallgather_into(const Communicator& comm, const Tensor& own, const Tensor& whole,
                                const Counts& counts, const std::string& subject) {
  return start_collective(comm.group(), "allgather", [&](Collective& collective) {
    const bool in_place = may_overlap(own, whole);
    if (collective.alone()) {
      if (!in_place) whole.copy_(own);
      return;
    }
    collective.call.subject = subject;
    collective.call.dtype = whole.dtype();
    collective.call.elements = whole.size();
    Buffers& buffers = collective.buffers;
    const Bytes apart = in_place ? Bytes() : buffers.read(own);
    std::vector<Bytes> pieces =
        cut_rows(in_place ? buffers.update(whole) : buffers.write(whole), whole, counts);
    const Bytes source = in_place ? pieces[comm.rank()] : apart;
    const Segment::Place place = Segment::locate(source.data());
    collective.entry.segment = place.segment;
    collective.entry.value = place.offset;
    collective.suits_gpus = true;
    collective.body = gather_to_all(collective, source, std::move(pieces));
  });
}

void detail::meet_about(const Communicator& comm, const std::string& subject) {
  blocking([&] {
    return start_collective(comm.group(), "barrier",
                            [&](Collective& collective) { collective.call.subject = subject; });
  });
}

Pending<Tensor> Communicator::ibroadcast(Tensor x, int root) const {
  Request request = start_collective(group_, "broadcast", [&](Collective& collective) {
    check_defined("broadcast", x);
    group_->check_rank("broadcast", "root", root);
    if (collective.alone()) return;
    collective.call.dtype = x.dtype();
    collective.call.elements = x.size();
    collective.call.root = root;
    const Bytes data = rank() == root ? collective.buffers.read(x) : collective.buffers.write(x);
    const bool is_short = collective.is_short(x.nbytes());
    collective.suits_gpus = !is_short;
    if (is_short && rank() == root) collective.payload = data;
    collective.body = broadcast_from(collective, data, root, is_short);
  });
  return {std::move(request), std::move(x)};
}

// NOLINTBEGIN(performance-unnecessary-value-param): `i` forms all take their tensors by value.
Pending<Tensor> Communicator::iallgather(Tensor x) const {
  return start_gather(*this, "allgather", x, Holds::one_row, Counts(size(), 1), std::nullopt);
}

Pending<Tensor> Communicator::igather(Tensor x, int root) const {
  return start_gather(*this, "gather", x, Holds::one_row, Counts(size(), 1), root);
}

Pending<Tensor> Communicator::iallgatherv(Tensor x, const Counts& counts) const {
  return start_gather(*this, "allgatherv", x, Holds::rows, counts, std::nullopt);
}

Pending<Tensor> Communicator::igatherv(Tensor x, const Counts& counts, int root) const {
  return start_gather(*this, "gatherv", x, Holds::rows, counts, root);
}

Pending<Tensor> Communicator::iscatter(Tensor x, Tensor out, int root) const {
  return start_scatter(*this, "scatter", x, out, Holds::one_row, Counts(size(), 1), root);
}

Pending<Tensor> Communicator::iscatterv(Tensor x, Tensor out, const Counts& counts,
                                        int root) const {
  return start_scatter(*this, "scatterv", x, out, Holds::rows, counts, root);
}
// NOLINTEND(performance-unnecessary-value-param)

void Communicator::broadcast(const Tensor& x, int root) const {
  blocking([&] { return ibroadcast(x, root); });
}

std::string Communicator::broadcast(const std::string& text, int root) const {
  Index length = std::ssize(text);
  broadcast(Tensor::from_memory(&length, {}, int64), root);
  std::string result = text;
  result.resize(length);
  broadcast(Tensor::from_memory(result.data(), {length}, uint8), root);
  return result;
}

Tensor Communicator::allgather(const Tensor& x) const {
  return blocking([&] { return iallgather(x); });
}

Tensor Communicator::gather(const Tensor& x, int root) const {
  return blocking([&] { return igather(x, root); });
}

Tensor Communicator::allgatherv(const Tensor& x, const Counts& counts) const {
  return blocking([&] { return iallgatherv(x, counts); });
}

Tensor Communicator::gatherv(const Tensor& x, const Counts& counts, int root) const {
  return blocking([&] { return igatherv(x, counts, root); });
}

Tensor Communicator::allgatherv(const Tensor& x) const {
  return allgatherv(x, gather_counts(*this, x));
}

Tensor Communicator::gatherv(const Tensor& x, int root) const {
  return gatherv(x, gather_counts(*this, x), root);
}

void Communicator::scatter(const Tensor& x, const Tensor& out, int root) const {
  blocking([&] { return iscatter(x, out, root); });
}

void Communicator::scatterv(const Tensor& x, const Tensor& out, const Counts& counts,
                            int root) const {
  blocking([&] { return iscatterv(x, out, counts, root); });
}

}  // namespace hearth
