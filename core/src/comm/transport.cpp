#include "comm/transport.hpp"

#include "backend/backend.hpp"
#include "comm/messages.hpp"
#include "comm/stats.hpp"

namespace hearth::detail {
namespace {

/// An allgather of at most this from each rank is left to MPI, which has trees for it.
constexpr Index short_bytes = 32 << 10;
/// Up to this many ranks, a message to each is as quick as a tree.
constexpr int few_ranks = 4;

}  // namespace

std::size_t Transport::payload_limit() const {
  return round_up(ceil_div(comm_limits().roll_call_bytes, size()), cache_line);
}

// Bruck's allgather. Unlike MPI's, it needs no agreement on lengths, which the records carry.
Task Transport::roll_call(const Entry& entry, Bytes payload) {
  roll_.resize(size() * (sizeof(Record) + Transport::payload_limit()));
  records_.resize(size());
  const Bytes roll = roll_;
  Record own{entry, sizeof(Record) + round_up(std::ssize(payload), alignof(Record))};
  copy_bytes(roll, bytes_of(own));
  copy_bytes(roll.subspan(sizeof(Record)), payload);
  // Lists the first `count` records, and returns where they end.
  const auto index = [&](int count) {
    std::size_t end = 0;
    for (int i = 0; i < count; ++i) {
      const auto* record = reinterpret_cast<const Record*>(roll.data() + end);
      records_[(rank() + i) % size()] = record;
      end += record->length;
    }
    return end;
  };
  Messages messages(comm_);
  for (int known = 1; known < size(); known *= 2) {
    messages.receive_whole(roll.subspan(index(known)), (rank() + known) % size(), collective_tag);
    const Bytes known_records = roll.first(index(std::min(known, size() - known)));
    const int destination = (rank() + size() - known) % size();
    messages.send_whole(known_records, destination, collective_tag);
    stats::count_sent(layout(), destination, std::ssize(known_records));
    stats::count_messages(1);
    co_await messages.finish();
  }
  index(size());
}

Task Transport::allgather(Bytes own, const std::vector<Bytes>& pieces) {
  std::byte* whole = nullptr;
  Index total = 0;
  for (const Bytes piece : pieces) {
    if (total == 0) whole = piece.data();
    total += std::ssize(piece);
  }
  if (size() <= few_ranks || total > std::min(short_bytes * size(), comm_limits().message_bytes)) {
    co_await Mover::allgather(own, pieces);
    co_return;
  }
  std::vector<int> lengths(size());
  std::vector<int> offsets(size());
  for (int r = 0; r < size(); ++r) {
    lengths[r] = static_cast<int>(pieces[r].size());
    offsets[r] = r == 0 ? 0 : offsets[r - 1] + lengths[r - 1];
    stats::count_sent(layout(), r, std::ssize(own));
  }
  stats::count_messages(1);
  copy_bytes(pieces[rank()], own);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, whole, lengths.data(), offsets.data(),
                            MPI_BYTE, comm_, &request),
            "MPI_Iallgatherv");
  co_await finish_mpi(request);
}

Task Transport::carry(const Parcels& outgoing, const Parcels& incoming) {
  Messages messages(comm_);
  // Sends come first. A peer that heard our "ready" before our offer would queue its own "ready"
  // behind its data, and the two directions of the link would take turns.
  for (const auto& [peer, data] : outgoing) messages.send_whole(data, peer, collective_tag);
  for (const auto& [peer, data] : incoming) messages.receive_whole(data, peer, collective_tag);
  co_await messages.finish();
}

Scratch Transport::scratch(Index bytes) {
  const auto memory = std::make_shared<Buffer>(backend_for(hearth::cpu).memory(), bytes);
  return {Bytes(memory->data<std::byte>(), bytes), memory};
}

}  // namespace hearth::detail
