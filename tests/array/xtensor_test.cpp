#include "support/serial.hpp"

#if __has_include(<xtensor/xadapt.hpp>) || __has_include(<xtensor/containers/xadapt.hpp>)
#include <hearth/core/xtensor.hpp>

namespace hearth::test {
namespace {

TEST(Xtensor, TheViewOfAStridedShardReadsAndWritesIt) {
  const Serial whole = counting({5, 4});
  const Indexers key{Slice{1}, Slice{.step = -2}};
  const DNDarray x = spread(whole, 0);
  const DNDarray part = x.index(key).transpose(0, 1);
  auto view = xtensor_view<double>(part);
  EXPECT_EQ(Values(view.begin(), view.end()), part.tolist<double>(true));

  view = view * 2;
  Serial expected = whole;
  for (const double i : sliced(whole, key).values) expected.values[static_cast<int>(i)] *= 2;
  EXPECT_TRUE(holds(x, expected));
  EXPECT_TRUE(throws<TypeError>("float64", [&] { xtensor_view<float>(x); }));
}

TEST(Xtensor, AViewKeepsItsElementsAliveAndEvaluatesToItsOwnShape) {
  const auto view = xtensor_view<double>(spread(counting({2, 3}), {}));
  const DNDarray reuser = zeros({2, 3}, {.dtype = float64});
  const auto doubled = xt::eval(view * 2);
  EXPECT_EQ(doubled.dimension(), 2);
  EXPECT_EQ(doubled(1, 2), 10);
}

TEST(Xtensor, ExpressionsBecomeArrays) {
  const Serial whole = counting({5, 3});
  const Serial expected = combined(whole, whole, std::multiplies<>());
  const auto replica = xtensor_view<double>(spread(whole, {}));
  for (const Split split : splits_of(whole.shape)) {
    const DNDarray x = from_xtensor(replica * replica, {.split = split, .dtype = int16});
    EXPECT_TRUE(holds(x, expected));
    EXPECT_TRUE(x.split() == split && x.dtype() == int16);
  }
  const auto shard = xtensor_view<double>(spread(whole, 1, float64, 2));
  EXPECT_TRUE(holds(from_xtensor(shard * shard, {.is_split = 1}), expected));
  EXPECT_TRUE(holds(from_xtensor(xtensor_view<double>(array(3.0)) > 2), {{}, {1}}));
}

}  // namespace
}  // namespace hearth::test

#else

TEST(Xtensor, IsInstalled) { GTEST_SKIP() << "xtensor's headers were not found"; }

#endif
