#pragma once

#include <hearth/core/tensor.hpp>
#include <span>

namespace hearth::detail {

/// Owns blocks of values that are in this rank's memory only while they are used, as ZeRO's stage 3
/// does. The graph notes which blocks each operation read, and a backward pass borrows them again.
class Lender {
 public:
  virtual ~Lender() = default;

  /// Before any gradient is computed, with the blocks that the pass will acquire, in that order.
  virtual void on_pass_start(std::span<const int> blocks) = 0;
  virtual void acquire(int block) = 0;
  virtual void release(int block) = 0;
  /// The memory of an acquired block.
  virtual const Tensor& values(int block) const = 0;
  /// Counts changes to the values.
  virtual std::uint64_t version() const = 0;
};

/// Marks the storage of a block that is lent out.
struct Loan {
  std::weak_ptr<Lender> lender;
  int block = 0;
  const std::byte* start = nullptr;
};

}  // namespace hearth::detail
