#pragma once

// The arguments of each kernel. Callers have checked them, and no extent is 0 unless said.

#include <array>
#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>
#include <optional>
#include <span>
#include <variant>

#include "backend/portable/update_rules.hpp"

namespace hearth::detail {

enum class ReduceKind : std::uint8_t { sum, prod, min, max, argmin, argmax, moments };

/// Reduces the middle axis of a contiguous [outer, length, inner] array to [outer, inner].
///   sum, prod       any dtype; accumulated in 64-bit integers, or so that the floating error does
///                   not grow with `length`; sums are multiplied by `scale` in double unless it is
///                   1; converted to `out_dtype`
///   min, max        any ordered dtype, which is also `out_dtype`; NaN wins
///   argmin, argmax  the same into `out`, and the first position into `second` as int64
///   moments         any ordered dtype; the mean into `out` and the sum of squared deviations from
///                   it into `second`, both float64
struct ReduceCall {
  ReduceKind kind;
  const void* input;
  DType dtype;
  Index outer, length, inner;
  void* out;
  DType out_dtype;
  void* second = nullptr;
  double scale = 1;
};

enum class ScanKind : std::uint8_t { sum, prod };

/// What a scan of `dtype` is carried in. Integers wrap.
constexpr DType carry_dtype(DType dtype) {
  if (is_complex(dtype)) return complex128;
  return is_floating(dtype) ? float64 : int64;
}

/// Whether a line must be scanned from its start, and not in parts. The product of a part can
/// overflow where no running product does, and would turn the zeros after a 0 into NaN.
constexpr bool scans_in_order(ScanKind kind, DType dtype) {
  return kind == ScanKind::prod && carry_dtype(dtype) != int64;
}

/// Running sums or products along the middle axis of a contiguous [outer, length, inner] array.
/// Both dtypes have the same `carry_dtype`.
struct ScanCall {
  ScanKind kind;
  const void* input;
  DType dtype;
  Index outer, length, inner;
  void* out;  ///< Null if only `end` is wanted.
  DType out_dtype;
  Index out_length;  ///< `out` is the start of an [outer, out_length, inner] array.
  // Each is [outer, inner] in the carry's dtype, or null.
  const void* start;  ///< What comes before each line; by default 0 or 1.
  void* end;          ///< Receives each line's last value. Does not overlap `start`.
};

/// A mask is compacted in runs of this many elements, which need nothing from each other.
inline constexpr Index mask_run = 2048;

/// Counts the true elements in each run of a contiguous mask.
struct CountCall {
  const bool* mask;
  Index size;
  Index* counts;
};

/// Packs the elements of a contiguous `source` at which the mask is true, in their order. Without a
/// source it packs their positions, and `dtype` is int64.
struct CompactCall {
  const bool* mask;
  Index size;
  const Index* offsets;  ///< The true elements before each run, and then all of them.
  const void* source;
  DType dtype;
  void* out;
};

/// out[o, i] = source[o, indices[i]], for entries of `entry_bytes` in contiguous arrays. The
/// indices are in [0, length).
struct TakeCall {
  const void* source;
  const Index* indices;
  void* out;
  Index outer, length, count, entry_bytes;
};

/// target[o, indices[i]] = values[o, i], the inverse of a TakeCall. Of equal indices the last wins.
struct PutCall {
  void* target;
  const Index* indices;
  const void* values;
  Index outer, length, count, entry_bytes;
  bool distinct;  ///< Promises that no index repeats, which saves work.
};

/// Sorts each line of contiguous [lines, length] keys in place. They are uint16, uint32 or uint64.
struct SortCall {
  void* keys;
  DType dtype;
  Index lines, length;
  /// If not null, receives where in its line each key was. Equal keys keep their order.
  Index* order;
  /// If not 0, `order` holds rising positions below this already, and they move with the keys.
  Index positions = 0;
};

/// For each query, how many of the sorted keys are less, or with `or_equal` not greater. Both are
/// of one of SortCall's dtypes.
struct SearchCall {
  const void* keys;
  const void* queries;
  DType dtype;
  Index length, count;
  bool or_equal;
  Index* out;
};

/// Adds 1 to the int64 total that each index names, or its weight to a float64 one. Indices outside
/// [0, bins) are passed over.
struct TallyCall {
  const Index* indices;
  const double* weights;  ///< May be null.
  Index count, bins;
  void* totals;
};

/// A matrix in a stack. Its rows are contiguous, `leading` elements apart, or if `transposed` its
/// columns are. `leading` is at least the length of those.
struct Matrix {
  void* data;
  Index leading;
  bool transposed;
  Index batch_stride = 0;
};

/// c = a b + bias, with a [m, k], b [k, n] and bias [n]. 16-bit only if the back end `multiplies`.
struct MatmulCall {
  DType dtype;
  Index batch, m, n, k;
  Matrix a, b, c;
  const void* bias = nullptr;
  bool accumulates = false;  ///< Adds a b to c. Then there is no bias, and the batch is 1.
};

/// How an [N, C, H, W] image lies in memory, without gaps.
enum class ImageLayout : std::uint8_t { nchw, nhwc, chwn };

/// A window sliding over an image. Pairs are (height, width).
struct Window {
  using Pair = std::array<Index, 2>;
  Pair input, output, kernel, stride, padding, dilation;

  friend bool operator==(const Window&, const Window&) = default;
};

/// Weights and their gradient are [out, in / groups, KH, KW]: in row order for float32 and float64,
/// and channels last for a 16-bit dtype that the back end `multiplies`.
struct ConvShape {
  DType dtype;
  Index batch, in_channels, out_channels, groups;
  Window window;

  friend bool operator==(const ConvShape&, const ConvShape&) = default;
};

/// Images are in the layout that `Backend::conv_layout` gives for the shape.
struct ConvCall {
  ConvShape shape;
  const void* x;
  const void* weight;
  const void* bias;  ///< May be null.
  void* y;
};

/// Overwrites each of `dx`, `dweight` and `dbias` that is not null.
struct ConvBackwardCall {
  ConvShape shape;
  const void* x;
  const void* weight;
  const void* dy;
  void* dx;
  void* dweight;
  void* dbias;
};

/// Pools a contiguous [outer, H, W, inner] array of floats, which covers every
/// ImageLayout. `positions` is laid out like the pooled array, and holds h * W + w of each window's
/// first maximum, or of a NaN in it. Every window holds an element of the image.
struct PoolCall {
  DType dtype;
  Index outer, inner;
  Window window;
  void* image;   ///< Read by the forward pass. The backward pass overwrites it with its gradient.
  void* pooled;  ///< Written by the forward pass. The backward pass reads its gradient here.
  std::int32_t* positions;  ///< May be null in the forward pass.
};

enum class LossReduction : std::uint8_t { none, mean, sum };

/// Cross-entropy of contiguous [rows, classes] logits in float32 or float64. Ignored rows add 0,
/// and the mean of no rows is 0. Another label outside [0, classes) is an IndexError, which an
/// asynchronous device throws at its next synchronisation.
struct CrossEntropyCall {
  DType dtype;
  Index rows, classes;
  const void* logits;
  const Index* labels;
  Index ignore_index;
  LossReduction reduction;
  void* loss;     ///< One value, or one a row without a reduction.
  void* dlogits;  ///< The derivative of `loss`, or null.
};

/// One parameter. All its arrays have `size` elements, in the same order.
struct UpdateSlot {
  void* weight;
  const void* gradient;
  void* state[ops::max_update_states];
  void* copy;  ///< Receives the new weight too, if the call has a dtype for it.
  Index size;
  ops::StepTerms terms;
};

/// All are floating. Arithmetic is in float64 for such a weight, and otherwise in float32.
struct UpdateDtypes {
  DType weight, gradient, state;
  std::optional<DType> copy;

  friend bool operator==(const UpdateDtypes&, const UpdateDtypes&) = default;
};

using UpdateRule = std::variant<ops::SgdRule, ops::AdamRule, ops::AdagradRule, ops::LionRule,
                                ops::LambNormsRule, ops::LambRule, ops::SquaresRule,
                                ops::UnscaleRule, ops::ClipNormRule, ops::ClipValueRule>;

/// Applies one rule to many parameters.
struct UpdateCall {
  UpdateRule rule;
  UpdateDtypes dtypes;
  std::span<const UpdateSlot> slots;
  double gradient_factor = 1;
  /// On the device, `ops::update_sums` for each slot, which a rule makes or reads. They do not
  /// depend on the number of threads.
  double* totals = nullptr;
  bool shares_totals = false;  ///< All slots read the first slot's.
};

}  // namespace hearth::detail
