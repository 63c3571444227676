#pragma once

// Matrices of complex doubles, and plain loops over them: the reference for linalg.

#include <complex>
#include <hearth/core/linalg.hpp>

#include "support/serial.hpp"

namespace hearth::test {

using Number = std::complex<double>;

struct Plain {
  Plain(Index rows, Index columns) : rows(rows), columns(columns), values(rows * columns) {}
  /// Gathers a matrix, or a vector as a column.
  explicit Plain(const DNDarray& x);

  Number& operator()(Index i, Index j) { return values[i * columns + j]; }
  Number operator()(Index i, Index j) const { return values[i * columns + j]; }

  Index rows, columns;
  std::vector<Number> values;
};

Plain operator*(const Plain& a, const Plain& b);
Plain operator-(Plain a, const Plain& b);
Plain adjoint_of(const Plain& a);
Plain with_diagonal(const Values& entries, Index rows, Index columns);
/// The largest sum of a column.
double norm_of(const Plain& a);

Plain random_matrix(Index rows, Index columns, DType dtype, unsigned seed = 1);
/// With these singular values, and then zeros.
Plain with_spectrum(Index rows, Index columns, const Values& spectrum, DType dtype);
/// With these eigenvalues.
Plain hermitian(const Values& spectrum, DType dtype);
/// From 1 down to `last`, in equal ratios.
Values falling(Index count, double last);

/// `x` over the world. Odd values of `skew` give an uneven cut that often leaves ranks empty.
DNDarray placed(const Plain& x, Split split, DType dtype = float64, unsigned skew = 0);

/// LAPACK's test: the norm of `error` is under 30 times `size` times `scale` times the unit
/// roundoff.
testing::AssertionResult negligible(const Plain& error, double scale, Index size, DType dtype);
testing::AssertionResult has_orthonormal_columns(const Plain& q, DType dtype);
bool is_triangular(const Plain& a, bool upper);

/// Narrow panels for one test, so that small matrices have many.
class NarrowPanels : public EveryDevice {
 protected:
  void SetUp() override;
  void TearDown() override;
};

#define HEARTH_LINALG_SUITE(Suite)                    \
  class Suite : public hearth::test::NarrowPanels {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(ht::cpu, ht::gpu), hearth::test::device_name)

/// Calls `check` with the matrix that `make` gives for each dtype: split both ways, and for
/// float64 also replicated. The cuts change from call to call.
void for_each_form(const std::function<Plain(DType)>& make,
                   const std::function<void(const DNDarray&, const Plain&)>& check);

}  // namespace hearth::test
