#pragma once

#include <mpi.h>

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
  /// It completes even when the ranks are in different collectives.
  virtual Task roll_call(const Entry& entry, Bytes payload);
  virtual std::size_t payload_limit() const;
  virtual const Entry& entry(int rank) const { return records_[rank]->entry; }
  virtual const std::byte* payload(int rank) const {
    return reinterpret_cast<const std::byte*>(records_[rank] + 1);
  }

  virtual Task reduce(const Reduction& reduction);
  Task broadcast(Bytes data, int root);
  /// `pieces` lie back to back, and this rank's is filled from `own`.
  Task allgather(Bytes own, const std::vector<Bytes>& pieces);
  Task exchange(const std::vector<Bytes>& outgoing, const std::vector<Bytes>& incoming);

 private:
  /// The payload follows it.
  struct Record {
    Entry entry;
    std::size_t length;  ///< Of both, with padding.
  };

  MPI_Comm comm_;
  int rank_;
  int size_;
  std::vector<std::byte> roll_;  ///< Records back to back, from this rank's on.
  std::vector<const Record*> records_;
};

}  // namespace hearth::detail
