#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>
#include <hearth/ml/cluster.hpp>
#include <hearth/ml/lasso.hpp>
#include <hearth/ml/naive_bayes.hpp>
#include <hearth/ml/neighbors.hpp>
#include <hearth/ml/pca.hpp>
#include <hearth/ml/scalers.hpp>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Estimators);

std::vector<DNDarray> results_of_all(const DNDarray& x, const DNDarray& y) {
  const ml::ClusterOptions three{.n_clusters = 3, .random_state = 1};
  const DNDarray labels = y > 0;
  std::vector<DNDarray> results{
      ml::cdist(x),
      ml::rbf(x, {.sigma = 9}),
      ml::KMeans(three).fit(x).transform(x),
      ml::KMedians(three).fit_predict(x),
      ml::KMedoids(three).fit_predict(x),
      ml::KNeighborsClassifier().fit(x, labels).predict_proba(x),
      ml::KNeighborsRegressor().fit(x, y).predict(x),
      ml::GaussianNB().fit(x, labels, abs(y)).predict_proba(x),
      ml::Lasso({.alpha = 0.3}).fit(x, y).predict(x),
      ml::IncrementalPCA({.n_components = 2, .batch_size = 8}).fit_transform(x),
      ml::StandardScaler().fit_transform(x, abs(y)),
      ml::MinMaxScaler().fit_transform(x),
      ml::MaxAbsScaler().fit_transform(x),
      ml::RobustScaler().fit_transform(x),
      ml::Normalizer().transform(x)};
  for (const auto solver :
       {ml::SvdSolver::full, ml::SvdSolver::covariance_eigh, ml::SvdSolver::randomized}) {
    results.push_back(
        ml::PCA({.n_components = 2, .svd_solver = solver, .random_state = 1}).fit_transform(x));
  }
  return results;
}

TEST_P(Estimators, TakeTrackedViewsOnSomeRanksUnderAutocast) {
  const Communicator some = Communicator::world().split(rank() == 1 ? 1 : 0);
  // The groups differ in their sizes and in their turns, so a message to the world would hang.
  const Index rows = rank() == 1 ? 19 : 24;
  for (const Index features : {4, 260}) {
    random::seed(3);
    const Tensor table = random::randn({features + 1, rows}, {.comm = some}).local();
    const auto samples_and_targets = [&](const ArrayOptions& options) {
      const DNDarray all = array(table, options).requires_grad_(options.split.has_value());
      const DNDarray reversed = all.transpose(0, 1)[Slice{.step = -1}];
      return std::pair(reversed[{ellipsis, Slice{1}}], reversed[{ellipsis, 0}]);
    };
    const auto [own_x, own_y] = samples_and_targets({.comm = Communicator::self()});
    const std::vector<DNDarray> expected = results_of_all(own_x.copy(), own_y.copy());
    for (const int split : {0, 1}) {
      if (rank() == 1 && split == 1) continue;
      const auto [x, y] = samples_and_targets({.split = split, .comm = some});
      const Autocast autocast(bfloat16);
      const std::vector<DNDarray> found = results_of_all(x, y);
      for (std::size_t i = 0; i < found.size(); ++i) {
        SCOPED_TRACE(testing::Message() << "result " << i << " of " << features << " features");
        EXPECT_FALSE(found[i].requires_grad());
        EXPECT_EQ(found[i].dtype(), expected[i].dtype());
        EXPECT_TRUE(near(found[i].tolist<double>(), expected[i].tolist<double>(), 1e-3));
      }
      EXPECT_EQ(x.tolist<double>(), own_x.tolist<double>());
      EXPECT_EQ(y.tolist<double>(), own_y.tolist<double>());
    }
  }
}

}  // namespace
}  // namespace hearth::test
