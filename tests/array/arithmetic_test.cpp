#include <cmath>
#include <functional>
#include <hearth/core/tensor_functions.hpp>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayArithmetic);

TEST_P(ArrayArithmetic, AlignsAnyTwoCutsAndChangesNeither) {
  const std::pair<Shape, Shape> cases[] = {{{5, 4}, {5, 4}}, {{1, 4}, {4, 1}}, {{3}, {2, 1, 3}},
                                           {{}, {4}},        {{0, 3}, {1, 3}}, {{1}, {1}}};
  for (const auto& [left, right] : cases) {
    const Serial first = counting(left);
    const Serial second = digits(right, 1);
    for_each_layout(first, [&](const DNDarray& a) {
      for_each_layout(second, [&](const DNDarray& b) {
        const DNDarray difference = a - b;
        EXPECT_TRUE(holds(difference, combined(first, second, std::minus<>())));
        EXPECT_EQ(difference.split().has_value(), a.split() || b.split());
        EXPECT_TRUE(holds(a, first));
        EXPECT_TRUE(holds(b, second));
      });
    });
  }
}

TEST_P(ArrayArithmetic, TheResultIsCutLikeTheFirstFullSplitOperand) {
  const DNDarray a = arange(10, {.split = 0});
  const DNDarray steps = a[Slice{1}] - a[Slice{.stop = -1}];
  EXPECT_TRUE(holds(steps, {{9}, Values(9, 1)}));
  EXPECT_TRUE(steps.partition() == a[Slice{1}].partition());
  EXPECT_EQ((ones({1, 4}, {.split = 0}) + ones({4, 4}, {.split = 1})).split(), 1);
  EXPECT_EQ((ones({4}, {.split = 0}) + ones({4, 4}, {.split = 0})).split(), 1);
}

TEST_P(ArrayArithmetic, FusesManyOperandsOfDifferentCuts) {
  const Serial whole = counting({4, 3});
  const auto formula = [](auto a, auto b, auto c, auto d, auto e) {
    return where(a > e, b * c, d - e);
  };
  const DNDarray z = fuse(formula, spread(whole, {}), spread(whole, 1), spread(whole, 0, int8, 3),
                          spread(whole, 0), 5);
  const auto serial = [](double x, double) { return x > 5 ? x * x : x - 5; };
  EXPECT_TRUE(holds(z, combined(whole, whole, serial)));
  EXPECT_EQ(z.split(), 1);
}

TEST_P(ArrayArithmetic, PromotesOnEmptyShardsToo) {
  const DNDarray x = array({1}, {.split = 0});
  EXPECT_TRUE(holds(sin(x), {{1}, {std::sin(1.0)}}, 1e-6));
  EXPECT_EQ(sin(x).dtype(), float32);
  EXPECT_EQ((x + x.astype(float64)).dtype(), float64);
  EXPECT_EQ((x < 2).dtype(), bool_);
  EXPECT_TRUE(x < 2);
  EXPECT_TRUE(throws<TypeError>("result cannot be stored in int", [&] { x /= 2; }));
}

TEST_P(ArrayArithmetic, InPlaceKeepsTheTargetsCut) {
  const Serial whole = counting({5, 3});
  const Serial row = digits({3}, 2);
  for_each_layout(whole, [&](const DNDarray& x) {
    x *= spread(row, 0);
    x += spread(whole, 1);
    const auto serial = [](double a, double b) { return a * b + a; };
    EXPECT_TRUE(holds(x, combined(whole, row, serial)));
    EXPECT_TRUE(throws<ValueError>("(2, 5, 3)", [&] { x += ones({2, 5, 3}, {.split = 0}); }));
    EXPECT_TRUE(throws<ValueError>("(5, 3)", [&] { x + ones({4}, {.split = 0}); }));
  });
}

TEST_P(ArrayArithmetic, TemporariesDonateTheirBuffers) {
  const DNDarray x = ones({100}, {.split = 0});
  DNDarray temporary = x + x;
  const void* buffer = temporary.larray().raw_data();
  const DNDarray result = std::move(temporary) * x;
  EXPECT_EQ(result.larray().raw_data(), buffer);
  EXPECT_TRUE(holds(x[Slice{}] + result, {{100}, Values(100, 3)}));
  EXPECT_TRUE(holds(x, {{100}, Values(100, 1)}));
}

}  // namespace
}  // namespace hearth::test
