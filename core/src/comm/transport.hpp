#pragma once

#include <mpi.h>

#include <array>
#include <vector>

#include "comm/reduction.hpp"
#include "comm/task.hpp"

namespace hearth::detail {

/// What a rank tells all others at the start of a collective.
struct Entry {
  std::uint64_t digest = 0;   ///< Of the call; or of the error, if `refused`.
  std::uint64_t segment = 0;  ///< The shared segment that holds the data, if any.
  std::uint64_t value = 0;    ///< The data's offset there, or another number that the call needs.
  double weight = 1;
  bool refused = false;
};

/// Moves a group's bytes, one collective at a time. This one uses MPI, which reaches every rank;
/// subclasses take over what they do faster. Arguments outlive the tasks.
class Transport {
 public:
  Transport(MPI_Comm comm, int rank, int size) : comm_(comm), rank_(rank), size_(size) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Gives every rank the entry and the short payload of every other, until the next roll call.
  /// Its messages are the same for all collectives, so it completes even when ranks disagree.
  virtual Task roll_call(const Entry& entry, Bytes payload);
  virtual std::size_t payload_limit() const { return sizeof(Record::payload); }
  virtual const Entry& entry(int rank) const { return records_[rank].entry; }
  virtual const std::byte* payload(int rank) const { return records_[rank].payload.data(); }

  virtual Task reduce(const Reduction& reduction);
  Task broadcast(Bytes data, int root);
  /// `pieces` lie back to back, and this rank's is filled from `own`.
  Task allgather(Bytes own, const std::vector<Bytes>& pieces);
  Task exchange(const std::vector<Bytes>& outgoing, const std::vector<Bytes>& incoming);

 private:
  struct Record {
    Entry entry;
    std::array<std::byte, 128 - sizeof(Entry)> payload;
  };

  Task reduce_gathered(const Reduction& reduction);

  MPI_Comm comm_;
  int rank_;
  int size_;
  std::vector<Record> records_;
};

/// Uninitialised host memory from the caching allocator.
class Scratch {
 public:
  explicit Scratch(Index bytes) : memory_(Tensor::empty({bytes}, {uint8, hearth::cpu})) {}
  Bytes bytes() const {
    return {static_cast<std::byte*>(memory_.raw_data()), static_cast<std::size_t>(memory_.size())};
  }

 private:
  Tensor memory_;
};

}  // namespace hearth::detail
