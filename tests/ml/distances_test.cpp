#include <hearth/ml/distances.hpp>

#include "ml/points.hpp"

namespace hearth::test {
namespace {

using ml::Metric;

HEARTH_DEVICE_SUITE(Distances);
HEARTH_DEVICE_SUITE(LocalDistances);

TEST_P(Distances, AnySplitsGiveTheSameBits) {
  const Serial x = random_points(9, 5, 1);
  const Serial y = random_points(41, 5, 2);
  const DNDarray whole = ml::cdist(spread(x, {}, float32), spread(y, {}, float32));
  EXPECT_TRUE(holds(whole, plain_distances(x, y, Metric::euclidean), 2e-7));
  const Serial expected{whole.shape(), whole.tolist<double>()};
  unsigned skew = 0;
  for (const Split x_split : splits_of(x.shape)) {
    for (const Split y_split : splits_of(y.shape)) {
      const DNDarray found =
          ml::cdist(spread(x, x_split, float32, skew), spread(y, y_split, float32, skew + 1));
      EXPECT_TRUE(holds(found, expected));
      EXPECT_EQ(found.split(), x_split ? Split(0) : y_split ? Split(1) : Split());
      ++skew;
    }
  }
}

TEST_P(Distances, StreamsAWideOperandInSeveralPanels) {
  const Index features = 300'000;
  const DNDarray steps = arange(5, {.split = 0, .dtype = float64}).reshape({5, 1});
  const DNDarray x = steps * ones({features}, {.dtype = float64});
  const Serial line{{5, 1}, {0, 1, 2, 3, 4}};
  EXPECT_TRUE(holds(ml::manhattan(x) / features, plain_distances(line, line, Metric::manhattan)));
}

TEST_P(Distances, NearPointsFarFromTheOriginLoseNothing) {
  Serial x = digits({20, 7}, 3);
  for (double& value : x.values) value = 1e6 + value / 16;
  const DNDarray found = ml::cdist(spread(x, 0, float32, 1), {.metric = Metric::sqeuclidean});
  EXPECT_TRUE(holds(found, plain_distances(x, x, Metric::sqeuclidean)));
}

TEST_P(Distances, RbfIsAGaussianOfTheDistance) {
  const Serial x = random_points(6, 3, 4);
  Serial expected = plain_distances(x, x, Metric::sqeuclidean);
  for (double& value : expected.values) value = std::exp(-value / (2 * 0.7 * 0.7));
  EXPECT_TRUE(holds(ml::rbf(spread(x, 0), {.sigma = 0.7}), expected, 1e-14));
  EXPECT_TRUE(array_equal(ml::rbf(spread(x, 0, float32), {.sigma = 1e-30}), eye(6)));
}

TEST_P(Distances, TakesViewsIntegersAndNoRows) {
  const Serial x = digits({4, 6}, 5);
  const Serial turned = permuted(x, {1, 0});
  const DNDarray view = spread(x, 1, uint8).transpose(0, 1);
  const DNDarray found = ml::manhattan(view, spread(turned, 0, float16));
  EXPECT_EQ(found.dtype(), float64);
  EXPECT_TRUE(holds(found, plain_distances(turned, turned, Metric::manhattan)));
  EXPECT_EQ(ml::cdist(view.astype(bfloat16)).dtype(), float32);
  EXPECT_EQ(ml::cdist(view, zeros({0, 4}, {.split = 0})).shape(), (Shape{6, 0}));
  EXPECT_EQ(ml::rbf(zeros({0, 4}, {.split = 0}), view).shape(), (Shape{0, 6}));
}

TEST_P(Distances, RefusesBadInput) {
  const DNDarray x = ones({4, 3}, {.split = 0});
  EXPECT_TRUE(throws<ValueError>("features differ", [&] { ml::cdist(x, ones({4, 2})); }));
  EXPECT_TRUE(throws<ValueError>("expected a matrix", [&] { ml::manhattan(ones({4})); }));
  EXPECT_TRUE(throws<ValueError>("sigma", [&] { ml::rbf(x, {.sigma = 0}); }));
  EXPECT_TRUE(throws<TypeError>("complex64", [&] { ml::cdist(x.astype(complex64)); }));
  EXPECT_TRUE(throws<DeviceError>("cdist", [&] { ml::cdist(ones({1 << 22, 1}, {.split = 0})); }));
}

TEST_P(LocalDistances, EveryTileShapeMatchesPlainLoops) {
  const Shape sizes[] = {{1, 1, 1},    {300, 3, 2},   {53, 8, 18}, {270, 13, 33},
                         {35, 29, 70}, {133, 531, 5}, {2, 99, 9},  {34, 70, 1100}};
  for (const Shape& size : sizes) {
    const Serial x = random_points(size[0], size[2], 6);
    const Serial y = random_points(size[1], size[2], 7);
    for (const Metric metric : {Metric::euclidean, Metric::manhattan}) {
      const Serial expected = plain_distances(x, y, metric);
      for (const DType dtype : {float32, float64}) {
        const DNDarray found =
            ml::cdist(on_this_rank(x, dtype), on_this_rank(y, dtype), {.metric = metric});
        EXPECT_TRUE(near(found.local(), expected.values, dtype == float32 ? 3e-6 : 1e-14)) << size;
      }
    }
  }
}

TEST_P(LocalDistances, ALargeResultWithUnalignedRowsIsSymmetricAndRight) {
  const Serial x = random_points(3001, 2, 8);
  const DNDarray found = ml::cdist(on_this_rank(x, float32));
  EXPECT_TRUE(array_equal(found, found.transpose(0, 1)));
  for (const Index row : {0, 1501, 3000}) {
    const Serial expected = plain_distances(taken(x, {row}, 0), x, Metric::euclidean);
    EXPECT_TRUE(near(found.local()[row], expected.values, 2e-7));
    EXPECT_EQ((found.local()[{row, row}].item<double>()), 0);
  }
}

}  // namespace
}  // namespace hearth::test
