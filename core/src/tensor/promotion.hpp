#pragma once

#include <algorithm>

#include "base/check.hpp"

namespace hearth::detail {

/// `result_type`, with an error that names `op`.
inline DType promoted(const char* op, DType a, DType b) {
  if (std::max(a, b) == uint64 && is_signed_integer(std::min(a, b))) {
    fail<TypeError>("{}: no dtype holds both {} and {}; convert one with astype", op, a, b);
  }
  return result_type(a, b);
}

/// The common dtype of some tensors or arrays, whatever their order.
template <class Arrays>
DType promoted(const char* op, const Arrays& arrays) {
  // From the highest on, so that uint64 and a signed integer do not meet beside a float.
  DType common = bool_;
  for (const auto& x : arrays) common = std::max(common, x.dtype());
  for (const auto& x : arrays) common = promoted(op, common, x.dtype());
  return common;
}

}  // namespace hearth::detail
