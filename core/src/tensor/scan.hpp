#pragma once

// The local half of scans, which the distributed ones link across ranks.

#include <hearth/core/scans.hpp>

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// One checked scan of a tensor. A carry is contiguous, in the `carry_dtype`, and has the tensor's
/// shape with 1 along the axis. Autograd follows only `tracked`.
class Scan {
 public:
  Scan(ScanKind kind, const Tensor& x, int axis, std::optional<DType> dtype);

  /// `axis` counted from the front, for an array of this shape.
  static int checked_axis(ScanKind kind, std::optional<int> axis, const Shape& shape);
  static const char* name(ScanKind kind);

  bool is_in_order() const { return scans_in_order(kind_, dtype_); }
  /// The carry of no elements.
  Tensor identity() const;
  /// The carry of all elements.
  Tensor total() const;
  /// The running values on from the carry `start`. The last of them also go to the carry `end`.
  Tensor values(bool include_initial, const Tensor& start = {}, const Tensor& end = {}) const;
  /// The same from nothing, with the gradient recorded.
  Tensor tracked(bool include_initial) const;

 private:
  int neutral() const { return kind_ == ScanKind::prod ? 1 : 0; }
  void run(const Tensor& out, Index out_length, const Tensor& start, const Tensor& end) const;

  ScanKind kind_;
  int axis_;
  DType dtype_;
  Tensor terms_;  // In row order.
};

}  // namespace hearth::detail
