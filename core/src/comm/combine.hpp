#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

template <class T>
using PerRank = SmallVector<T, 8>;

/// How the ranks' elements make a result.
struct CombineRule {
  /// Which inputs go into output r: all, those up to r, or those before r.
  enum class Range : std::uint8_t { all, inclusive, exclusive };

  DType dtype = float32;
  Reduce op = Reduce::Sum;
  Range range = Range::all;
  /// The outputs' dtype, where both it and the inputs' are real floats, and they differ.
  std::optional<DType> result = std::nullopt;
};

/// Combines `count` elements of each rank's input into each output that is not null. It goes in
/// rank order and rounds alike on every processor, so the bits do not depend on who does the work
/// or how it is cut. Output r may be input r; with `Range::all`, outputs are any in number.
/// `weights` scale the terms of a floating sum.
void combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
             const PerRank<double>& weights, const PerRank<std::byte*>& outputs, Index count);

}  // namespace hearth::detail
