#include "linalg/matrices.hpp"

#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/shards.hpp>

#include "linalg/operands.hpp"

namespace hearth::test {
namespace {

/// Reflects the columns in two random directions.
Plain turned(Plain a, DType dtype, unsigned seed) {
  for (unsigned turn = 0; turn < 2; ++turn) {
    const Plain v = random_matrix(a.rows, 1, dtype, seed + turn);
    Plain along = adjoint_of(v) * a;
    for (Number& value : along.values) value *= 2.0 / (adjoint_of(v) * v)(0, 0);
    a = a - v * along;
  }
  return a;
}

}  // namespace

Plain::Plain(const DNDarray& x)
    : rows(x.shape(0)), columns(x.ndim() > 1 ? x.shape(1) : 1), values(x.tolist<Number>()) {}

Plain operator*(const Plain& a, const Plain& b) {
  EXPECT_EQ(a.columns, b.rows);
  Plain c(a.rows, b.columns);
  // On plain doubles, since the tests are not optimised.
  const auto* left = reinterpret_cast<const double*>(a.values.data());
  auto* out = reinterpret_cast<double*>(c.values.data());
  for (Index i = 0; i < a.rows; ++i, out += 2 * b.columns) {
    const auto* right = reinterpret_cast<const double*>(b.values.data());
    for (Index k = 0; k < a.columns && a.columns == b.rows; ++k, left += 2) {
      for (Index j = 0; j < 2 * b.columns; j += 2, right += 2) {
        out[j] += left[0] * right[0] - left[1] * right[1];
        out[j + 1] += left[0] * right[1] + left[1] * right[0];
      }
    }
  }
  return c;
}

Plain operator-(Plain a, const Plain& b) {
  EXPECT_TRUE(a.rows == b.rows && a.columns == b.columns);
  for (std::size_t i = 0; i < std::min(a.values.size(), b.values.size()); ++i) {
    a.values[i] -= b.values[i];
  }
  return a;
}

Plain adjoint_of(const Plain& a) {
  Plain result(a.columns, a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) result(j, i) = std::conj(a(i, j));
  }
  return result;
}

Plain with_diagonal(const Values& entries, Index rows, Index columns) {
  Plain result(rows, columns);
  for (Index i = 0; i < std::ssize(entries); ++i) result(i, i) = entries[i];
  return result;
}

double norm_of(const Plain& a) {
  double largest = 0;
  for (Index j = 0; j < a.columns; ++j) {
    double sum = 0;
    for (Index i = 0; i < a.rows; ++i) sum += std::abs(a(i, j));
    if (std::isnan(sum)) return sum;
    largest = std::max(largest, sum);
  }
  return largest;
}

Plain random_matrix(Index rows, Index columns, DType dtype, unsigned seed) {
  const Values parts = random_values(2 * rows * columns, seed);
  Plain result(rows, columns);
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    result.values[i] = {parts[2 * i], is_complex(dtype) ? parts[2 * i + 1] : 0};
  }
  return result;
}

Plain with_spectrum(Index rows, Index columns, const Values& spectrum, DType dtype) {
  return turned(adjoint_of(turned(with_diagonal(spectrum, columns, rows), dtype, 3)), dtype, 5);
}

Plain hermitian(const Values& spectrum, DType dtype) {
  const Index n = std::ssize(spectrum);
  Plain a = turned(adjoint_of(turned(with_diagonal(spectrum, n, n), dtype, 3)), dtype, 3);
  for (Index i = 0; i < n; ++i) {
    a(i, i) = a(i, i).real();
    for (Index j = 0; j < i; ++j) a(j, i) = std::conj(a(i, j));
  }
  return a;
}

Values falling(Index count, double last) {
  Values values(count, 1);
  for (Index i = 1; i < count; ++i) values[i] = std::pow(last, double(i) / double(count - 1));
  return values;
}

DNDarray placed(const Plain& x, Split split, DType dtype, unsigned skew) {
  const Shape shape{x.rows, x.columns};
  const Tensor whole = Tensor::from_vector(x.values, shape);
  DNDarray even = array((is_complex(dtype) ? whole : real(whole)).astype(dtype), {.split = split});
  if (!split || skew % 2 == 0) return even;
  const Serial like{shape, Values(x.values.size())};
  return redistribute(even, spread(like, split, float32, skew).partition().counts());
}

testing::AssertionResult negligible(const Plain& error, double scale, Index size, DType dtype) {
  const double found = norm_of(error);
  const double unit = double(std::max<Index>(size, 1)) * scale * finfo(dtype).eps / 2;
  if (found <= 30 * unit) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the ratio is " << found / unit;
}

testing::AssertionResult has_orthonormal_columns(const Plain& q, DType dtype) {
  const Plain identity = with_diagonal(Values(q.columns, 1), q.columns, q.columns);
  return negligible(adjoint_of(q) * q - identity, 1, q.rows, dtype);
}

bool is_triangular(const Plain& a, bool upper) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.columns; ++j) {
      if ((upper ? i > j : i < j) && a(i, j) != 0.0) return false;
    }
  }
  return true;
}

void NarrowPanels::SetUp() {
  detail::linalg_tuning() = {.widest_panel = 3, .small_elements = 100};
  EveryDevice::SetUp();
}

void NarrowPanels::TearDown() {
  detail::linalg_tuning() = {};
  EveryDevice::TearDown();
}

void for_each_form(const std::function<Plain(DType)>& make,
                   const std::function<void(const DNDarray&, const Plain&)>& check) {
  unsigned skew = 0;
  for (const DType dtype : {float64, float32, complex64, complex128}) {
    const Plain whole = make(dtype);
    for (const Split split : {Split(0), Split(1), Split()}) {
      if (!split && dtype != float64) continue;
      const DNDarray x = placed(whole, split, dtype, ++skew);
      SCOPED_TRACE(testing::Message() << x.shape() << " " << dtype << ", split "
                                      << split.value_or(-1) << ", skew " << skew);
      const Plain rounded(x);
      check(x, rounded);
      EXPECT_EQ(Plain(x).values, rounded.values) << "the operand was changed";
    }
    skew += static_cast<unsigned>(dtype == float32);
  }
}

}  // namespace hearth::test
