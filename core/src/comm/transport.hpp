#pragma once

#include <mpi.h>

#include <vector>

#include "comm/reduction.hpp"

namespace hearth::detail {

/// What a rank tells all others at the start of a collective.
struct Entry {
  std::uint64_t digest = 0;   ///< Of the call; or of the error, if `refused`.
  std::uint64_t segment = 0;  ///< The shared segment that holds the data, if any.
  std::uint64_t value = 0;    ///< The data's offset there, or another number that the call needs.
  std::uint64_t gpu = 0;      ///< The identity of the GPU that has the data, if a link may move it.
  double weight = 1;
  bool refused = false;
};

/// Moves a group's data in host memory, one collective at a time. This one uses MPI, which reaches
/// every rank; subclasses take over what they do faster.
class Transport : public Mover {
 public:
  Transport(MPI_Comm comm, const NodeLayout& layout) : Mover(layout), comm_(comm) {}

  /// Gives every rank the entry and the short payload of every other, until the next roll call.
  /// It completes even when the ranks are in different collectives.
  virtual Task roll_call(const Entry& entry, Bytes payload);
  virtual std::size_t payload_limit() const;
  virtual const Entry& entry(int rank) const { return records_[rank]->entry; }
  virtual const std::byte* payload(int rank) const {
    return reinterpret_cast<const std::byte*>(records_[rank] + 1);
  }

  bool is_on_host() const override { return true; }
  void copy(Bytes target, Bytes source) override { copy_bytes(target, source); }
  void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
               const PerRank<double>& weights, const PerRank<std::byte*>& outputs,
               Index count) override {
    detail::combine(rule, inputs, weights, outputs, count);
  }
  Scratch scratch(Index bytes) override;
  Task allgather(Bytes own, const std::vector<Bytes>& pieces) override;

 private:
  /// The payload follows it.
  struct Record {
    Entry entry;
    std::size_t length;  ///< Of both, with padding.
  };

  Task carry(const Parcels& outgoing, const Parcels& incoming) override;

  MPI_Comm comm_;
  std::vector<std::byte> roll_;  ///< Records back to back, from this rank's on.
  std::vector<const Record*> records_;
};

}  // namespace hearth::detail
