// Float32 products large enough for the kernels that block, pack and split their operands.

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <limits>

#include "support/testing.hpp"
#include "support/threads.hpp"
#include "tensor/matmul.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalLargeProduct);

/// Values in (-1, 1) that use all their bits, in a matrix whose lines have gaps between them.
Tensor irregular(Index rows, Index columns, bool by_columns = false) {
  if (by_columns) return irregular(columns, rows).transpose(0, 1);
  const Tensor count = Tensor::arange(rows * (columns + 3), {.dtype = float64});
  return sin(count * count * 0.37 + rows).astype(float32).reshape({rows, -1}).narrow(1, 1, columns);
}

/// The largest error, in float32's roundings of the sum of the terms' sizes.
double roundings(const Tensor& found, const Tensor& a, const Tensor& b, double offset = 0) {
  const Tensor left = a.astype(float64), right = b.astype(float64);
  const Tensor error = abs(found.astype(float64) - offset - matmul(left, right));
  return max(error / (matmul(abs(left), abs(right)) + offset)).item<double>() * 0x1p24;
}

TEST_P(LocalLargeProduct, KeepsFloat32sAccuracyInEveryLayout) {
  for (const Shape& sizes : {Shape{64, 64, 64},
                             {95, 127, 63},
                             {223, 255, 191},
                             {61, 700, 1100},
                             {700, 61, 1100},
                             {2100, 350, 520},
                             {350, 2100, 520},
                             {600, 2700, 59}}) {
    const Index m = sizes[0], n = sizes[1], k = sizes[2];
    for (const int layout : {0, 1, 2, 3, 4, 7}) {
      if (m * n * k > 100'000'000 && layout % 7 != 0) continue;
      SCOPED_TRACE(to_string(sizes) + " in layout " + std::to_string(layout));
      const Tensor a = irregular(m, k, (layout & 1) != 0), b = irregular(k, n, (layout & 2) != 0);
      const Tensor c = irregular(m, n, (layout & 4) != 0);
      detail::matmul_into(c, a, b);
      const double bound = 2 * std::sqrt(static_cast<double>(k));
      EXPECT_LT(roundings(c, a, b), bound);
      detail::add_matmul_to(c.fill_(1), a, b);
      EXPECT_LT(roundings(c, a, b, 1), bound);
    }
  }
}

TEST_P(LocalLargeProduct, LosesNoBitOfAnOperand) {
  const ScopedThreads few(2);  // For more, the product would count as small.
  const Tensor place = Tensor::arange(224);
  const Tensor identity = (place == place.reshape({-1, 1})).astype(float32);
  for (const double scale : {1.0, 0x1p-120, 0x1p-135, 0x1p70, 0x1p127}) {
    const Tensor x = (irregular(224, 224).astype(float64) * scale).astype(float32);
    EXPECT_TRUE(all(matmul(x, identity) == x)) << scale;
    EXPECT_TRUE(all(matmul(identity, x) == x)) << scale;
  }
}

TEST_P(LocalLargeProduct, InfinitiesAndNaNsStayInTheirLines) {
  const ScopedThreads few(2);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const bool accumulates : {false, true}) {
    const Tensor a = Tensor::ones({128, 1100}), b = Tensor::ones({1100, 64});
    a[{5, 1099}] = -infinity;
    a[{90, 0}] = std::nan("");
    const Tensor c = Tensor::ones({128, 64});
    accumulates ? detail::add_matmul_to(c, a, b) : detail::matmul_into(c, a, b);
    EXPECT_TRUE(all(c[5] == -infinity));
    EXPECT_TRUE(all(isnan(c[90])));
    EXPECT_EQ(sum(c == (accumulates ? 1101 : 1100)).item<Index>(), 126 * 64);
  }
}

}  // namespace
}  // namespace hearth::test
