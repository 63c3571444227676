#include <complex>
#include <hearth/core/scans.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/serial.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayScans);

enum class Running : std::uint8_t { sum, prod };

Serial scanned(const Serial& x, int axis, Running kind, bool initial = false) {
  const Index length = x.shape[axis];
  const Index outer = size_of(Shape(x.shape.begin(), x.shape.begin() + axis));
  const Index inner = size_of(Shape(x.shape.begin() + axis + 1, x.shape.end()));
  Serial result{x.shape, {}};
  result.shape[axis] += initial ? 1 : 0;
  auto next = x.values.begin();
  for (Index slab = 0; slab < outer; ++slab) {
    Values running(inner, kind == Running::sum ? 0 : 1);
    if (initial) result.values.insert(result.values.end(), running.begin(), running.end());
    for (Index row = 0; row < length; ++row) {
      for (double& value : running) {
        value = kind == Running::sum ? value + *next : value * *next;
        result.values.push_back(value);
        ++next;
      }
    }
  }
  return result;
}

/// 1 and -1, whose running sums and products are exact at any length.
Serial signs(const Shape& shape) {
  Serial x = digits(shape, 3);
  for (double& value : x.values) value = value < 2 ? -1 : 1;
  return x;
}

TEST_P(ArrayScans, MatchASerialLoopOnEveryLayout) {
  for (const Shape& shape : {Shape{9}, Shape{3, 5, 2}, Shape{0, 3}, Shape{1, 1}}) {
    Serial whole = digits(shape, 1);
    for (double& value : whole.values) value += 1;
    for (const DType dtype : {float32, int16}) {
      const auto check = [&](const DNDarray& x) {
        for (int axis = 0; axis < shape.size(); ++axis) {
          EXPECT_TRUE(cumulative_sum(x, axis).partition() == x.partition());
          for (const bool initial : {false, true}) {
            EXPECT_TRUE(holds(cumulative_sum(x, axis, {.include_initial = initial}),
                              scanned(whole, axis, Running::sum, initial)));
            EXPECT_TRUE(holds(cumulative_prod(x, axis - shape.size(), {.include_initial = initial}),
                              scanned(whole, axis, Running::prod, initial)));
          }
        }
        EXPECT_TRUE(holds(x, whole));
      };
      for_each_layout(whole, check, dtype);
    }
  }
}

TEST_P(ArrayScans, LongLinesAreSharedBetweenThreads) {
  const ScopedThreads threads(ranks() == 1 ? 3 : 1);
  for (const Shape& shape : {Shape{70001}, Shape{3, 17001}, Shape{17001, 3}, Shape{25, 2049}}) {
    const Serial whole = signs(shape);
    const Tensor all = Tensor::from_vector(whole.values, shape);
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Serial sums = scanned(whole, axis, Running::sum, true);
      const Serial products = scanned(whole, axis, Running::prod);
      for (const DType dtype : {float32, float64, int8}) {
        const DNDarray x = array(all, {.split = axis, .dtype = dtype});
        EXPECT_TRUE(near(gather(cumulative_sum(x, axis, {.include_initial = true})), sums.values));
        EXPECT_TRUE(near(gather(cumulative_prod(x, axis)), products.values));
      }
    }
  }
}

TEST_P(ArrayScans, TakeEveryDtypeAndViews) {
  const Serial bits{{6}, {1, 1, 0, 1, 0, 1}};
  for (const DType dtype : all_dtypes) {
    const DNDarray x = spread(bits, 0, dtype);
    EXPECT_EQ(cumulative_sum(x).dtype(), sum(x).dtype());
    EXPECT_TRUE(holds(cumulative_sum(x), {{6}, {1, 2, 2, 3, 3, 4}})) << dtype;
  }
  const Serial whole = counting({4, 6});
  const Indexers key{Slice{1}, Slice{.step = -2}};
  EXPECT_TRUE(holds(cumulative_sum(spread(whole, 0).index(key).transpose(0, 1), 1),
                    scanned(permuted(sliced(whole, key), {1, 0}), 1, Running::sum)));

  using Complex = std::complex<double>;
  const DNDarray turns = full({4}, Complex(0, 1), {.split = 0});
  EXPECT_EQ(cumulative_prod(turns).tolist<Complex>(),
            (std::vector<Complex>{{0, 1}, {-1, 0}, {0, -1}, {1, 0}}));
}

TEST_P(ArrayScans, ConvertToTheRequestedDtypeFirst) {
  const DNDarray x = array({100.5, 100.5, -0.5}, {.split = 0});
  const DNDarray wrapped = cumulative_sum(x, 0, {.dtype = int8});
  EXPECT_EQ(wrapped.dtype(), int8);
  EXPECT_TRUE(holds(wrapped, {{3}, {100, -56, -56}}));
}

TEST_P(ArrayScans, LoseNothingOnTheWay) {
  const DNDarray floats = array({0x1p24F, 1.0F, 1.0F, 1.0F, 1.0F, -0x1p24F}, {.split = 0});
  EXPECT_EQ(cumulative_sum(floats)[-1].item<float>(), 4);
  const Index large = Index{1} << 60;
  EXPECT_EQ(cumulative_sum(array({large, Index{1}}, {.split = 0}))[1].item<Index>(), large + 1);
  // The product of any later shard overflows.
  EXPECT_TRUE(holds(cumulative_prod(spread(counting({2000}), 0)), {{2000}, Values(2000, 0)}));

  Serial special = counting({40});
  special.values[11] = std::numeric_limits<double>::infinity();
  special.values[29] = -special.values[11];
  EXPECT_TRUE(holds(cumulative_sum(spread(special, 0)), scanned(special, 0, Running::sum)));
}

TEST_P(ArrayScans, BadAxesRaiseOnAllRanks) {
  const DNDarray x = ones({3, 2}, {.split = 0});
  EXPECT_TRUE(throws<ValueError>("cumulative_sum: shape (3, 2)", [&] { cumulative_sum(x); }));
  EXPECT_TRUE(throws<IndexError>("cumulative_prod", [&] { cumulative_prod(x, 2); }));
  EXPECT_TRUE(throws<ValueError>("shape ()", [&] { cumulative_sum(sum(x)); }));
}

}  // namespace
}  // namespace hearth::test
