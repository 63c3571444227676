#include <hearth/core/tensor_functions.hpp>

#include "backend/kernel_testing.hpp"

namespace hearth::test {
namespace {

using detail::ReduceKind;

HEARTH_DEVICE_SUITE(LocalReduceKernel);

struct Extents {
  Index outer, length, inner;
  Index offset = 0;  ///< Of the first element, to spoil the alignment.

  Index size() const { return outer * length * inner; }
};

// Rows and columns; short, odd, and long enough to be shared between blocks.
constexpr Extents all_extents[] = {{1, 1, 1},         {700, 3, 1},   {19, 101, 1, 1}, {3, 4100, 1},
                                   {1, 140001, 1, 3}, {1, 64, 120},  {5, 37, 3},      {300, 2, 8},
                                   {2, 33, 16, 1},    {2, 2100, 20}, {1, 9001, 5}};

struct Results {
  Values first, second;
};

/// The result of `kind` for one line, and its position or squared deviations.
std::pair<double, double> reduce_serially(ReduceKind kind, const Values& line) {
  long double total = kind == ReduceKind::prod ? 1 : 0;
  for (const double x : line) total = kind == ReduceKind::prod ? total * x : total + x;
  if (kind == ReduceKind::sum || kind == ReduceKind::prod) return {total, 0};
  if (kind == ReduceKind::moments) {
    const long double mean = total / static_cast<long double>(line.size());
    long double squares = 0;
    for (const double x : line) squares += (x - mean) * (x - mean);
    return {mean, squares};
  }
  const double sign = kind == ReduceKind::max || kind == ReduceKind::argmax ? 1 : -1;
  std::size_t best = 0;
  for (std::size_t i = 1; i < line.size() && !std::isnan(line[best]); ++i) {
    if (std::isnan(line[i]) || sign * line[i] > sign * line[best]) best = i;
  }
  return {line[best], best};
}

/// `shape_value` turns numbers in [-1, 1) into ones that `dtype` holds exactly.
void check(ReduceKind kind, DType dtype, DType out_dtype, double tolerance,
           double (*shape_value)(double)) {
  const bool positions = kind == ReduceKind::argmin || kind == ReduceKind::argmax;
  const bool has_second = positions || kind == ReduceKind::moments;
  for (const Extents& e : all_extents) {
    SCOPED_TRACE(to_string(dtype) + to_string(Shape{e.outer, e.length, e.inner}));
    Values values = random_values(e.offset + e.size(), 3);
    for (double& value : values) value = shape_value(value);
    Results expected;
    Values line(e.length);
    for (Index i = 0; i < e.outer * e.inner; ++i) {
      const double* start = &values[e.offset + i / e.inner * e.length * e.inner + i % e.inner];
      for (Index j = 0; j < e.length; ++j) line[j] = start[j * e.inner];
      const auto [first, second] = reduce_serially(kind, line);
      expected.first.push_back(first);
      expected.second.push_back(second);
    }

    const Tensor input = tensor_of(values, dtype)[Slice{e.offset}];
    const Tensor first = poisoned(e.outer * e.inner, out_dtype);
    const Tensor second = Tensor::full(first.shape(), -1, {.dtype = positions ? int64 : float64});
    current_backend().reduce({kind, input.raw_data(), dtype, e.outer, e.length, e.inner,
                              first.raw_data(), out_dtype,
                              has_second ? second.raw_data() : nullptr});
    EXPECT_TRUE(near(first, expected.first, tolerance));
    if (!has_second) continue;
    EXPECT_TRUE(near(second, expected.second, tolerance));
  }
}

double unchanged(double x) { return x; }
/// Few values, so that there are ties.
double small_integer(double x) { return std::round(x * 100); }

TEST_P(LocalReduceKernel, Sums) {
  check(ReduceKind::sum, float32, float32, 2e-5, unchanged);
  check(ReduceKind::sum, float64, float64, 1e-13, unchanged);
  check(ReduceKind::sum, bfloat16, float64, 0, small_integer);
  check(ReduceKind::sum, int8, int64, 0, small_integer);
  check(ReduceKind::sum, bool_, int64, 0, [](double x) { return x > 0 ? 1.0 : 0.0; });
  check(ReduceKind::sum, complex64, complex64, 0, small_integer);
}

TEST_P(LocalReduceKernel, Products) {
  check(ReduceKind::prod, float64, float64, 1e-11, [](double x) { return 1 + x / 1024; });
  check(ReduceKind::prod, int32, int64, 0, [](double x) { return x > 0 ? 1.0 : -1.0; });
}

TEST_P(LocalReduceKernel, ExtremesAndTheirFirstPositions) {
  check(ReduceKind::max, float32, float32, 0, unchanged);
  check(ReduceKind::min, int16, int16, 0, small_integer);
  check(ReduceKind::argmax, int8, int8, 0, small_integer);
  check(ReduceKind::argmin, float16, float16, 0, small_integer);
  check(ReduceKind::argmax, float32, float32, 0, [](double x) { return x < -0.999 ? NAN : x; });
  check(ReduceKind::argmax, float32, float32, 0, [](double /*x*/) { return -HUGE_VAL; });
}

TEST_P(LocalReduceKernel, MomentsSurviveALargeOffset) {
  check(ReduceKind::moments, float32, float64, 1e-6, unchanged);
  check(ReduceKind::moments, int8, float64, 1e-12, small_integer);
  check(ReduceKind::moments, float64, float64, 1e-12, [](double x) { return 1e9 + x; });
}

TEST_P(LocalReduceKernel, LongSumsAreAccurateAndReproducible) {
  constexpr Index count = 20'000'000;
  EXPECT_NEAR(mean(Tensor::full({count}, 0.1F)).item<double>(), 0.1, 1e-7);
  const Tensor x = sin(Tensor::arange(count / 10, {.dtype = float64}));
  const auto total = sum(x).item<double>();
  for (int i = 0; i < 10; ++i) EXPECT_EQ(sum(x).item<double>(), total);
}

}  // namespace
}  // namespace hearth::test
