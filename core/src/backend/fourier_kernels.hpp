#pragma once

#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>

namespace hearth::detail {

/// None divides by the length. `from_real` is forward and gives the first `length / 2 + 1` terms;
/// `to_real` is backward and takes as many.
enum class Transform : std::uint8_t { forward, backward, from_real, to_real };

constexpr bool has_real_side(Transform kind) { return kind >= Transform::from_real; }
constexpr Transform direction_of(Transform kind) {
  if (!has_real_side(kind)) return kind;
  return kind == Transform::from_real ? Transform::forward : Transform::backward;
}
constexpr Index half_spectrum(Index length) { return length / 2 + 1; }

/// An array of `[outer, length, inner]`. The strides count elements, and are positive.
struct FourierLines {
  void* data;
  Index outer_stride;
  Index step;
  Index inner_stride;
};

/// Transforms `outer * inner` lines, at least one, of 2 points or more.
///
/// Complex transforms leave `in` alone, unless it is `out` with the same strides. With a real side,
/// `inner` is 1, and both sides are contiguous and apart. `to_real` may overwrite `in`, whose terms
/// 0 and, for an even length, `length / 2` must be real.
struct FourierCall {
  Transform kind;
  DType dtype;  ///< Of the complex side.
  Index outer;
  Index length;
  Index inner;
  FourierLines in;
  FourierLines out;

  int in_itemsize() const { return itemsize(dtype) / (kind == Transform::from_real ? 2 : 1); }
  int out_itemsize() const { return itemsize(dtype) / (kind == Transform::to_real ? 2 : 1); }

  /// The same lines, with the roles of `outer` and `inner` exchanged.
  FourierCall mirrored() const {
    const auto mirror = [](const FourierLines& lines) {
      return FourierLines{lines.data, lines.inner_stride, lines.step, lines.outer_stride};
    };
    return {kind, dtype, inner, length, outer, mirror(in), mirror(out)};
  }

  /// `count` lines from `[row, :, first]` on.
  FourierCall part(Index row, Index first, Index count) const {
    const auto advance = [&](FourierLines lines, int bytes) {
      lines.data = static_cast<char*>(lines.data) +
                   (row * lines.outer_stride + first * lines.inner_stride) * bytes;
      return lines;
    };
    return {
        kind, dtype, 1, length, count, advance(in, in_itemsize()), advance(out, out_itemsize())};
  }
};

class FourierKernels {
 public:
  virtual ~FourierKernels() = default;

  /// Throws a DeviceError if the library is missing. Ranks with empty shards call it too.
  virtual void require(const char* op) = 0;
  /// Whether a complex line this long is faster as a matrix of short ones, with twiddle factors.
  virtual bool prefers_short_lines(Index /*length*/) const { return false; }
  virtual void transform(const FourierCall& call) = 0;
};

}  // namespace hearth::detail
