#pragma once

// All sorting is done on keys: unsigned integers that are ordered as their elements are. So the
// kernels know three dtypes and one direction, and nothing of NaN.

#include <hearth/core/tensor.hpp>

namespace hearth::detail {

struct KeyCoding {
  bool descending = false;
  /// Keeps -0 apart from 0 and one NaN from another, so that every bit can be restored.
  bool lossless = false;
};

/// Refuses a complex dtype.
void check_ordered(const char* op, DType dtype);

/// The dtype in which elements of the two are compared. float32 would merge large integers.
DType comparison_dtype(const char* op, DType a, DType b);

/// A new contiguous tensor, of uint16, uint32 or uint64.
Tensor to_keys(const Tensor& x, KeyCoding coding = {});
Tensor from_keys(Tensor keys, DType dtype, KeyCoding coding = {});

}  // namespace hearth::detail
