// The array API standard's options, constants and inspection functions.

#include <cmath>
#include <hearth/core/constants.hpp>
#include <hearth/core/info.hpp>
#include <hearth/core/manipulation.hpp>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayStandard);

TEST_P(ArrayStandard, InspectionDescribesWhatArraysDo) {
  EXPECT_EQ(info::default_device(), ones({}).device());
  EXPECT_EQ(std::ssize(info::devices()), 1 + gpu_count());
  for (const Device usable : {info::devices()[0], device()})
    EXPECT_EQ(std::ranges::count(info::devices(), usable), 1);
  const info::DefaultDTypes defaults = info::default_dtypes();
  EXPECT_EQ(defaults.real_floating, full({}, pi).dtype());
  EXPECT_EQ(defaults.integral, arange(1).dtype());
  EXPECT_EQ(defaults.indexing, argmax(ones({1})).dtype());
  EXPECT_EQ(finfo(defaults.complex_floating).dtype, defaults.real_floating);
  EXPECT_EQ(info::dtypes().size(), 15U);
  EXPECT_EQ(info::dtypes("complex floating"), (std::vector{complex64, complex128}));
  EXPECT_EQ(info::dtypes({"bool", int8}), (std::vector{bool_, int8}));
  EXPECT_TRUE(throws<ValueError>("\"real\"", [] { info::dtypes("real"); }));
  const int most = info::capabilities().max_dimensions;
  EXPECT_EQ(ones(Shape::filled(most, 1)).ndim(), most);
  EXPECT_THROW(ones(Shape::filled(most + 1, 1)), ValueError);
  EXPECT_TRUE(near({std::log(e), std::cos(pi), 1 / inf, nan}, {1, -1, 0, NAN}, 1e-15));
}

TEST_P(ArrayStandard, EyeTakesAnyDiagonal) {
  for (const Split split : splits_of({2, 3})) {
    EXPECT_TRUE(holds(eye(2, 3, 1, {.split = split}), {{2, 3}, {0, 1, 0, 0, 0, 1}}));
    EXPECT_TRUE(holds(eye(2, 3, -1, {.split = split}), {{2, 3}, {0, 0, 0, 1, 0, 0}}));
    EXPECT_TRUE(holds(eye(2, 3, 9, {.split = split}), {{2, 3}, Values(6)}));
  }
}

TEST_P(ArrayStandard, CopyCanBeDemandedOrForbidden) {
  const DNDarray x = spread({{4, 3}, Values(12)}, 0, float32, 3);
  asarray(x, {.copy = true}) += 1;
  reshape(x, {12}, {.copy = true}) += 1;
  asarray(x, {.split = 0, .copy = false}) += 2;
  asarray(x.larray(), {.is_split = 0, .copy = false}) += 4;
  reshape(x, {12}, {.copy = false}) += 8;
  EXPECT_TRUE(holds(x, {{4, 3}, Values(12, 14)}));
  EXPECT_EQ(reshape(x, {2, 6}, {.new_split = 1, .copy = true}).split(), 1);

  const std::vector<float> values{1, 2};
  const std::function<void()> copies[] = {
      [&] { asarray(x, {.dtype = int8, .copy = false}); },
      [&] { asarray(x, {.split = 1, .copy = false}); },
      [&] { asarray(values, {.copy = false}); },
      [&] { asarray(std::vector{true}, {.copy = false}); },
      [&] {
        reshape(x, {2, 6}, {.copy = false});
      },
      [&] { reshape(x.resplit().transpose(0, 1), {12}, {.copy = false}); }};
  for (const auto& work : copies) EXPECT_TRUE(throws<ValueError>("copy is false", work));
}

TEST_P(ArrayStandard, ForeignMemoryIsWrappedWithoutACopy) {
  std::vector<double> foreign{1, 2, 3, 4};
  const Tensor columns = Tensor::from_memory(foreign.data(), {2, 2}, float64, cpu, {1, 2});
  const DNDarray x = asarray(columns, {.is_split = 0, .copy = false});
  x[{Slice{}, 1}] *= 10;
  EXPECT_EQ(x.shape(0), 2 * ranks());
  EXPECT_EQ(foreign, (Values{1, 2, 30, 40}));
}

TEST_P(ArrayStandard, RepeatTakesAnArrayOfCounts) {
  const Serial whole = counting({6, 2});
  const Serial expected = taken(whole, {1, 1, 1, 1, 1, 1, 1, 2, 4, 4}, 0);
  for_each_layout(whole, [&](const DNDarray& x) {
    const auto check = [&](const DNDarray& counts) {
      const DNDarray y = repeat(x, counts, -2);
      EXPECT_TRUE(holds(y, expected));
      EXPECT_EQ(y.split(), x.split() ? x.split() : counts.split());
      EXPECT_TRUE(x.split() == 1 || y.is_balanced());
    };
    for_each_layout({{6}, {0, 7, 1, 0, 2, 0}}, check, uint8);
    EXPECT_TRUE(holds(repeat(x, array({2}, {.split = 0}), 1), taken(whole, {0, 0, 1, 1}, 1)));
    EXPECT_TRUE(holds(repeat(x, array(0)), {{0}, {}}));
    EXPECT_TRUE(holds(repeat(x, array({0, 0}, {.split = 0}), 1), counting({6, 0})));
    EXPECT_TRUE(holds(repeat(x[Slice{0, 2}], arange(4, {.split = 0})), {{6}, {1, 2, 2, 3, 3, 3}}));
    EXPECT_TRUE(holds(repeat(x[Slice{0, 0}], arange(0, {.split = 0}), 0), counting({0, 2})));
  });
  const DNDarray v = ones({4}, {.split = 0});
  EXPECT_TRUE(
      throws<ValueError>("negative, got -1", [&] { repeat(v, arange(-1, 3, {.split = 0})); }));
  EXPECT_TRUE(throws<ValueError>("got 3 counts", [&] { repeat(v, arange(3)); }));
  EXPECT_TRUE(throws<ValueError>("one axis", [&] { repeat(v, eye(2, {.dtype = int8})); }));
  EXPECT_TRUE(throws<TypeError>("float32", [&] { repeat(v, v); }));
  EXPECT_TRUE(
      throws<ValueError>("too large", [&] { repeat(v, full({4}, Index{1} << 62, {.split = 0})); }));
}

TEST_P(ArrayStandard, EveryCompoundOperatorWritesThroughASelection) {
  const auto check = [](const DNDarray& x) {
    x[x > 3] %= 4;
    EXPECT_TRUE(holds(x, {{2, 3}, {0, 1, 2, 3, 0, 1}}));
    x[x == 1] <<= array({2, 3}, {.split = 0});
    x[x < 3] |= 9;
    EXPECT_TRUE(holds(x, {{2, 3}, {9, 4, 11, 3, 9, 8}}));
    x[x > 8] &= 6;
    x[array({1, 1})] ^= array({1, 2, 3});
    x[{Slice{}, array({false, false, true})}] >>= 1;
    EXPECT_TRUE(holds(x, {{2, 3}, {0, 4, 1, 2, 2, 5}}));
    const DNDarray y = x.astype(float32);
    y[y > 1] /= 2;
    EXPECT_TRUE(holds(y, {{2, 3}, {0, 2, 1, 1, 1, 2.5}}));
    EXPECT_TRUE(throws<TypeError>("float32", [&] { x[x > 1] /= 2; }));
    EXPECT_TRUE(throws<TypeError>("float32", [&] { y[y > 1] &= 1; }));
    EXPECT_TRUE(holds(x, {{2, 3}, {0, 4, 1, 2, 2, 5}}));
  };
  for_each_layout(counting({2, 3}), check, int32);
}

}  // namespace
}  // namespace hearth::test
