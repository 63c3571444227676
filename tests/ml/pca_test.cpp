#include <hearth/core/products.hpp>
#include <hearth/ml/pca.hpp>

#include "support/recorded.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

using ml::SvdSolver;

HEARTH_DEVICE_SUITE(Pca);

/// As in recorded/record_pca.py.
Serial samples(Index rows, Index features) {
  const Tensor x = wave({rows, features}, 0, float64) * (Tensor::arange(features) + 1) + 100;
  return {x.shape(), x.tolist<double>()};
}

Values summary(const ml::PrincipalComponents& model, const DNDarray& x) {
  const DNDarray scores = model.transform(x);
  EXPECT_EQ(scores.split(), x.split() ? Split(0) : Split());
  Values all;
  for (const DNDarray& part :
       {model.components_(), model.explained_variance_(), model.explained_variance_ratio_(),
        model.singular_values_(), model.mean_(), array(model.noise_variance_()), scores[Slice{-2}],
        model.inverse_transform(scores)[-1]}) {
    for (const double value : part.tolist<double>()) all.push_back(value);
  }
  return all;
}

TEST_P(Pca, EverySolverMatchesScikitLearn) {
  for (const SvdSolver solver : {SvdSolver::full, SvdSolver::covariance_eigh, SvdSolver::randomized,
                                 SvdSolver::hierarchical}) {
    SCOPED_TRACE(static_cast<int>(solver));
    for_each_layout(samples(60, 5), [&](const DNDarray& x) {
      ml::PCA model({.n_components = 3, .svd_solver = solver});
      EXPECT_TRUE(near(summary(model.fit(x), x), recorded("pca.tall"), 1e-9));
    });
    for_each_layout(samples(5, 9), [&](const DNDarray& x) {
      ml::PCA model({.n_components = 2, .whiten = true, .svd_solver = solver});
      EXPECT_TRUE(near(summary(model.fit(x), x), recorded("pca.wide"), 1e-9));
    });
    const DNDarray single = spread(samples(60, 5), 0, float32);
    ml::PCA model({.n_components = 3, .svd_solver = solver});
    EXPECT_TRUE(near(summary(model.fit(single), single), recorded("pca.tall"), 1e-4));
    EXPECT_EQ(model.components_().dtype(), float32);
  }
  const DNDarray x = spread(samples(60, 5), 0);
  EXPECT_TRUE(
      near(summary(ml::PCA({.variance_share = 0.7}).fit(x), x), recorded("pca.share"), 1e-9));
}

TEST_P(Pca, IncrementalMatchesScikitLearn) {
  for_each_layout(samples(49, 5), [](const DNDarray& x) {
    ml::IncrementalPCA model({.n_components = 2, .batch_size = 12});
    EXPECT_TRUE(near(summary(model.fit(x), x), recorded("pca.incremental"), 1e-9));
    EXPECT_EQ(model.n_samples_seen_(), 49);
    EXPECT_TRUE(allclose(model.var_(), var(x, 0), {.rtol = 1e-12}));
  });
}

TEST_P(Pca, ALoadedStateGoesOn) {
  const DNDarray x = spread(samples(60, 4), 0, float64, 1);
  ml::IncrementalPCA first({.whiten = true});
  first.partial_fit(x[Slice{0, 20}]).partial_fit(x[Slice{20, 40}]);
  ml::IncrementalPCA second({.whiten = true});
  second.load_state_dict(first.state_dict());
  second.partial_fit(x[Slice{40}]);
  EXPECT_TRUE(near(summary(second, x), recorded("pca.incremental_whole"), 1e-9));
  EXPECT_TRUE(
      throws<ValueError>("n_samples_", [&] { ml::PCA().load_state_dict(first.state_dict()); }));
}

TEST_P(Pca, BadInputIsRefusedOnAllRanks) {
  const DNDarray x = spread(samples(4, 6), 0);
  ml::PCA model({.n_components = 2});
  EXPECT_TRUE(throws<ml::NotFittedError>("call fit first", [&] { model.transform(x); }));
  EXPECT_TRUE(throws<ValueError>("5 components", [&] { ml::PCA({.n_components = 5}).fit(x); }));
  EXPECT_TRUE(throws<ValueError>("between 0 and 1", [] { ml::PCA({.variance_share = 2}); }));
  const DNDarray scores = model.fit_transform(x);
  EXPECT_TRUE(throws<ValueError>("fitted on 6 features", [&] { model.transform(scores); }));
  const DNDarray holed = x.copy();
  holed[{3, 1}] = NAN;
  EXPECT_TRUE(throws<ValueError>("nan at (3, 1)", [&] { model.fit(holed); }));
  EXPECT_TRUE(array_equal(model.transform(x), scores));

  for (const double scale : {1e-25, 1e25}) {
    const DNDarray extreme = (x * scale).astype(float32);
    EXPECT_TRUE(throws<ValueError>("scale the samples", [&] { model.fit(extreme); }));
    EXPECT_TRUE(
        throws<ValueError>("scale the samples", [&] { ml::IncrementalPCA().fit(extreme); }));
  }

  const DNDarray constant = ones({8, 2}, {.split = 0});
  EXPECT_EQ(ml::PCA({.whiten = true}).fit_transform(constant).tolist<double>(), Values(16, 0));
}

}  // namespace
}  // namespace hearth::test
