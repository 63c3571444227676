// The collectives in which each pair of ranks has data of its own.

#include "base/check.hpp"
#include "comm/collective.hpp"
#include "comm/errors.hpp"

namespace hearth {
namespace {

using namespace detail;

/// What the two ends of a transfer must agree on.
struct Load {
  Index elements = 0;
  DType dtype = float32;

  Load() = default;
  explicit Load(const Tensor& x) {
    if (!x.defined() || x.size() == 0) return;
    elements = x.size();
    dtype = x.dtype();
  }
  bool operator==(const Load&) const = default;

  std::uint64_t digest(int source, int destination) const {
    return mix(mix(mix(mix(0, source), destination), elements), static_cast<std::uint64_t>(dtype));
  }
  std::string describe() const {
    return elements == 0 ? "nothing" : fmt::format("{} of {}", elements, dtype);
  }
};

struct Side {
  std::vector<Load> loads;
  std::vector<Bytes> data;
};

std::string mismatch(const char* op, int source, int destination, Load sent, Load expected) {
  return fmt::format("{}: rank {} sends {} to rank {}, which expects {}", op, source,
                     sent.describe(), destination, expected.describe());
}

/// Finds a pair of ranks that disagree, and gives all ranks its error.
Task explain_mismatch(Collective& collective, std::vector<Load>& sent,
                      const std::vector<Load>& expected) {
  std::vector<Load> offered(sent.size());
  std::vector<Bytes> outgoing;
  std::vector<Bytes> incoming;
  for (std::size_t r = 0; r < sent.size(); ++r) {
    outgoing.push_back(bytes_of(sent[r]));
    incoming.push_back(bytes_of(offered[r]));
  }
  co_await collective.transport().exchange(outgoing, incoming);
  for (int r = 0; r < collective.group->size && collective.refusal.empty(); ++r) {
    if (offered[r] == expected[r]) continue;
    collective.refusal = encode_error(std::make_exception_ptr(CommError(
        mismatch(collective.call.name, r, collective.group->rank, offered[r], expected[r]))));
  }
  co_await collective.agree();
}

/// Each rank's entry holds the digests of what it sends, less those of what it expects. They add up
/// to 0 when all pairs agree, which checks every pair without a message between them.
Task run(Collective& collective, Side outgoing, Side incoming, std::optional<Index> longest) {
  std::uint64_t balance = 0;
  for (int r = 0; r < collective.group->size; ++r) balance += collective.transport().entry(r).value;
  if (balance == 0) {
    co_await move_pieces(collective, outgoing.data, incoming.data, longest);
  } else {
    co_await explain_mismatch(collective, outgoing.loads, incoming.loads);
  }
}

void plan(Collective& collective, const std::vector<Tensor>& outgoing,
          const std::vector<Tensor>& incoming, std::optional<Index> longest = std::nullopt) {
  const int rank = collective.group->rank;
  const int size = collective.group->size;
  const Load kept(outgoing[rank]);
  if (const Load expected(incoming[rank]); kept != expected) {
    throw CommError(mismatch(collective.call.name, rank, rank, kept, expected));
  }
  // What stays on this rank needs no packing and no trip through the host, unless writing it now
  // would change what is yet to be sent.
  bool kept_directly = kept.elements > 0;
  for (int r = 0; r < size && kept_directly; ++r) {
    kept_directly =
        r == rank || !outgoing[r].defined() || !may_overlap(outgoing[r], incoming[rank]);
  }
  if (kept_directly) {
    incoming[rank].detach().copy_(outgoing[rank].detach().reshape(incoming[rank].shape()));
  }
  if (collective.alone()) return;

  const auto side = [&](const std::vector<Tensor>& tensors, bool sends) {
    Side result{std::vector<Load>(size), std::vector<Bytes>(size)};
    for (int r = 0; r < size; ++r) {
      const Load load = result.loads[r] = Load(tensors[r]);
      collective.entry.value += sends ? load.digest(rank, r) : -load.digest(r, rank);
      if (tensors[r].defined()) collective.buffers.note_device(tensors[r]);
      if (load.elements == 0 || (r == rank && kept_directly)) continue;
      result.data[r] =
          sends ? collective.buffers.read(tensors[r]) : collective.buffers.write(tensors[r]);
    }
    return result;
  };
  collective.suits_gpus = true;
  Side sent = side(outgoing, true);
  collective.body = run(collective, std::move(sent), side(incoming, false), longest);
}

std::vector<Tensor> cut_rows(const Tensor& x, const Counts& counts) {
  const Tensor whole = x.detach();
  std::vector<Tensor> pieces;
  pieces.reserve(counts.size());
  Index start = 0;
  for (const Index count : counts) {
    pieces.push_back(count == 0 ? Tensor() : whole.narrow(0, start, count));
    start += count;
  }
  return pieces;
}

enum class Rows : std::uint8_t { one_for_each, as_counted };

Pending<Tensor> start_alltoall(const Communicator& comm, Rows rows, const Tensor& x,
                               const Counts& send_counts, const Counts& recv_counts) {
  const char* name = rows == Rows::one_for_each ? "alltoall" : "alltoallv";
  Tensor result;
  Request request = start_collective(comm.group(), name, [&](Collective& collective) {
    const Shape row = row_shape(name, x);
    collective.call.row_shape = row;
    collective.call.dtype = x.dtype();
    check_rows(name, x, checked_total(collective, send_counts));
    result = Tensor::empty(with_rows(checked_total(collective, recv_counts), row),
                           {x.dtype(), x.device()});
    collective.buffers.note_device(x);
    std::optional<Index> longest;
    if (rows == Rows::one_for_each) longest = product(row) * itemsize(x.dtype());
    plan(collective, cut_rows(x, send_counts), cut_rows(result, recv_counts), longest);
  });
  return {std::move(request), std::move(result)};
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): `i` forms all take their tensors by value.
Pending<Tensor> Communicator::ialltoall(Tensor x) const {
  const Counts ones(size(), 1);
  return start_alltoall(*this, Rows::one_for_each, x, ones, ones);
}

Pending<Tensor> Communicator::ialltoallv(Tensor x, const Counts& send_counts,
                                         const Counts& recv_counts) const {
  return start_alltoall(*this, Rows::as_counted, x, send_counts, recv_counts);
}

Request Communicator::iexchange(std::vector<Tensor> outgoing, std::vector<Tensor> incoming) const {
  return start_collective(group_, "exchange", [&](Collective& collective) {
    if (std::ssize(outgoing) != size() || std::ssize(incoming) != size()) {
      fail<ValueError>("exchange: got {} outgoing and {} incoming tensors for {} ranks",
                       outgoing.size(), incoming.size(), size());
    }
    plan(collective, outgoing, incoming);
  });
}
// NOLINTEND(performance-unnecessary-value-param)

Tensor Communicator::alltoall(const Tensor& x) const {
  return blocking([&] { return ialltoall(x); });
}

Tensor Communicator::alltoallv(const Tensor& x, const Counts& send_counts,
                               const Counts& recv_counts) const {
  return blocking([&] { return ialltoallv(x, send_counts, recv_counts); });
}

Tensor Communicator::alltoallv(const Tensor& x, const Counts& send_counts) const {
  // Bad counts are refused by the collective that follows.
  Counts offered = send_counts;
  offered.resize(size());
  for (Index& count : offered) count = std::max<Index>(count, 0);
  const Tensor recv_counts = alltoall(Tensor::from_memory(offered.data(), {size()}, int64));
  return alltoallv(x, send_counts, recv_counts.tolist<Index>());
}

void Communicator::exchange(const std::vector<Tensor>& outgoing,
                            const std::vector<Tensor>& incoming) const {
  blocking([&] { return iexchange(outgoing, incoming); });
}

}  // namespace hearth
