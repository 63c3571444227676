#pragma once

#include <algorithm>

#include "base/shapes.hpp"
#include "comm/limits.hpp"
#include "comm/mover.hpp"

namespace hearth::detail {

/// Any of the reducing collectives, as transports see it. Each rank owns a slice of the elements:
/// it collects that slice from all ranks, combines it, and hands the result to those that get it.
struct Reduction {
  CombineRule rule;
  Bytes data;
  PerRank<double> weights;
  std::optional<int> root;
  /// For reduce-scatter, where each rank's slice starts in `data`, and where the last one ends.
  std::vector<std::size_t> cuts;
  /// For reduce-scatter, the place for this rank's slice.
  Bytes kept;

  int ranks() const { return weights.size(); }
  bool scatters() const { return !cuts.empty(); }
  /// Whether each rank gets a result of its own.
  bool scans() const { return rule.range != CombineRule::Range::all; }
  /// Whether the result replaces the data of `rank`.
  bool overwrites(int rank) const {
    if (scatters()) return false;
    return root ? rank == *root : rank > 0 || rule.range != CombineRule::Range::exclusive;
  }

  Bytes slice(int owner) const {
    if (scatters()) return data.subspan(cuts[owner], cuts[owner + 1] - cuts[owner]);
    const auto length = round_up(ceil_div(std::ssize(data), ranks()), cache_line);
    return chunk(data, owner, length);
  }
  Index longest_slice() const {
    Index longest = 0;
    for (int r = 0; r < ranks(); ++r) longest = std::max(longest, std::ssize(slice(r)));
    return longest;
  }
  /// What a rank sends each other in one round of messages.
  Index chunk_bytes() const {
    return round_up(std::min({round_bytes / ranks(), comm_limits().message_bytes, longest_slice()}),
                    cache_line);
  }
  Index scratch_bytes() const { return chunk_bytes() * ranks(); }
  /// How many chunks of `length` bytes the longest slice has.
  Index rounds(Index length) const { return ceil_div(longest_slice(), length); }

  /// What `rank` sends if slices travel as messages.
  Index bytes_sent(int rank) const {
    Index receivers = 0;
    for (int r = 0; r < ranks(); ++r) receivers += r != rank && overwrites(r) ? 1 : 0;
    return std::ssize(data) + (receivers - 1) * std::ssize(slice(rank));
  }

  void combine(const PerRank<const std::byte*>& inputs, const PerRank<std::byte*>& outputs,
               std::size_t bytes) const {
    detail::combine(rule, inputs, weights, outputs,
                    static_cast<Index>(bytes) / itemsize(rule.dtype));
  }

  /// Makes this rank's result by itself, when it can read the whole data of every rank.
  void combine_alone(int rank, PerRank<const std::byte*> inputs) const {
    if (!scatters() && !overwrites(rank)) return;
    if (scatters()) {
      for (const std::byte*& input : inputs) input += cuts[rank];
    }
    const Bytes result = scatters() ? kept : data;
    auto outputs = PerRank<std::byte*>::filled(ranks(), nullptr);
    outputs[rank] = result.data();
    combine(inputs, outputs, result.size());
  }

  /// Combines one chunk of this rank's slice with those that arrived in `inbox`, which has `length`
  /// bytes for each rank. What rank r is to get is left in box `result_box(rank, r)`.
  void combine_chunk(Mover& mover, Index round, Index length, Bytes inbox) const {
    const int rank = mover.rank();
    const Bytes own = chunk(slice(rank), round, length);
    auto inputs = PerRank<const std::byte*>::filled(ranks(), own.data());
    auto outputs = PerRank<std::byte*>::filled(ranks(), nullptr);
    for (int r = 0; r < ranks(); ++r) {
      if (r == rank) continue;
      inputs[r] = chunk(inbox, r, length).data();
      if (!overwrites(r)) continue;
      outputs[scans() ? r : (rank + 1) % ranks()] =
          chunk(inbox, result_box(rank, r), length).data();
    }
    if (overwrites(rank)) outputs[rank] = own.data();
    if (scatters()) outputs[rank] = chunk(kept, round, length).data();
    mover.combine(rule, inputs, weights, outputs, std::ssize(own) / itemsize(rule.dtype));
  }
  /// A result that one rank reads replaces what it sent. One that several read goes in the owner's
  /// box, which no rank refills meanwhile.
  int result_box(int owner, int rank) const { return scans() || ranks() == 2 ? rank : owner; }
};

}  // namespace hearth::detail
