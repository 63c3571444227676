#include <algorithm>
#include <cmath>
#include <hearth/core/quantiles.hpp>

#include "sorting/sample.hpp"
#include "support/ordering.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayQuantiles);

double sorted_quantile(const Values& sorted, double level) {
  if (sorted.empty() || std::isnan(sorted.back())) return NAN;
  const double position = level * static_cast<double>(sorted.size() - 1);
  const double low = sorted[static_cast<std::size_t>(position)];
  const double high = sorted[static_cast<std::size_t>(std::ceil(position))];
  return low + (high - low) * (position - std::floor(position));
}

/// With the levels as its first axis.
Serial serial_quantiles(const Serial& x, const Values& levels, const Axes& axes, bool keepdims,
                        bool skips_nan = false) {
  Serial all;
  for (const double level : levels) {
    const Serial one = reduced(x, axes, keepdims, [&](Values line) {
      if (skips_nan) std::erase_if(line, [](double value) { return std::isnan(value); });
      std::ranges::sort(line, comes_before);
      return sorted_quantile(line, level);
    });
    all.shape = {std::ssize(levels)};
    for (const Index extent : one.shape) all.shape.push_back(extent);
    all.values.insert(all.values.end(), one.values.begin(), one.values.end());
  }
  return all;
}

TEST_P(ArrayQuantiles, MatchASerialSortOnEveryLayout) {
  const Values levels{0.75, 0, 0.3, 1};
  for (const Shape& shape : {Shape{3, 8, 4}, Shape{2, 0, 1}, Shape{1, 1, 1}}) {
    Serial whole{shape, random_values(size_of(shape), 1)};
    for (std::size_t i = 5; i < whole.values.size(); i += 32) whole.values[i] = NAN;
    for_each_layout(whole, [&](const DNDarray& x) {
      for (const Axes& axes : {Axes{}, Axes{0}, Axes{1}, Axes{0, -1}}) {
        EXPECT_TRUE(
            holds(quantile(x, levels, axes), serial_quantiles(whole, levels, axes, false), 1e-15));
        EXPECT_TRUE(holds(nanpercentile(x, {10, 50}, axes, {.keepdims = true}),
                          serial_quantiles(whole, {0.1, 0.5}, axes, true, true), 1e-15));
        const DNDarray middle = median(x, axes);
        EXPECT_TRUE(holds(middle, sliced(serial_quantiles(whole, {0.5}, axes, false), {0}), 1e-15));
        EXPECT_TRUE(middle.partition() == sum(x, axes).partition());
      }
      EXPECT_TRUE(holds(x, whole));
    });
  }
}

TEST_P(ArrayQuantiles, MethodsAndDtypesAreThoseOfNumPy) {
  using enum QuantileMethod;
  const DNDarray x = array({40, 10, 30, 20, 70}, {.split = 0});
  const std::pair<QuantileMethod, Values> cases[] = {{linear, {15, 25, 30, 58}},
                                                     {lower, {10, 20, 30, 40}},
                                                     {higher, {20, 30, 30, 70}},
                                                     {nearest, {10, 30, 30, 70}},
                                                     {midpoint, {15, 25, 30, 55}}};
  for (const auto& [method, expected] : cases) {
    const DNDarray found = percentile(x, {12.5, 37.5, 50, 90}, {}, {.method = method});
    EXPECT_TRUE(holds(found, {{4}, expected}, 1e-15));
    EXPECT_EQ(found.dtype(), method == linear || method == midpoint ? float64 : int32);
  }
  EXPECT_EQ(median(array({20250101, 20250104}, {.split = 0})).item<double>(), 20250102.5);
  EXPECT_EQ(median(x.astype(bfloat16)).dtype(), bfloat16);
  EXPECT_EQ(median(array(3.0)).item<double>(), 3);
  EXPECT_EQ(quantile(x, {0.5}).shape(), Shape{1});
  EXPECT_EQ(quantile(x, Values{}).shape(), Shape{0});
}

TEST_P(ArrayQuantiles, ExtremesOfEveryDtypeAreFound) {
  for (const DType dtype : all_dtypes) {
    if (is_complex(dtype)) continue;
    Serial whole = awkward_values(dtype);
    const DNDarray found =
        nanquantile(spread(whole, 0, dtype, 3), {0, 0.5, 1}, {}, {.method = QuantileMethod::lower});
    std::erase_if(whole.values, [](double value) { return std::isnan(value); });
    std::ranges::sort(whole.values);
    const Values& v = whole.values;
    EXPECT_TRUE(holds(found, {{3}, {v.front(), v[(v.size() - 1) / 2], v.back()}})) << dtype;
  }
  const double most = 0x1p1023;  // Twice this overflows.
  EXPECT_EQ(median(array({most, 1.5 * most}, {.split = 0})).item<double>(), 1.25 * most);
  EXPECT_EQ(quantile(array({-most, most}, {.split = 0}), 0.25).item<double>(), -most / 2);
  EXPECT_EQ(median(array({1.0F, INFINITY, INFINITY}, {.split = 0})).item<float>(), INFINITY);
  EXPECT_TRUE(std::isnan(nanmedian(array({NAN, NAN}, {.split = 0})).item<float>()));
}

void expect_selects(Serial whole, const DNDarray& x, const Values& levels) {
  std::ranges::sort(whole.values);
  Serial expected{{std::ssize(levels)}, {}};
  for (const double level : levels) expected.values.push_back(sorted_quantile(whole.values, level));
  EXPECT_TRUE(holds(quantile(x, levels), expected, 1e-15));
}

TEST_P(ArrayQuantiles, LongLinesOfEveryPatternAreNarrowedDown) {
  for (const Serial& whole : hard_patterns(50002)) {
    const DNDarray x = spread(whole, 0, float64, 2);
    expect_selects(whole, x, {1, 0.5, 0, 0.501});
    expect_selects(whole, x, {0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875});
  }
  const Serial table{{70000, 2}, random_values(140000, 2)};
  const Serial expected = sliced(serial_quantiles(table, {0.5}, 0, false), {0});
  for (const int split : {0, 1})
    EXPECT_TRUE(holds(median(spread(table, split, float32), 0), expected, 1e-7));
}

TEST_P(ArrayQuantiles, AMisleadingSampleCostsOnlyTime) {
  Serial whole = counting({40000});
  for (const Index position : detail::sample_positions(40000, 1600)) whole.values[position] += 1e6;
  expect_selects(whole, spread(whole, 0), {0.5});
}

TEST_P(ArrayQuantiles, BadArgumentsThrowOnAllRanks) {
  const DNDarray x = zeros({4}, {.split = 0});
  EXPECT_TRUE(throws<ValueError>("quantile: a level must be from 0 to 1, got 50",
                                 [&] { quantile(x, 50); }));
  EXPECT_TRUE(throws<ValueError>("percentile", [&] { percentile(x, {5, NAN}); }));
  EXPECT_TRUE(throws<IndexError>("median", [&] { median(x, 1); }));
  EXPECT_TRUE(throws<TypeError>("median: complex64", [&] { median(x.astype(complex64)); }));
  EXPECT_TRUE(throws<ValueError>("int8 has no NaN", [&] {
    quantile(zeros({0}, {.dtype = int8}), 0.5, {}, {.method = QuantileMethod::lower});
  }));
}

}  // namespace
}  // namespace hearth::test
