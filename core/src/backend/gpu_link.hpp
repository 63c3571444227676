#pragma once

// Connections between the GPUs of several processes, which bypass the host.

#include <cstddef>
#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace hearth::detail {

class Stream;

/// Data on its way to or from a rank.
struct Parcel {
  int peer;
  std::span<std::byte> data;
};
using Parcels = std::vector<Parcel>;

/// Each output becomes the sum of `weights[i] * inputs[i]`, with the bits that the host's `combine`
/// gives. The dtypes are floating.
struct WeightedSumCall {
  static constexpr int max_inputs = 128;
  static constexpr int max_outputs = 2;

  DType dtype;
  DType result;
  std::vector<const void*> inputs;
  std::vector<double> weights;
  std::vector<void*> outputs;
  Index count;
};

/// One rank's end of the connections in a group. All work is queued on its own stream. A call may
/// block until the other ranks make theirs, and one thread makes the calls on all links.
class GpuLink {
 public:
  virtual ~GpuLink() = default;

  virtual Stream& stream() = 0;
  virtual void transfer(const Parcels& outgoing, const Parcels& incoming) = 0;
  /// Sums float32 or float64 over all ranks in place: in any order, but to the same bits on all.
  virtual void sum_over_ranks(void* data, Index count, DType dtype) = 0;
  virtual void weighted_sum(const WeightedSumCall& call) = 0;
  /// Throws if queued work has failed, as when the network is lost.
  virtual void check() = 0;
};

/// Makes the links of one GPU. Thread-safe.
class GpuNetwork {
 public:
  static constexpr std::size_t ticket_bytes = 128;

  virtual ~GpuNetwork() = default;

  /// Never 0. Ranks with the same one share a GPU, and cannot be linked.
  virtual std::uint64_t identity() const = 0;
  /// Whether work on different links starts in the order of the calls. If not, it must not overlap.
  virtual bool keeps_launch_order() const = 0;
  /// One rank makes it, and all connect with it, once.
  virtual std::string make_ticket() = 0;
  /// Blocks until all ranks have called it.
  virtual std::unique_ptr<GpuLink> connect(const std::string& ticket, int rank, int size) = 0;
};

}  // namespace hearth::detail
