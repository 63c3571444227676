#include <algorithm>
#include <hearth/io/checkpoint.hpp>
#include <hearth/ml/neighbors.hpp>
#include <numeric>

#include "ml/points.hpp"
#include "support/scratch.hpp"

namespace hearth::test {
namespace {

using ml::Metric;
using ml::NeighborWeights;

HEARTH_DEVICE_SUITE(NearestNeighbors);
HEARTH_DEVICE_SUITE(LocalNearestNeighbors);

/// -2, 3 and 8 in turns.
Serial class_labels(Index count) {
  Serial labels{{count}, {}};
  for (Index i = 0; i < count; ++i) labels.values.push_back(static_cast<double>(i % 3 * 5 - 2));
  return labels;
}

Serial plain_neighbors(const Serial& samples, const Serial& queries, Index count) {
  const Serial distances = plain_distances(queries, samples, Metric::sqeuclidean);
  Serial found{{queries.shape[0], count}, {}};
  std::vector<Index> order(samples.shape[0]);
  for (Index query = 0; query < queries.shape[0]; ++query) {
    const double* row = &distances.values[query * samples.shape[0]];
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](Index a, Index b) {
      return row[a] < row[b] || (row[a] == row[b] && a < b);
    });
    found.values.insert(found.values.end(), order.begin(), order.begin() + count);
  }
  return found;
}

void expect_recorded(const std::string& name, const ml::NeighborsOptions& options,
                     Split sample_split, Split query_split) {
  const DNDarray x = spread(wave_points({90, 3}, 0), sample_split, float64, 1);
  const DNDarray queries = spread(wave_points({11, 3}, 1), query_split, float64, 2);
  ml::KNeighborsClassifier classifier(options);
  classifier.fit(x, spread(class_labels(90), 0, int16));
  EXPECT_TRUE(holds(classifier.classes_(), class_labels(3)));
  const auto [distances, indices] = classifier.kneighbors(queries);
  EXPECT_EQ(indices.split().has_value(), query_split.has_value());
  EXPECT_TRUE(as_scikit_learn(name + ".distances", distances));
  EXPECT_TRUE(as_scikit_learn(name + ".indices", indices));
  EXPECT_TRUE(as_scikit_learn(name + ".predict", classifier.predict(queries)));
  EXPECT_TRUE(as_scikit_learn(name + ".proba", classifier.predict_proba(queries)));

  ml::KNeighborsRegressor regressor(options);
  regressor.fit(x, spread(wave_points({90, 2}, 2), 1));
  EXPECT_TRUE(as_scikit_learn(name + ".regression", regressor.predict(queries)));
  const Values scores{classifier.score(queries, spread(class_labels(11), {})),
                      regressor.score(queries, spread(wave_points({11, 2}, 3), 0))};
  EXPECT_TRUE(as_scikit_learn(name + ".scores", scores));
}

TEST_P(NearestNeighbors, MatchScikitLearn) {
  const ml::NeighborsOptions weighted{4, NeighborWeights::distance, Metric::manhattan};
  expect_recorded("uniform.euclidean", {.n_neighbors = 4}, 0, 0);
  expect_recorded("uniform.euclidean", {.n_neighbors = 4}, {}, {});
  expect_recorded("distance.manhattan", weighted, 1, {});
  expect_recorded("distance.manhattan", weighted, {}, 1);
}

TEST_P(NearestNeighbors, EqualDistancesGoByGlobalIndex) {
  const Serial x = digits({23, 2}, 1);
  const Serial queries = digits({1100, 2}, 2);
  for (const unsigned skew : {0, 3}) {
    ml::KNeighborsClassifier model;
    model.fit(spread(x, 0, float32, skew), spread(class_labels(23), 0));
    const Index count = skew == 0 ? 6 : 23;
    EXPECT_TRUE(holds(model.kneighbors(spread(queries, 0, float32, skew), count).indices,
                      plain_neighbors(x, queries, count)));
  }
}

TEST_P(NearestNeighbors, TiesGoToTheSmallestClassAndExactMatchesAloneCount) {
  const DNDarray x = spread({{4, 1}, {0, 0, 1, 5}}, 0);
  const DNDarray y = spread({{4}, {9, 7, 9, 7}}, 0, uint8);
  const DNDarray queries = spread({{2, 1}, {0, 3}}, 0);
  ml::KNeighborsClassifier uniform({.n_neighbors = 2});
  EXPECT_TRUE(holds(uniform.fit(x, y).predict(queries), {{2}, {7, 7}}));
  EXPECT_EQ(uniform.predict(queries).dtype(), uint8);
  const ml::NeighborsOptions options{.n_neighbors = 3, .weights = NeighborWeights::distance};
  EXPECT_TRUE(holds(ml::KNeighborsClassifier(options).fit(x, y).predict_proba(queries),
                    {{2, 2}, {0.5, 0.5, 0.375, 0.625}}, 1e-15));
  EXPECT_TRUE(
      holds(ml::KNeighborsRegressor(options).fit(x, y).predict(queries), {{2}, {8, 8.25}}, 1e-15));
}

TEST_P(NearestNeighbors, RefuseBadInput) {
  const DNDarray x = spread(random_points(6, 2, 3), 0, float32);
  const DNDarray y = spread(class_labels(6), 0);
  ml::KNeighborsClassifier model;
  EXPECT_TRUE(throws<ml::NotFittedError>("not fitted", [&] { model.predict(x); }));
  EXPECT_TRUE(throws<ValueError>("must be finite", [&] { model.fit(x / 0, y); }));
  EXPECT_TRUE(throws<ValueError>("6 samples", [&] { model.fit(x, y[Slice{1}]); }));
  EXPECT_TRUE(throws<ValueError>("one label", [&] { model.fit(x, x); }));
  model.fit(x, y);
  EXPECT_TRUE(throws<ValueError>("more than the 6", [&] { model.kneighbors(x, 7); }));
  EXPECT_TRUE(throws<ValueError>("at least 1", [&] { model.kneighbors(x, 0); }));
  EXPECT_TRUE(throws<ValueError>("must be finite", [&] { model.predict(x / 0); }));
  EXPECT_TRUE(throws<ValueError>("overflow", [&] { model.predict(x * 1e30); }));
  EXPECT_TRUE(throws<ValueError>("rbf", [] { ml::KNeighborsRegressor({.metric = Metric::rbf}); }));
  EXPECT_EQ(model.predict(zeros({0, 2}, {.split = 0})).shape(), Shape{0});
}

TEST_P(NearestNeighbors, ACheckpointLoadsOnAnotherRankCount) {
  const Serial points = random_points(20, 3, 4);
  const DNDarray x = spread(points, 0, float32, 1);
  ml::KNeighborsClassifier model({.n_neighbors = 3});
  const Values expected = model.fit(x, spread(class_labels(20), 0)).predict(x).tolist<double>();
  x.fill_(0);
  const Scratch folder;
  io::save_checkpoint(model.state_dict(), folder / "model.h5");

  const Communicator some = Communicator::world().split(rank() % 2);
  const StateDict state = io::load_checkpoint(folder / "model.h5", {.comm = some});
  ml::KNeighborsClassifier loaded(model.options());
  loaded.load_state_dict(state);
  const DNDarray queries = array(on_this_rank(points, float32).local(), {.split = 0, .comm = some});
  EXPECT_EQ(loaded.predict(queries).tolist<double>(), expected);
  EXPECT_TRUE(
      throws<ValueError>("targets_", [&] { ml::KNeighborsRegressor().load_state_dict(state); }));
}

TEST_P(LocalNearestNeighbors, SearchALargeTrainingSetInBlocks) {
  const Serial x = digits({9000, 6}, 5);
  const Serial queries = digits({1030, 6}, 6);
  ml::KNeighborsRegressor model;
  model.fit(on_this_rank(x, float32), on_this_rank(class_labels(9000), float32));
  for (const Index count : {1, 7, 32, 70}) {
    const Tensor found = model.kneighbors(on_this_rank(queries, float32), count).indices.local();
    const Slice some{.step = 79};
    EXPECT_TRUE(near(found[some], plain_neighbors(x, sliced(queries, {some}), count).values));
  }
}

}  // namespace
}  // namespace hearth::test
