#pragma once

// Who gets which sample at which step. Plain arithmetic, which every rank does for itself.

#include <hearth/core/communicator.hpp>
#include <hearth/core/partition.hpp>
#include <optional>
#include <vector>

namespace hearth::detail {

/// How the samples of one epoch reach this rank. They first gather in an inbox, in the order of the
/// ranks that held them.
struct Route {
  std::vector<std::vector<Index>> rows_to_send;  ///< For each rank, rows of this rank's shard.
  Counts receive_counts;
  std::vector<Index> inbox_rows;      ///< For each sample in the order of use, its row there.
  std::vector<Index> global_indices;  ///< And its position in the dataset.
};

/// Ranks send their rows in rising order, so an inbox is sorted by sample.
std::vector<Index> inbox_rows_for(const std::vector<Index>& samples);

/// The ranks form pools: one of all, or one for each node. A pool puts the samples that its ranks
/// hold in an order, and deals them out a batch at a time.
class Schedule {
 public:
  struct Settings {
    Counts batch_sizes;      ///< Of each rank.
    std::vector<int> pools;  ///< Of each rank, numbered from 0.
    std::optional<std::uint64_t> shuffle_seed;
    bool drop_last = false;
  };

  Schedule(Partition samples, const Settings& settings, int rank);

  Index steps() const { return steps_; }
  /// The samples of all ranks in a full batch.
  Index global_batch_size() const { return global_batch_size_; }
  std::optional<std::uint64_t> shuffle_seed() const { return shuffle_seed_; }
  void set_shuffle_seed(std::optional<std::uint64_t> seed) { shuffle_seed_ = seed; }
  /// The part of this rank's samples of an epoch that is its batch at `step`.
  Index batch_start(Index step) const { return step * full_.count(member_); }
  Index batch_size(Index step) const;

  /// The cut of the pool's batch at `step` over its members, if it has one there.
  const Partition* cut_at(Index step) const;

  Route route(Index epoch) const;

 private:
  Partition samples_;
  std::optional<std::uint64_t> shuffle_seed_;
  int ranks_;
  int pool_;
  std::vector<int> members_;  // The pool's ranks.
  int member_ = 0;            // This rank's place among them.
  Partition held_;            // The pool's samples, cut as its members hold them.
  Partition full_;            // A full batch, cut as they take it.
  Partition last_;            // What remains after the full batches.
  Index full_steps_ = 0;
  Index steps_ = 0;
  Index global_batch_size_ = 0;
};

}  // namespace hearth::detail
