#pragma once

// The local half of selection by masks and index arrays. Autograd follows none of it.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// The true elements of a bool mask, counted and ready to be packed. The mask must stay as it is.
class Compaction {
 public:
  /// Waits for the device, since the count decides the shape of what follows.
  explicit Compaction(const Tensor& mask);

  Index count() const { return count_; }
  /// Their places in the mask's row order, as int64.
  Tensor positions() const;
  /// The entries at those places of `axis`, which is as long as the mask has elements.
  Tensor select(const Tensor& x, int axis) const;

 private:
  Tensor pack(const void* source, DType dtype) const;

  Tensor mask_;
  Tensor offsets_;
  Index count_ = 0;
};

enum class Repeats : std::uint8_t { possible, none };

/// The inverse of `take_unchecked`, for a contiguous target. Only the row order of `values` counts,
/// not their shape. Of equal indices the last wins.
void put_unchecked(const Tensor& target, const Tensor& indices, const Tensor& values, int axis,
                   Repeats repeats);

/// The index along each axis of `shape`, for positions in its row order.
std::vector<Tensor> unravel(const Tensor& positions, const Shape& shape);

/// Refuses to list the indices of an array that has no axes.
void check_has_axes(const char* op, const Shape& shape);

}  // namespace hearth::detail
