// The functions of linalg that are expressions of array functions.

#include <cmath>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/selection.hpp>

#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "linalg/operands.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

/// The largest or smallest of values that are not negative. The largest of none is 0.
DNDarray extreme(const DNDarray& sizes, const Axes& axes, bool largest, bool keepdims) {
  const AxisMask mask = checked_axes("norm", axes, sizes.ndim());
  if (reduced_count(sizes.shape(), mask) > 0 || !largest) {
    return largest ? max(sizes, axes, {keepdims}) : min(sizes, axes, {keepdims});
  }
  return sum(sizes, axes, {keepdims});
}

DNDarray root_of_powers(const DNDarray& x, const Axes& axes, double ord) {
  const SumOptions kept{.keepdims = true};
  if (ord != 2)
    return pow(sum(fuse([ord](auto v) { return pow(abs(v), ord); }, x), axes, kept), 1 / ord);
  const DNDarray squares = is_complex(x.dtype())
                               ? fuse([](auto v) { return square(real(v)) + square(imag(v)); }, x)
                               : square(x);
  return sqrt(sum(squares, axes, kept));
}

/// Keeps the axes.
DNDarray p_norm(const DNDarray& x, const Axes& axes, double ord) {
  if (ord == 2 && !x.requires_grad()) {
    DNDarray plain = root_of_powers(x, axes, ord);
    const FloatInfo limits = finfo(x.dtype());
    const double least = std::sqrt(limits.smallest_normal) / limits.eps;
    // Ranks may differ on this only if what follows sends nothing.
    const Tensor& own = plain.local();
    if (all(isfinite(own) & (own > least)).item<bool>()) return plain;
  }
  if (x.size() == 0) return root_of_powers(x, axes, ord);
  const DNDarray dominant = extreme(abs(x.detach()), axes, ord > 0, true);
  const DNDarray is_plain = isfinite(dominant) & (dominant > 0);
  const DNDarray scale = where(is_plain, dominant, 1);
  if (!x.requires_grad() || ord < 0) return root_of_powers(x / scale, axes, ord) * scale;
  // The root has no derivative at 0, where the norm's is taken to be 0.
  const DNDarray is_zero = dominant == 0;
  return where(is_zero, 0, root_of_powers(where(is_zero, 1, x / scale), axes, ord) * scale);
}

DNDarray without_axes(const DNDarray& kept, const Axes& axes) {
  const AxisMask mask = checked_axes("norm", axes, kept.ndim());
  Indexers key;
  for (int axis = 0; axis < kept.ndim(); ++axis) {
    key.push_back(has_axis(mask, axis) ? Indexer(Index{0}) : Indexer(Slice{}));
  }
  return kept.index(key);
}

}  // namespace

DNDarray vector_norm(const DNDarray& x, const Axes& axes, const VectorNormOptions& options) {
  checked_axes("vector_norm", axes, x.ndim());
  const double ord = options.ord;
  if (std::isnan(ord)) fail<ValueError>("vector_norm: ord is NaN");
  const DNDarray values = x.astype(working_dtype(x.dtype()));
  const bool keepdims = options.keepdims;
  if (ord == 0) return count_nonzero(x, axes, {keepdims}).astype(real_dtype(values.dtype()));
  if (ord == 1) return sum(abs(values), axes, {keepdims});
  if (std::isinf(ord)) return extreme(abs(values), axes, ord > 0, keepdims);
  const DNDarray kept = p_norm(values, axes, ord);
  return keepdims ? kept : without_axes(kept, axes);
}

DNDarray matrix_norm(const DNDarray& x, const MatrixNormOptions& options) {
  check_matrices("matrix_norm", x);
  const auto compute = [&] {
    if (const auto* name = std::get_if<std::string>(&options.ord)) {
      if (*name == "fro") return vector_norm(x, {-2, -1});
      if (*name == "nuc") return sum(svdvals(x), -1);
      fail<ValueError>(R"(matrix_norm: ord is "{}"; the named ones are "fro" and "nuc")", *name);
    }
    const double ord = std::get<double>(options.ord);
    if (std::abs(ord) == 2) return extreme(svdvals(x), -1, ord > 0, false);
    if (std::abs(ord) != 1 && !std::isinf(ord)) {
      fail<ValueError>("matrix_norm: ord is {}; it can be 1, 2 or infinity, with either sign", ord);
    }
    return extreme(vector_norm(x, std::isinf(ord) ? -1 : -2, {.ord = 1}), -1, ord > 0, false);
  };
  return options.keepdims ? compute()[{ellipsis, newaxis, newaxis}] : compute();
}

DNDarray matrix_power(const DNDarray& x, Index power) {
  check_square("matrix_power", x);
  if (power == 0) {
    DNDarray identity = zeros_like(x);
    linalg::diagonal(identity).fill_(1);
    return identity;
  }
  if (power == 1) return x.copy();
  DNDarray square = power > 0 ? x : inv(x);
  std::optional<DNDarray> result;
  for (Index rest = power; rest != 0; rest /= 2) {
    if (rest % 2 != 0) result = result ? matmul(*result, square) : square;
    if (rest / 2 != 0) square = matmul(square, square);
  }
  return *result;
}

DNDarray cross(const DNDarray& a, const DNDarray& b, int axis) {
  if (axis >= 0 && a.ndim() != b.ndim()) {
    fail<IndexError>("cross: axis {} is ambiguous for shapes {} and {}; count it from the end",
                     axis, a.shape(), b.shape());
  }
  for (const DNDarray* x : {&a, &b}) {
    if (x->shape()[checked_axis("cross", axis, x->ndim())] != 3) {
      fail<ValueError>("cross: axis {} of shapes {} and {} must have length 3", axis, a.shape(),
                       b.shape());
    }
  }
  broadcast_shapes("cross", a.shape(), b.shape());
  return fuse([](auto a1, auto b2, auto a2, auto b1) { return a1 * b2 - a2 * b1; },
              roll(a, -1, axis), roll(b, 1, axis), roll(a, 1, axis), roll(b, -1, axis));
}

DNDarray diagonal(const DNDarray& x, Index offset) {
  check_matrices("diagonal", x);
  return hearth::diagonal(x, {.offset = offset, .axis1 = -2, .axis2 = -1});
}

DNDarray trace(const DNDarray& x, const TraceOptions& options) {
  check_matrices("trace", x);
  return sum(linalg::diagonal(x, options.offset), -1, {.dtype = options.dtype});
}

}  // namespace hearth::linalg
