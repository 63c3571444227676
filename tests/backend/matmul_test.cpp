// The kernel behind matrix products and linear layers.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "backend/kernel_testing.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalMatmulKernel);

/// A stack of random matrices with `gap` elements after each row or column. Elements have two
/// `parts` if they are complex.
struct Stack {
  Stack(DType dtype, Index batch, Index rows, Index columns, bool transposed, Index gap)
      : parts(is_complex(dtype) ? 2 : 1),
        leading((transposed ? rows : columns) + gap),
        stride(leading * (transposed ? columns : rows)),
        transposed(transposed),
        values(random_values(batch * stride * parts, static_cast<unsigned>(rows + 7 * columns))),
        tensor(tensor_of(values, dtype == float32 || dtype == complex64 ? float32 : float64)) {}

  double* at(Index matrix, Index row, Index column) {
    const Index within = transposed ? column * leading + row : row * leading + column;
    return &values[(matrix * stride + within) * parts];
  }
  detail::Matrix matrix() const { return {tensor.raw_data(), leading, transposed, stride}; }

  Index parts, leading, stride;
  bool transposed;
  Values values;
  Tensor tensor;
};

/// The bits of `form` transpose a, b and c, add a bias, zero most of a, put an infinity in b, add
/// to c, and use the first matrix of b for the whole stack.
void check_matmul(DType dtype, Index batch, Index m, Index n, Index k, unsigned form, Index gap) {
  Stack a(dtype, batch, m, k, (form & 1U) != 0, gap);
  Stack b(dtype, batch, k, n, (form & 2U) != 0, gap);
  Stack c(dtype, batch, m, n, (form & 4U) != 0, gap);
  Stack bias(dtype, 1, 1, n, false, 0);
  const bool biased = (form & 8U) != 0;
  const bool accumulates = (form & 64U) != 0;
  if ((form & 128U) != 0) b.stride = 0;
  if ((form & 16U) != 0) {
    for (double& value : a.values) value = std::max(value - 0.25, 0.0);
    a.tensor = tensor_of(a.values, dtype);
  }
  if ((form & 32U) != 0) {
    *b.at(0, k / 2, n - 1) = INFINITY;
    b.tensor = tensor_of(b.values, dtype);
  }
  current_backend().matmul({dtype, batch, m, n, k, a.matrix(), b.matrix(), c.matrix(),
                            biased ? bias.tensor.raw_data() : nullptr, accumulates});

  const Index a_step = (a.transposed ? a.leading : 1) * a.parts;
  const Index b_step = (b.transposed ? 1 : b.leading) * b.parts;
  for (Index i = 0; i < batch * m * n; ++i) {
    const auto [matrix, row, column] = std::tuple(i / (m * n), i / n % m, i % n);
    const double* x = a.at(matrix, row, 0);
    const double* y = b.at(matrix, 0, column);
    double* z = c.at(matrix, row, column);
    for (Index part = 0; part < c.parts && !accumulates; ++part) {
      z[part] = biased ? bias.at(0, 0, column)[part] : 0;
    }
    for (Index j = 0; j < k; ++j, x += a_step, y += b_step) {
      z[0] += x[0] * y[0];
      if (c.parts == 1) continue;
      z[0] -= x[1] * y[1];
      z[1] += x[0] * y[1] + x[1] * y[0];
    }
  }
  EXPECT_TRUE(near(c.tensor, c.values, tolerance_for(dtype, k)))
      << dtype << Shape{batch, m, n, k} << " form " << form;
}

TEST_P(LocalMatmulKernel, EveryFormAndDtype) {
  for (const DType dtype : {float32, float64, complex64, complex128}) {
    for (unsigned form = 0; form < 16; ++form) {
      check_matmul(dtype, 1, 19, 35, 150, form, 0);
      check_matmul(dtype, 2, 5, 6, 1100, form, form % 3);
      // So many tiles that the GPU leaves them to cuBLAS.
      if (!is_complex(dtype)) check_matmul(dtype, 5000, 2, 3, 4, form, form % 3);
    }
  }
}

TEST_P(LocalMatmulKernel, VectorsAndLongStacks) {
  for (const DType dtype : {float32, float64}) {
    for (const unsigned form : {0, 3, 10, 13}) {
      check_matmul(dtype, 1, 1, 1, 1, form, 0);
      check_matmul(dtype, 1, 1, 70, 5000, form, 0);
      check_matmul(dtype, 3, 64, 1, 9, form, 1);
      check_matmul(dtype, 1, 330, 401, 7, form, 0);
      check_matmul(dtype, 40, 33, 17, 70, form, 2);
    }
  }
  check_matmul(float32, 1, 1130, 1140, 2, 10, 0);
  check_matmul(float32, 1, 2, 2, 330000, 10, 0);
  check_matmul(complex64, 66000, 1, 2, 2, 8, 0);
}

TEST_P(LocalMatmulKernel, SidesOfOneWithAndWithoutGaps) {
  for (unsigned ones = 1; ones < 8; ++ones) {
    const auto side = [ones](unsigned bit, Index length) { return (ones & bit) != 0 ? 1 : length; };
    for (unsigned form = 0; form < 16; ++form) {
      for (const Index gap : {0, 3}) {
        check_matmul(float32, 1, side(1, 5), side(2, 17), side(4, 33), form, gap);
        check_matmul(float32, 3, side(1, 70), side(2, 4), side(4, 7), form, gap);
        check_matmul(float32, 1, side(1, 9), side(2, 66), side(4, 5), form % 8 + 64, gap);
        check_matmul(float32, 2, side(1, 17), side(2, 3), side(4, 20), form + 128, gap);
      }
    }
  }
}

TEST_P(LocalMatmulKernel, SmallMatricesOnAnyNumberOfThreads) {
  for (const int count : {1, 2, 3}) {
    const ScopedThreads threads(count);
    for (const unsigned form : {0, 1, 2, 4, 7, 11, 13, 46}) {
      check_matmul(float32, 1, 97, 125, 131, form, form % 3);
      check_matmul(float32, 1, 8, 16, 8, form, form % 2);
      check_matmul(float32, 1, 53, 31, 2100, form, 0);
    }
  }
}

TEST_P(LocalMatmulKernel, LargeMatricesWithAShortSideDenseOrSparse) {
  for (const unsigned form : {0, 3, 5, 10, 14, 16, 17, 26, 20, 50}) {
    check_matmul(float32, 1, 35, 530, 259, form, form % 3);
    check_matmul(float32, 1, 391, 521, 33, form, form % 2);
  }
  check_matmul(float32, 2, 400, 13, 1100, 8, 1);
  check_matmul(float32, 1, 400, 2100, 32, 1, 0);
}

}  // namespace
}  // namespace hearth::test
