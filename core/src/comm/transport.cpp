#include "comm/transport.hpp"

#include "backend/backend.hpp"
#include "comm/messages.hpp"

namespace hearth::detail {
namespace {

/// Up to this, latency counts more than the bytes moved.
constexpr Index short_bytes = 32 << 10;
/// Up to this many ranks, a message to each is as quick as a tree.
constexpr int few_ranks = 4;
/// Bounds the memory of a reduction. The link idles between rounds, so they should be few.
constexpr Index inbox_bytes = 32 << 20;

}  // namespace

std::size_t Transport::payload_limit() const {
  return round_up(ceil_div(short_bytes, size_), Reduction::cache_line);
}

// Bruck's allgather. Unlike MPI's, it needs no agreement on lengths, which the records carry.
Task Transport::roll_call(const Entry& entry, Bytes payload) {
  roll_.resize(size_ * (sizeof(Record) + Transport::payload_limit()));
  records_.resize(size_);
  const Bytes roll = roll_;
  Record own{entry, sizeof(Record) + round_up(std::ssize(payload), alignof(Record))};
  copy_bytes(roll, bytes_of(own));
  copy_bytes(roll.subspan(sizeof(Record)), payload);
  // Lists the first `count` records, and returns where they end.
  const auto index = [&](int count) {
    std::size_t end = 0;
    for (int i = 0; i < count; ++i) {
      const auto* record = reinterpret_cast<const Record*>(roll.data() + end);
      records_[(rank_ + i) % size_] = record;
      end += record->length;
    }
    return end;
  };
  Messages messages(comm_);
  for (int known = 1; known < size_; known *= 2) {
    messages.receive_whole(roll.subspan(index(known)), (rank_ + known) % size_, collective_tag);
    messages.send_whole(roll.first(index(std::min(known, size_ - known))),
                        (rank_ + size_ - known) % size_, collective_tag);
    co_await messages.finish();
  }
  index(size_);
}

Task Transport::broadcast(Bytes data, int root) {
  for (Index i = 0; i < message_count(data); ++i) {
    const Bytes part = message(data, i);
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(
        MPI_Ibcast(part.data(), static_cast<int>(part.size()), MPI_BYTE, root, comm_, &request),
        "MPI_Ibcast");
    co_await finish_mpi(request);
  }
}

Task Transport::allgather(Bytes own, const std::vector<Bytes>& pieces) {
  std::byte* whole = pieces.front().data();
  const Index total = pieces.back().data() + pieces.back().size() - whole;
  if (size_ <= few_ranks || total > std::min(short_bytes * size_, comm_limits().message_bytes)) {
    const std::vector<Bytes> outgoing(size_, own);
    co_await exchange(outgoing, pieces);
    co_return;
  }
  std::vector<int> lengths(size_);
  std::vector<int> offsets(size_);
  for (int r = 0; r < size_; ++r) {
    lengths[r] = static_cast<int>(pieces[r].size());
    offsets[r] = static_cast<int>(pieces[r].data() - whole);
  }
  copy_bytes(pieces[rank_], own);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, whole, lengths.data(), offsets.data(),
                            MPI_BYTE, comm_, &request),
            "MPI_Iallgatherv");
  co_await finish_mpi(request);
}

Task Transport::exchange(const std::vector<Bytes>& outgoing, const std::vector<Bytes>& incoming) {
  Messages messages(comm_);
  // Each rank starts at another peer, so that none is the target of all at once.
  for (int distance = 1; distance < size_; ++distance) {
    const int source = (rank_ + size_ - distance) % size_;
    messages.receive(incoming[source], source, collective_tag);
  }
  for (int distance = 1; distance < size_; ++distance) {
    const int destination = (rank_ + distance) % size_;
    messages.send(outgoing[destination], destination, collective_tag);
  }
  copy_bytes(incoming[rank_], outgoing[rank_]);
  co_await messages.finish();
}

// MPI's own reductions promise neither the same bits on all ranks nor an order, know no 16-bit
// floats or weights, and lose NaN in a maximum. This moves as few bytes as they do.
Task Transport::reduce(const Reduction& reduction) {
  const Index length = round_up(
      std::min({inbox_bytes / size_, comm_limits().message_bytes, reduction.longest_slice()}),
      Reduction::cache_line);
  const Buffer memory(backend_for(hearth::cpu).memory(), length * size_);
  const Bytes inbox(memory.data<std::byte>(), length * size_);
  std::vector<Bytes> chunks(size_);
  std::vector<Bytes> boxes(size_);
  for (Index round = 0, rounds = reduction.rounds(length); round < rounds; ++round) {
    const std::size_t own = chunk(reduction.slice(rank_), round, length).size();
    const auto box = [&](int r) { return chunk(inbox, r, length).first(own); };
    for (int r = 0; r < size_; ++r) {
      chunks[r] = r == rank_ ? Bytes() : chunk(reduction.slice(r), round, length);
      boxes[r] = r == rank_ ? Bytes() : box(r);
    }
    co_await exchange(chunks, boxes);
    co_yield Step::busy;
    reduction.combine_chunk(rank_, round, length, inbox);
    for (int r = 0; r < size_; ++r) {
      if (!reduction.overwrites(rank_)) chunks[r] = {};
      const bool sent = r != rank_ && reduction.overwrites(r);
      boxes[r] = sent ? box(reduction.result_box(rank_, r)) : Bytes();
    }
    co_await exchange(boxes, chunks);
  }
}

}  // namespace hearth::detail
