#pragma once

#include <memory>
#include <vector>

#include "backend/gpu_link.hpp"
#include "comm/bytes.hpp"
#include "comm/combine.hpp"
#include "comm/node_layout.hpp"
#include "comm/task.hpp"

namespace hearth::detail {

struct Reduction;

/// Working memory.
struct Scratch {
  Bytes bytes;
  std::shared_ptr<void> owner;
};

/// Carries out one collective on a group's data, in host memory or on GPUs. A subclass supplies the
/// steps, which take effect in order; the algorithms are the same for all. Arguments outlive tasks.
class Mover {
 public:
  explicit Mover(const NodeLayout& layout) : layout_(layout) {}
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;
  virtual ~Mover() = default;

  const NodeLayout& layout() const { return layout_; }
  int rank() const { return layout_.rank(); }
  int size() const { return layout_.size(); }

  virtual bool is_on_host() const { return false; }

  /// Parcels between two ranks are matched in order. Empty ones, and a rank's own, are passed over.
  Task transfer(Parcels outgoing, Parcels incoming);
  virtual void copy(Bytes target, Bytes source) = 0;
  virtual void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
                       const PerRank<double>& weights, const PerRank<std::byte*>& outputs,
                       Index count) = 0;
  /// At most once in a collective.
  virtual Scratch scratch(Index bytes) = 0;
  /// Ends a slow phase, so that other work need not queue behind what follows. All ranks call it.
  virtual Task pace() { return {}; }

  /// Both have an entry for every rank. `longest` bounds the entries, if all ranks know a bound.
  Task exchange(const std::vector<Bytes>& outgoing, const std::vector<Bytes>& incoming,
                std::optional<Index> longest = std::nullopt);
  /// The data enters each node once.
  Task broadcast(Bytes data, int root);
  /// `pieces` lie back to back, and this rank's is filled from `own`.
  virtual Task allgather(Bytes own, const std::vector<Bytes>& pieces);
  virtual Task reduce(const Reduction& reduction);

 protected:
  virtual Task carry(const Parcels& outgoing, const Parcels& incoming) = 0;

 private:
  Task broadcast_among(std::vector<int> team, Bytes data, int root);

  const NodeLayout& layout_;
};

/// Bounds the memory of a reduction. The link idles between rounds, so they should be few.
inline constexpr Index round_bytes = 32 << 20;

}  // namespace hearth::detail
