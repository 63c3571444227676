#include "fft/roots.hpp"

#include <cmath>
#include <numbers>

namespace hearth::detail::fourier {
namespace {

/// exp(-+2 pi i steps / period), for float64 `steps`.
Expr root(Expr steps, Index period, Transform kind) {
  const double turn = (kind == Transform::forward ? -2 : 2) * std::numbers::pi;
  const Expr angle = steps * (turn / static_cast<double>(period));
  return evaluate(Op::join_parts, cos(angle).astype(complex128), sin(angle).astype(complex128));
}

}  // namespace

void apply_twiddles(const Tensor& x, Index first_column, Index length, Transform kind) {
  if (x.size() == 0) return;
  const Index rows = x.shape(0);
  const Index columns = x.shape(1);
  const TensorOptions doubles{float64, x.device()};
  const Tensor column = (Tensor::arange(columns, doubles) + first_column).reshape({columns, 1});
  const auto table = [&](Index count, Index spacing) {
    const Tensor row = (Tensor::arange(count, doubles) * spacing).reshape({count, 1, 1});
    return fuse([&](Expr k, Expr j) { return root(k * j, length, kind).astype(x.dtype()); }, row,
                column);
  };
  // Row `run * group + k` takes the product of two small tables, in place of a sine and a cosine.
  const auto group = static_cast<Index>(std::sqrt(static_cast<double>(rows)));
  const Index runs = rows / group;
  const Tensor coarse = table(runs + 1, group);
  const Tensor fine = table(group, 1);
  const auto multiply_runs = [&](Index first, Index count, Index height) {
    const Tensor part =
        x.narrow(0, first * group, count * height).reshape({count, height, columns, x.shape(2)});
    fuse_into(
        part, [](Expr value, Expr a, Expr b) { return value * (a * b); }, part,
        coarse.narrow(0, first, count).reshape({count, 1, columns, 1}), fine.narrow(0, 0, height));
  };
  multiply_runs(0, runs, group);
  if (rows % group != 0) multiply_runs(runs, 1, rows % group);
}

Expr chirp(Expr k, Index length, Transform kind) {
  // k^2 may overflow. Its whole periods are counted roughly, in float64, and taken off modulo 2^64,
  // which leaves an exact remainder of about half a period at most.
  const Index period = 2 * length;
  const Expr periods = round(square(k.astype(float64)) / static_cast<double>(period));
  const Expr bits = k.astype(uint64);
  const Expr rest = bits * bits - periods.astype(int64).astype(uint64) * period;
  return root(rest.astype(int64).astype(float64), period, kind);
}

}  // namespace hearth::detail::fourier
