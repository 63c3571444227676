#include <algorithm>
#include <hearth/core/random.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/ml/cluster.hpp>
#include <set>

#include "ml/points.hpp"
#include "support/scratch.hpp"
#include "support/warnings.hpp"

namespace hearth::test {
namespace {

using ml::ClusterInit;
using ml::Metric;

HEARTH_DEVICE_SUITE(Clustering);
HEARTH_DEVICE_SUITE(LocalClustering);

Values plain_labels(const Serial& x, const Serial& centers, Metric metric) {
  return reduced(plain_distances(x, centers, metric), 1, false, first_min).values;
}

Serial mean_row(const Serial& members) { return reduced(members, 0, true, mean_of); }

Serial median_row(const Serial& members) {
  return reduced(members, 0, true, [](Values all) {
    std::sort(all.begin(), all.end());
    return (all[all.size() / 2] + all[(all.size() - 1) / 2]) / 2;
  });
}

Serial medoid_row(const Serial& members) {
  const double nearest = plain_labels(median_row(members), members, Metric::manhattan)[0];
  return taken(members, {static_cast<Index>(nearest)}, 0);
}

/// One iteration, in which no cluster may be empty.
Serial plain_step(const Serial& x, const Serial& centers, Metric metric,
                  Serial (*center_of)(const Serial&)) {
  const Values labels = plain_labels(x, centers, metric);
  std::vector<std::vector<Index>> members(centers.shape[0]);
  for (Index row = 0; row < x.shape[0]; ++row)
    members[static_cast<Index>(labels[row])].push_back(row);
  Serial moved{centers.shape, {}};
  for (const auto& rows : members) {
    const Values center = center_of(taken(x, rows, 0)).values;
    moved.values.insert(moved.values.end(), center.begin(), center.end());
  }
  return moved;
}

void expect_recorded(const std::string& name, const DNDarray& x, const Serial& start,
                     ml::ClusterOptions options) {
  options.n_clusters = start.shape[0];
  options.init = spread(start, x.split());
  ml::KMeans model(options);
  const DNDarray queries = spread(wave_points({11, 3}, 1), x.split(), float64, 2);
  EXPECT_TRUE(as_scikit_learn(name + ".labels", model.fit_predict(x)));
  EXPECT_TRUE(as_scikit_learn(name + ".centers", model.cluster_centers_()));
  EXPECT_TRUE(as_scikit_learn(
      name + ".numbers",
      Values{model.inertia_(), static_cast<double>(model.n_iter_()), model.score(queries)}));
  EXPECT_TRUE(as_scikit_learn(name + ".predict", model.predict(queries)));
  EXPECT_TRUE(as_scikit_learn(name + ".transform", model.transform(queries)));
  EXPECT_EQ(model.converged_(), name != "stopped");
}

TEST_P(Clustering, KMeansMatchesScikitLearn) {
  const Serial x = wave_points({90, 3}, 0);
  Serial start = sliced(x, {Slice{0, 5}});
  const HeardWarnings warnings;
  for_each_layout(x,
                  [&](const DNDarray& cut) { expect_recorded("settled", cut, start, {.tol = 0}); });
  expect_recorded("tolerant", spread(x, 0, float64, 1), start, {.tol = 0.5});
  EXPECT_EQ(warnings.count(""), 0);
  expect_recorded("stopped", spread(x, 0), start, {.max_iter = 2});
  EXPECT_EQ(warnings.count("KMeans: it has not converged after 2"), rank() == 0 ? 1 : 0);
  std::fill_n(start.values.begin() + 6, 3, 50);
  expect_recorded("relocated", spread(x, 0, float64, 3), start, {});
}

template <class Model>
void expect_plain_iterations(Serial (*center_of)(const Serial&)) {
  const Serial x = random_points(61, 4, 1);
  const Serial start = sliced(x, {Slice{0, 3}});
  Serial centers = start;
  for (int step = 0; step < 20; ++step)
    centers = plain_step(x, centers, Metric::manhattan, center_of);
  const Serial distances = plain_distances(x, centers, Metric::manhattan);
  for (const Split split : {Split(), Split(0)}) {
    Model model({.n_clusters = 3, .init = spread(start, {}), .tol = 0});
    const DNDarray cut = spread(x, split, float64, 2);
    EXPECT_TRUE(model.fit(cut).converged_());
    EXPECT_TRUE(holds(model.cluster_centers_(), centers));
    EXPECT_TRUE(holds(model.labels_(), {{61}, plain_labels(x, centers, Metric::manhattan)}));
    EXPECT_TRUE(holds(model.transform(cut), distances));
    EXPECT_EQ(model.inertia_(), total(reduced(distances, 1, false, least_of).values));
  }
}

TEST_P(Clustering, KMediansMatchesPlainLoops) { expect_plain_iterations<ml::KMedians>(median_row); }
TEST_P(Clustering, KMedoidsMatchesPlainLoops) { expect_plain_iterations<ml::KMedoids>(medoid_row); }

TEST_P(Clustering, ASeedGivesTheSameStartOnAnyCut) {
  const Serial x = random_points(80, 3, 2);
  const HeardWarnings warnings;
  const random::State before = random::get_state();
  for (const ClusterInit init : {ClusterInit::k_means_plus_plus, ClusterInit::random}) {
    const auto centers = [&](const DNDarray& cut, std::uint64_t seed) {
      ml::KMeans model(
          {.n_clusters = 6, .init = init, .n_init = 2, .max_iter = 1, .random_state = seed});
      return model.fit(cut).cluster_centers_().tolist<double>();
    };
    const Values alone = centers(on_this_rank(x, float32), 7);
    for (const unsigned skew : {0, 3}) {
      EXPECT_TRUE(near(centers(spread(x, 0, float32, skew), 7), alone, 1e-7));
    }
    EXPECT_FALSE(near(centers(on_this_rank(x, float32), 8), alone, 1e-3));
  }
  EXPECT_TRUE(random::get_state() == before);
}

template <class Model>
void expect_too_few_points(ClusterInit init) {
  Serial x{{30, 1}, {}};
  for (int row = 0; row < 30; ++row) x.values.push_back(0.1 + 0.6 * (row % 3));
  const HeardWarnings warnings;
  Model model({.n_clusters = 5, .init = init, .n_init = 1, .tol = 0, .random_state = 1});
  EXPECT_TRUE(model.fit(spread(x, 0, float64, 1)).converged_());
  EXPECT_EQ(model.inertia_(), 0);
  EXPECT_EQ(warnings.count("only 3 of the 5 clusters"), rank() == 0 ? 1 : 0);
}

TEST_P(Clustering, ReportsFewerDistinctPointsThanClusters) {
  expect_too_few_points<ml::KMeans>(ClusterInit::k_means_plus_plus);
  expect_too_few_points<ml::KMeans>(ClusterInit::random);
  expect_too_few_points<ml::KMedoids>(ClusterInit::random);
}

TEST_P(Clustering, RelocatesSeveralEmptyClusters) {
  const DNDarray x = spread({{4, 1}, {0, 1, 10, 30}}, 0, int32, 1);
  const ml::ClusterOptions options{.n_clusters = 3, .init = spread({{3, 1}, {0, 100, 200}}, {})};
  const Serial expected{{3, 1}, {0.5, 30, 10}};
  EXPECT_TRUE(holds(ml::KMeans(options).fit(x).cluster_centers_(), expected));
  EXPECT_TRUE(holds(ml::KMedians(options).fit(x).cluster_centers_(), expected));
}

TEST_P(Clustering, RefusesBadInputAndStaysAsItWas) {
  const DNDarray x = spread(random_points(6, 2, 3), 0, float32);
  ml::KMeans model({.n_clusters = 2, .random_state = 0});
  EXPECT_TRUE(throws<ml::NotFittedError>("not fitted", [&] { model.predict(x); }));
  const double inertia = model.fit(x).inertia_();
  const DNDarray bad = x.copy();
  bad[{5, 1}] = NAN;
  EXPECT_TRUE(throws<ValueError>("must be finite", [&] { model.fit(bad); }));
  EXPECT_TRUE(throws<ValueError>("must be finite", [&] { model.predict(bad); }));
  EXPECT_TRUE(throws<ValueError>("overflow", [&] { model.fit(x * 1e30); }));
  EXPECT_TRUE(throws<ValueError>("more than the 1 samples", [&] { model.fit(x[Slice{5}]); }));
  EXPECT_TRUE(throws<ValueError>("fitted on 2 features", [&] { model.score(ones({2, 3})); }));
  EXPECT_EQ(model.inertia_(), inertia);
  EXPECT_EQ(model.predict(zeros({0, 2}, {.split = 0})).shape(), Shape{0});

  const auto fit = [&](const ml::ClusterOptions& options) { ml::KMedians(options).fit(x); };
  EXPECT_TRUE(throws<ValueError>("n_clusters", [&] { fit({.n_clusters = 0}); }));
  EXPECT_TRUE(throws<ValueError>("max_iter", [&] { fit({.max_iter = 0}); }));
  EXPECT_TRUE(throws<ValueError>("tol", [&] { fit({.tol = -1}); }));
  EXPECT_TRUE(throws<ValueError>("init has shape", [&] { fit({.n_clusters = 2, .init = x}); }));
  EXPECT_TRUE(throws<ValueError>("init must be", [&] { fit({.n_clusters = 6, .init = bad}); }));
}

TEST_P(Clustering, ACheckpointLoadsOnAnotherRankCount) {
  const Serial x = random_points(25, 3, 4);
  ml::KMeans model({.n_clusters = 3, .random_state = 5});
  const Values labels = model.fit_predict(spread(x, 0, float32, 1)).tolist<double>();
  const Scratch folder;
  io::save_checkpoint(model.state_dict(), folder / "model.h5");

  const Communicator some = Communicator::world().split(rank() == 0 ? 0 : 1);
  const StateDict state = io::load_checkpoint(folder / "model.h5", {.comm = some});
  ml::KMeans loaded;
  loaded.load_state_dict(state);
  EXPECT_EQ(loaded.labels_().tolist<double>(), labels);
  EXPECT_EQ(loaded.inertia_(), model.inertia_());
  EXPECT_TRUE(loaded.converged_());
  const DNDarray again = array(on_this_rank(x, float32).local(), {.split = 0, .comm = some});
  EXPECT_EQ(loaded.predict(again).tolist<double>(), labels);
  EXPECT_TRUE(throws<ValueError>("another kind", [&] { ml::KMedians().load_state_dict(state); }));
}

TEST_P(LocalClustering, AnIterationMatchesPlainLoopsForEveryTileShape) {
  const HeardWarnings warnings;
  const Shape sizes[] = {{700, 1, 3},   {1031, 8, 32}, {300, 10, 131}, {530, 17, 9},
                         {900, 530, 4}, {150, 70, 45}, {90, 35, 1030}};
  for (const Shape& size : sizes) {
    const Serial x = random_points(size[0], size[2], 5);
    const Serial start = sliced(x, {Slice{0, size[1]}});
    const Serial centers = plain_step(x, start, Metric::sqeuclidean, mean_row);
    const Values labels = plain_labels(x, centers, Metric::sqeuclidean);
    for (const DType dtype : {float32, float64}) {
      ml::KMeans model({.n_clusters = size[1], .init = on_this_rank(start, dtype), .max_iter = 1});
      model.fit(on_this_rank(x, dtype));
      EXPECT_TRUE(
          near(model.cluster_centers_().local(), centers.values, dtype == float32 ? 1e-7 : 1e-15))
          << size;
      EXPECT_TRUE(near(model.labels_().local(), labels)) << size;
    }
  }
}

TEST_P(LocalClustering, EqualDistancesGoToTheFirstCenter) {
  for (const int count : {4, 8, 16, 600}) {
    // Each odd number lies between two centers, which fall.
    Serial centers{{count, 1}, {}};
    Serial between{{count - 1, 1}, {}};
    for (int i = count; i > 0; --i) centers.values.push_back(2 * i);
    for (int i = count; i > 1; --i) between.values.push_back(2 * i - 1);
    const DNDarray x = on_this_rank(centers, float32);
    ml::KMeans model({.n_clusters = count, .init = x});
    EXPECT_TRUE(near(model.fit(x).predict(on_this_rank(between, float32)).local(),
                     counting({count - 1}).values));
  }
}

TEST_P(LocalClustering, ALargeFitRepeatsBitForBitAndGivesMeans) {
  const HeardWarnings warnings;
  const DNDarray x = random::rand({300'000, 5}, {.dtype = float64, .comm = Communicator::self()});
  for (const Index count : {6, 40}) {
    const auto fitted = [&](Index iterations) {
      return ml::KMeans({.n_clusters = count, .max_iter = iterations, .tol = 0, .random_state = 3})
          .fit(x);
    };
    const DNDarray centers = fitted(3).cluster_centers_();
    EXPECT_TRUE(array_equal(fitted(3).cluster_centers_(), centers));
    const DNDarray members = x[fitted(2).labels_() == count - 1];
    EXPECT_TRUE(near(centers.local()[-1], mean(members, 0).local(), 1e-13));
  }
}

TEST_P(LocalClustering, KMeansPlusPlusFindsSmallDistantClustersFarFromTheOrigin) {
  Serial x = digits({400, 2}, 6);
  for (Index row = 0; row < 400; ++row) {
    x.values[2 * row] += 1e7 + (row % 50 == 0 ? 100.0 * static_cast<double>(row) : 0);
  }
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    ml::KMeans model({.n_clusters = 8, .random_state = seed});
    const Values labels = model.fit_predict(on_this_rank(x, float32)).tolist<double>();
    EXPECT_EQ(std::count(labels.begin(), labels.end(), labels[0]), 393);
    EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 8);
  }
}

TEST_P(LocalClustering, MoreRunsKeepTheBest) {
  const DNDarray x = on_this_rank(random_points(200, 2, 7), float64);
  int improved = 0;
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const auto inertia = [&](std::optional<Index> runs) {
      ml::KMeans model(
          {.n_clusters = 12, .init = ClusterInit::random, .n_init = runs, .random_state = seed});
      return model.fit(x).inertia_();
    };
    EXPECT_LE(inertia(10), inertia(4));
    EXPECT_EQ(inertia(std::nullopt), inertia(10));
    improved += inertia(10) < inertia(1) ? 1 : 0;
  }
  // The first run is the best of ten by chance one time in ten.
  EXPECT_GE(improved, 4);
}

}  // namespace
}  // namespace hearth::test
