#include <algorithm>
#include <cmath>
#include <complex>
#include <hearth/core/constants.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/statistics.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <numeric>

#include "support/gradients.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Statistics);

using Complex = std::complex<double>;

double central_sum(const Values& values, int order) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value - mean_of(values), order);
  return sum;
}

/// The parts of each number, side by side.
Values parts_of(const DNDarray& z) {
  Values parts;
  for (const Complex value : z.tolist<Complex>())
    parts.insert(parts.end(), {value.real(), value.imag()});
  return parts;
}

TEST_P(Statistics, NanReductionsMatchSerialLoops) {
  Serial whole = noise({3, 4, 2}, 1);
  for (const int position : {0, 2, 3, 4, 6, 9, 16, 23})
    whole.values[position] = nan;  // x[0, :, 0] too.
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Axes& axes : {Axes(), Axes(1), Axes(0, -1)}) {
      const bool keepdims = (axes.list().size() + x.split().value_or(0)) % 2 == 0;
      const auto expect = [&](const DNDarray& actual,
                              const std::function<double(const Values&)>& op) {
        const auto skipping = [&](Values values) {
          std::erase_if(values, [](double value) { return std::isnan(value); });
          return op(values);
        };
        EXPECT_TRUE(actual.partition() == sum(x, axes, {keepdims}).partition());
        return holds(actual, reduced(whole, axes, keepdims, skipping), 1e-14);
      };
      EXPECT_TRUE(expect(nansum(x, axes, {keepdims}), total));
      EXPECT_TRUE(expect(nanmean(x, axes, {keepdims}), mean_of));
      EXPECT_TRUE(expect(nanprod(x, axes, {keepdims}), [](const Values& v) {
        return std::accumulate(v.begin(), v.end(), 1.0, std::multiplies<>());
      }));
      EXPECT_TRUE(expect(nanmin(x, axes, {keepdims}),
                         [](const Values& v) { return v.empty() ? nan : std::ranges::min(v); }));
      EXPECT_TRUE(expect(nanmax(x, axes, {keepdims}),
                         [](const Values& v) { return v.empty() ? nan : std::ranges::max(v); }));
      EXPECT_TRUE(expect(nanvar(x, axes, {keepdims, 3}), [](const Values& v) {
        return v.size() > 3 ? central_sum(v, 2) / static_cast<double>(v.size() - 3) : nan;
      }));
      EXPECT_TRUE(expect(nanstd(x, axes, {keepdims}), [](const Values& v) {
        return std::sqrt(central_sum(v, 2) / static_cast<double>(v.size()));
      }));
    }
    EXPECT_TRUE(holds(x, whole));
  });
}

TEST_P(Statistics, AZeroFactorOutweighsAPartThatOverflows) {
  for (const Index count : {300, 8192}) {
    Serial whole{{count}, Values(count)};
    std::iota(whole.values.begin(), whole.values.end(), 0);
    for_each_layout(whole, [](const DNDarray& x) { EXPECT_EQ(prod(x).item<double>(), 0); });
    for_each_layout({{2, count / 2}, whole.values}, [](const DNDarray& x) {
      EXPECT_TRUE(holds(prod(x, 1, {.dtype = float64}), {{2}, {0, inf}}));
    });
    whole.values.back() = inf;
    for_each_layout(whole, [](const DNDarray& x) { EXPECT_TRUE(all(isnan(prod(x)))); });
  }
}

TEST_P(Statistics, NanArgExtremesNeverNameANan) {
  for_each_layout({{3, 3}, {nan, inf, inf, nan, 2, 2, nan, -inf, nan}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(nanargmin(x, 1), {{3}, {1, 1, 1}}));
    EXPECT_TRUE(holds(nanargmax(x, -1, {.keepdims = true}), {{3, 1}, {1, 1, 1}}));
    EXPECT_TRUE(holds(nanargmin(x), {{}, {7}}));
    EXPECT_TRUE(holds(nanargmax(x), {{}, {1}}));
    EXPECT_TRUE(holds(nanmin(x, 1), {{3}, {inf, 2, -inf}}));
    EXPECT_TRUE(throws<ValueError>("nanargmax: a slice", [&] { nanargmax(x, 0); }));
  });
}

TEST_P(Statistics, NanReductionsTakeEveryDtypeAndNoElements) {
  for (const DType dtype : all_dtypes) {
    SCOPED_TRACE(dtype);
    const DNDarray x = spread({{4}, {1, 0, 0, 1}}, 0, dtype, 3);
    EXPECT_EQ(nansum(x).dtype(), sum(x).dtype());
    EXPECT_EQ(nanmean(x).dtype(), mean(x).dtype());
    EXPECT_EQ(nanstd(x).dtype(), abs(mean(x)).dtype());
    EXPECT_EQ(nansum(x).item<double>(), 2);
    EXPECT_EQ(nanmean(x).item<double>(), 0.5);
    EXPECT_EQ(nanvar(x).item<double>(), 0.25);
    if (is_complex(dtype)) {
      EXPECT_TRUE(throws<TypeError>("nanmin", [&] { nanmin(x); }));
      continue;
    }
    EXPECT_EQ(nanmax(x).dtype(), dtype);
    EXPECT_EQ(nanargmin(x).item<Index>(), 1);
  }
  EXPECT_EQ(nansum(array({1.5, nan, 2.5}, {.split = 0}), {}, {.dtype = int8}).item<int>(), 3);
  EXPECT_EQ(nanmean(ones({70000}, {.split = 0, .dtype = float16})).item<double>(), 1);
  EXPECT_TRUE(holds(nanvar(array(2.0)), {{}, {0}}));
  for_each_layout({{0, 2}, {}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(nansum(x, 0), {{2}, {0, 0}}));
    EXPECT_TRUE(holds(nanprod(x), {{}, {1}}));
    for (const DNDarray& y : {nanmean(x, 0), nanstd(x, 0), skew(x, 0)})
      EXPECT_TRUE(holds(y, {{2}, {nan, nan}}));
    EXPECT_TRUE(holds(nanargmin(x, 1), {{0}, {}}));
    EXPECT_TRUE(throws<ValueError>("nanmax: shape (0, 2)", [&] { nanmax(x, 0); }));
    EXPECT_TRUE(throws<IndexError>("nansum", [&] { nansum(x, 2); }));
  });
}

// The expected values are NumPy's.
TEST_P(Statistics, ComplexValues) {
  const DNDarray w =
      array(std::vector<Complex>{{1, 2}, {0, nan}, {3, -1}, {-2, 0.5}}, {.split = 0});
  EXPECT_TRUE(near(parts_of(nansum(w)), {2, 1.5}));
  EXPECT_TRUE(near(parts_of(nanprod(w)), {-12.5, -7.5}));
  EXPECT_TRUE(near(parts_of(nanmean(w)), {2.0 / 3, 0.5}, 1e-15));
  EXPECT_TRUE(holds(nanvar(w), {{}, {5.722222222222222}}, 1e-15));
  const std::vector<Complex> values{{1, 2}, {3, -1}, {-2, 0.5}, {0, 4},
                                    {2, 0}, {0, 1},  {1, -1},   {5, 2}};
  for (const Split split : splits_of({2, 4})) {
    const DNDarray z = array(values, {2, 4}, {.split = split});
    EXPECT_TRUE(
        near(parts_of(average(z[0], z[1])), {0.10294117647058823, 3.661764705882353}, 1e-15));
    EXPECT_TRUE(near(parts_of(cov(z)),
                     {8.895833333333332, 0, -1.0 / 12, 19.0 / 6, -1.0 / 12, -19.0 / 6, 19.0 / 3, 0},
                     1e-14));
    const Complex r(-0.011102205505657685, 0.421883809214992);
    EXPECT_TRUE(
        near(parts_of(corrcoef(z)), {1, 0, r.real(), r.imag(), r.real(), -r.imag(), 1, 0}, 1e-14));
    EXPECT_TRUE(throws<TypeError>("kurtosis: complex128", [&] { kurtosis(z); }));
  }
}

TEST_P(Statistics, AverageTakesWeightsOfTheShapeOrAlongAxes) {
  const Serial whole = noise({3, 4, 2}, 2);
  const auto expected = [&](const Serial& weights, const Axes& axes, bool keepdims) {
    const Serial full = combined(whole, weights, [](double, double w) { return w; });
    return combined(reduced(combined(whole, weights, std::multiplies<>()), axes, keepdims, total),
                    reduced(full, axes, keepdims, total), std::divides<>());
  };
  const Serial each = combined(digits({3, 4, 2}, 3), {{}, {1}}, std::plus<>());
  const Serial plane{{2, 3}, {1, 2, 0, 4, 5, 6}};
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Split split : {Split(), Split(0), Split(1)}) {
      const DNDarray y = average(x, spread(each, split, int32, 4), 0);
      EXPECT_TRUE(holds(y, expected(each, 0, false), 1e-15));
      EXPECT_TRUE(!x.split() || y.partition() == mean(x, 0).partition());
      EXPECT_TRUE(holds(average(x, spread(plane, split), {-1, 0}, {.keepdims = true}),
                        expected({{3, 1, 2}, {1, 4, 2, 5, 0, 6}}, {0, 2}, true), 1e-15));
    }
    EXPECT_TRUE(holds(average(x, spread(each, 2)), expected(each, {}, false), 1e-15));
    EXPECT_TRUE(
        holds(average(x, arange(4, {.split = 0}), 1), expected(counting({4, 1}), 1, false), 1e-15));
    EXPECT_TRUE(holds(average(x, 1), reduced(whole, 1, false, mean_of), 1e-15));
    EXPECT_TRUE(throws<ValueError>("average: weights of shape (4,) fit",
                                   [&] { average(x, ones({4}), 0); }));
    EXPECT_TRUE(throws<ValueError>("fit neither", [&] { average(x, ones({2})); }));
    const DNDarray holed = spread(each, x.split());
    holed[{2, Slice{}, 1}] = 0;
    EXPECT_TRUE(throws<ValueError>("add up to 0", [&] { average(x, holed, 1); }));
  });
  const DNDarray bytes = array({200, 100}, {.split = 0, .dtype = uint8});
  EXPECT_EQ(average(bytes, bytes).dtype(), float32);
  EXPECT_TRUE(holds(average(bytes, bytes), {{}, {500.0 / 3}}, 1e-7));
}

TEST_P(Statistics, SkewAndKurtosisMatchSerialLoops) {
  const auto standard = [](int order) {
    return [order](const Values& v) {
      const auto n = static_cast<double>(v.size());
      return central_sum(v, order) / n / std::pow(central_sum(v, 2) / n, order / 2.0);
    };
  };
  const Serial whole = noise({2, 5, 3}, 4);
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Axes& axes : {Axes(), Axes(1), Axes(0, 2)}) {
      EXPECT_TRUE(holds(skew(x, axes, {.unbiased = false}),
                        reduced(whole, axes, false, standard(3)), 1e-13));
      EXPECT_TRUE(holds(kurtosis(x, axes, {.keepdims = true, .unbiased = false, .fisher = false}),
                        reduced(whole, axes, true, standard(4)), 1e-13));
    }
  });
}

// The expected values are SciPy's, for the data without the offset.
TEST_P(Statistics, ALargeMeanCostsNoDigits) {
  const DNDarray small = spread({{8}, {2, 8, 0, 4, 1, 9, 9, 0}}, 0, float64, 2);
  for (const DNDarray& x : {small, small + 1e9, small + 4e15, small * 1e100}) {
    EXPECT_TRUE(holds(skew(x), {{}, {0.3305821804079746}}, 1e-14));
    EXPECT_TRUE(holds(skew(x, {}, {.unbiased = false}), {{}, {0.2650554122698573}}, 1e-14));
    EXPECT_TRUE(holds(kurtosis(x), {{}, {-2.098602258096087}}, 1e-14));
    EXPECT_TRUE(holds(kurtosis(x, {}, {.unbiased = false}), {{}, {-1.6660010752838508}}, 1e-14));
    EXPECT_TRUE(holds(corrcoef(x, -small), {{2, 2}, {1, -1, -1, 1}}, 1e-15));
  }
  EXPECT_TRUE(holds(skew((small + 1e9).astype(int32)), {{}, {0.3305821804079746}}, 1e-7));
  EXPECT_TRUE(
      holds(nanvar(array({0.0, nan, 1.0, 1.0}, {.split = 0}) + 4e15), {{}, {2.0 / 9}}, 1e-15));
  EXPECT_TRUE(holds(cov(array({0.0, 1.0, 1.0}, {.split = 0}) + 4e15), {{}, {1.0 / 3}}, 1e-15));
  EXPECT_TRUE(holds(skew(full({7}, 0.1, {.split = 0, .dtype = float64})), {{}, {nan}}));
  // Too few values for a correction.
  EXPECT_TRUE(holds(skew(array({1, 3}, {.split = 0})), {{}, {0}}));
  EXPECT_TRUE(holds(kurtosis(array({1, 3, 8}, {.split = 0})), {{}, {-1.5}}));
}

TEST_P(Statistics, AVarianceOutsideFloat64GivesNoMoments) {
  for_each_layout({{4}, {1, 2, 3, 9}}, [](const DNDarray& x) {
    for (const double scale : {1e200, 1e-200}) {
      EXPECT_TRUE(holds(skew(x * scale), {{}, {nan}}));
      EXPECT_TRUE(holds(kurtosis(x * scale), {{}, {nan}}));
    }
  });
}

/// Of the rows.
Serial covariances(const Serial& x, double ddof, bool normalised = false) {
  const auto scatter = [&](Index i, Index j) {
    const Values a = sliced(x, {i}).values;
    const Values b = sliced(x, {j}).values;
    double sum = 0;
    for (std::size_t k = 0; k < a.size(); ++k) sum += (a[k] - mean_of(a)) * (b[k] - mean_of(b));
    return sum;
  };
  Serial result{{x.shape[0], x.shape[0]}, {}};
  for (Index i = 0; i < x.shape[0]; ++i) {
    for (Index j = 0; j < x.shape[0]; ++j) {
      result.values.push_back(scatter(i, j) / (normalised
                                                   ? std::sqrt(scatter(i, i) * scatter(j, j))
                                                   : static_cast<double>(x.shape[1]) - ddof));
    }
  }
  return result;
}

TEST_P(Statistics, CovarianceMatchesSerialLoops) {
  for (const Shape& shape : {Shape{3, 9}, Shape{6, 3}}) {
    const Serial whole = noise(shape, 5);
    for_each_layout(whole, [&](const DNDarray& x) {
      const DNDarray c = cov(x);
      EXPECT_TRUE(holds(c, covariances(whole, 1), 1e-14));
      EXPECT_EQ(c.split(), x.split() ? Split(0) : Split());
      EXPECT_TRUE(holds(cov(x, {.rowvar = false, .bias = true}),
                        covariances(permuted(whole, {1, 0}), 0), 1e-14));
      EXPECT_TRUE(holds(corrcoef(x), covariances(whole, 0, true), 1e-14));
      for (const Split split : splits_of(shape)) {
        const DNDarray rest = spread(sliced(whole, {Slice{1}}), split);
        EXPECT_TRUE(
            holds(cov(x[0], rest, {.bias = true, .ddof = 2}), covariances(whole, 2), 1e-14));
        EXPECT_TRUE(
            holds(corrcoef(x[Slice{0, 1}].transpose(0, 1), rest.transpose(0, 1), {.rowvar = false}),
                  covariances(whole, 0, true), 1e-14));
      }
    });
  }
}

TEST_P(Statistics, CovarianceOfTooLittle) {
  const DNDarray x = array({{1, 2, 6}, {5, 5, 5}}, {.split = 1});
  EXPECT_EQ(cov(x).dtype(), float32);
  EXPECT_TRUE(holds(cov(x[0], {.rowvar = false}), {{}, {7}}));
  EXPECT_TRUE(holds(corrcoef(x), {{2, 2}, {1, nan, nan, nan}}));
  EXPECT_TRUE(holds(cov(x, {.ddof = 3}), {{2, 2}, Values(4, nan)}));
  EXPECT_TRUE(holds(cov(zeros({2, 0}, {.split = 1})), {{2, 2}, Values(4, nan)}));
  EXPECT_TRUE(holds(corrcoef(zeros({0, 3}, {.split = 1})), {{0, 0}, {}}));
  EXPECT_TRUE(throws<ValueError>("cov: expected a vector or a matrix", [&] {
    cov(ones({2, 2, 2}));
  }));
  EXPECT_TRUE(throws<ValueError>("3 and 4 observations", [&] { corrcoef(x, ones({4})); }));
}

TEST_P(Statistics, SplitObservationsStayOnTheirRanks) {
  const DNDarray x = random::randn({20000, 3}, {.split = 0});
  const CommunicationStats before = communication_stats();
  const DNDarray c = cov(x, x[{Slice{}, 0}], {.rowvar = false});
  corrcoef(x, {.rowvar = false});
  average(x, x * x, 0);
  kurtosis(x, 0);
  nanstd(x, 0);
  const CommunicationStats used = communication_stats() - before;
  EXPECT_LT(used.intranode_bytes + used.internode_bytes, 2000 * ranks());
  EXPECT_TRUE(near(gather(c[{0, 3}]), gather(var(x[{Slice{}, 0}], {}, {.correction = 1})), 1e-6));
}

TEST_P(Statistics, TensorsHaveThemWithGradients) {
  const Tensor holes = Tensor::from_vector<double>({0, nan, 0, 0, 0, 0, 0, 0, nan, 0}, Shape{2, 5});
  const Inputs inputs{random_tensor({2, 5}, 6, float64), random_tensor({5}, 7, float64) + 2};
  const auto check = [&](const auto& function) {
    const DNDarray expected =
        function(array(inputs[0], {.split = 1}), array(inputs[1]), array(holes));
    EXPECT_TRUE(near(function(inputs[0], inputs[1], holes), gather(expected), 1e-14));
    return matches_finite_differences(
        [&](const Inputs& in) { return function(in[0], in[1], holes) * sum(in[1]); }, inputs);
  };
  EXPECT_TRUE(check([](const auto& x, const auto& w, const auto&) { return average(x, w, 1); }));
  EXPECT_TRUE(
      check([](const auto& x, const auto&, const auto&) { return skew(x, 1) + kurtosis(x); }));
  EXPECT_TRUE(check([](const auto& x, const auto&, const auto& gaps) {
    return nanstd(x + gaps, 1) + nanvar(x + gaps);
  }));
  EXPECT_TRUE(check([](const auto& x, const auto&, const auto& gaps) {
    return nanmean(x + gaps, 1) + nansum(x + gaps);
  }));
  EXPECT_TRUE(check([](const auto& x, const auto&, const auto& gaps) {
    return nanmin(x + gaps, 1) * nanmax(x + gaps);
  }));
  EXPECT_TRUE(near(nanargmax(holes + Tensor::arange(5), 0), {0, 1, 0, 0, 0}));
}

}  // namespace
}  // namespace hearth::test
