#include <cmath>
#include <hearth/core/fft.hpp>
#include <hearth/core/manipulation.hpp>

#include "array/factory.hpp"
#include "backend/fourier_kernels.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::fft {
namespace {

using detail::fail;

/// The first `count` frequencies of `n` points, which are negative from number `positive` on.
DNDarray frequencies(const char* op, Index n, Index count, Index positive,
                     const FrequencyOptions& options) {
  if (n < 1) fail<ValueError>("{}: expected 1 point or more, got {}", op, n);
  if (options.d == 0 || !std::isfinite(options.d)) {
    fail<ValueError>("{}: the spacing d must be finite and not 0, got {}", op, options.d);
  }
  const DType dtype = options.dtype.value_or(float32);
  if (!is_floating(dtype)) fail<TypeError>("{}: expected a real floating dtype, got {}", op, dtype);
  DNDarray result = detail::allocate(
      op, {count}, {.split = options.split, .device = options.device, .comm = options.comm}, dtype);
  const double spacing = 1 / (static_cast<double>(n) * options.d);
  detail::generate(result, {{1}},
                   [&](Expr k) { return where(k < positive, k, k - n).astype(float64) * spacing; });
  return result;
}

DNDarray shifted(const char* op, const DNDarray& x, const Axes& axes, Index direction) {
  const detail::AxisMask chosen = detail::checked_axes(op, axes, x.ndim());
  Shape listed;
  Shape shifts;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!detail::has_axis(chosen, axis)) continue;
    listed.push_back(axis);
    shifts.push_back(direction * (x.shape(axis) / 2));
  }
  return listed.empty() ? x.copy() : roll(x, shifts, Axes(listed));
}

}  // namespace

DNDarray fftfreq(Index n, const FrequencyOptions& options) {
  return frequencies("fftfreq", n, n, n - n / 2, options);
}

DNDarray rfftfreq(Index n, const FrequencyOptions& options) {
  return frequencies("rfftfreq", n, detail::half_spectrum(n), n, options);
}

DNDarray fftshift(const DNDarray& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }

DNDarray ifftshift(const DNDarray& x, const Axes& axes) {
  return shifted("ifftshift", x, axes, -1);
}

}  // namespace hearth::fft
