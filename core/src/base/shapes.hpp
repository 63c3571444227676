#pragma once

// Arithmetic on shapes, strides and axes. `op` names the caller in error messages.

#include <hearth/core/indexing.hpp>
#include <hearth/core/shape.hpp>

namespace hearth::detail {

inline constexpr Index cache_line = 64;  // Bytes.

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

inline Index product(const Shape& shape) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return count;
}

/// The number of elements. Refuses negative extents, too many axes, and 2^58 elements or more.
Index checked_size(const char* op, const Shape& shape);

/// `axis` counted from the front. Out of range is an IndexError.
int checked_axis(const char* op, Index axis, int ndim);

/// A set of axes: bit i stands for axis i.
using AxisMask = std::uint64_t;
constexpr bool has_axis(AxisMask mask, int axis) { return ((mask >> axis) & 1U) != 0; }
AxisMask checked_axes(const char* op, const Axes& axes, int ndim);
Shape reduced_shape(const Shape& shape, AxisMask axes, bool keepdims);
/// How many elements go into each result.
Index reduced_count(const Shape& shape, AxisMask axes);

/// `axes` counted from the front, checked to name each axis once.
Shape checked_permutation(const char* op, const Shape& axes, int ndim);

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);
/// The strides of an array seen as `to`, which it broadcasts to.
Shape broadcast_strides(const Shape& from, const Shape& strides, const Shape& to);

/// `requested` with its -1 filled in, checked to hold as many elements as `from`.
Shape resolve_reshape(const Shape& from, const Shape& requested);

Shape row_major_strides(const Shape& shape);
/// Strides without gaps, with the axes laid out from outermost to innermost as `order` lists them.
Shape dense_strides(const Shape& shape, const Shape& order);
/// The axes from the largest stride to the smallest. Broadcast and length-1 axes keep their place.
Shape memory_order(const Shape& shape, const Shape& strides);

/// One entry of a key, resolved against a shape.
struct AxisSelection {
  enum class Kind : std::uint8_t { range, single, new_axis };
  Kind kind = Kind::range;
  Index start = 0;  ///< In range, unless `length` is 0; then it is 0.
  Index length = 0;
  Index step = 1;
};

/// One selection for each axis of `shape`, in order, with new axes between them.
std::vector<AxisSelection> resolve_key(const Indexers& key, const Shape& shape);

}  // namespace hearth::detail
