// The snippets on sorting, statistics, linear algebra, transforms and estimators.

#include "manual.hpp"

namespace manual {
namespace {

void sorting() {
  const auto x = random_rows({40, 3});
  const auto w = ht::ones_like(x);
  const auto labels = ht::arange(40, {.split = 0}) % 4;
  // [sorting]
  auto ranked = ht::sort(x, {.axis = 0, .descending = true});
  auto [values, counts] = ht::unique_counts(labels);
  auto quartiles = ht::percentile(x, {25, 50, 75}, 0);  // The levels become the first axis.
  auto [totals, edges] = ht::histogram(x, 50, {.weights = w});
  // [/sorting]
  expect(array_equal(ranked[0], ht::max(x, 0)) && values.size() == 4 && all(counts == 10));
  expect(allclose(quartiles[1], ht::median(x, 0)) && sum(totals) == 120 && edges.size() == 51);
}

void statistics() {
  const auto x = random_rows({5, 4, 3});
  // [nan]
  auto level = ht::nanmean(x, {0, 1});
  auto spread = ht::nanstd(x, 0, {.keepdims = true, .correction = 1});
  // [/nan]
  expect(level.shape() == ht::Shape{3} && spread.shape() == ht::Shape{1, 4, 3});

  // [average]
  auto overall = ht::average(x, ht::ones(x.shape()));
  auto along = ht::average(x, ht::ones({x.shape(1)}), 1);  // A weight for each entry of axis 1.
  auto across = ht::average(x, ht::ones({x.shape(2), x.shape(0)}), {2, 0});
  // [/average]
  expect(overall.ndim() == 0 && along.shape() == ht::Shape{5, 3} && across.shape() == ht::Shape{4});

  const auto samples = random_rows({20, 3});
  const auto u = random_rows({20});
  const auto v = random_rows({20});
  // [covariance]
  auto c = ht::cov(samples, {.rowvar = false});  // A variable in each column.
  auto r = ht::corrcoef(u, v);                   // Two vectors give a 2x2 matrix.
  // [/covariance]
  expect(c.shape() == ht::Shape{3, 3} && r.shape() == ht::Shape{2, 2});
}

void convolutions() {
  const auto series = random_rows({30});
  const auto images = random_rows({4, 8, 8});
  const auto sobel = ht::array({{1, 0, -1}, {2, 0, -2}, {1, 0, -1}});
  // [convolve]
  auto smooth = ht::convolve(series, ht::full({5}, 0.2), {.mode = ht::ConvolveMode::same});
  auto edges = ht::convolve2d(images, sobel, {.mode = ht::ConvolveMode::valid});
  // [/convolve]
  expect(smooth.size() == 30 && edges.shape() == ht::Shape{4, 6, 6});
}

void linear_algebra() {
  const auto y = random_rows({10'000});
  // [linalg]
  auto x = ht::random::randn({10'000, 20}, {.split = 0});
  auto [Q, R] = ht::linalg::qr(x);  // Q is split, and R replicated.
  auto [U, S, Vh] = ht::linalg::svd(x, {.full_matrices = false});
  auto weights = ht::linalg::lstsq(x, y).solution;
  // [/linalg]
  expect(Q.split() == 0 && !R.split() && U.shape() == x.shape() && weights.size() == 20);
}

void clustering() {
  const auto train_labels = ht::arange(100, {.split = 0}) % 2;
  const auto train = random_rows({100, 60}) + 10 * train_labels.reshape({-1, 1});
  const auto test_labels = train_labels[Slice{.stop = 20}];
  const auto test = train[Slice{.stop = 20}];
  const auto& x = train;
  const auto& y = test;
  // [clustering]
  auto d = ht::ml::cdist(x, y);  // d[i, j] = |x[i] - y[j]|
  auto kernel = ht::ml::rbf(x, {.sigma = 2});

  ht::ml::KMeans kmeans({.n_clusters = 10, .random_state = 0});
  auto labels = kmeans.fit_predict(x);

  ht::ml::KNeighborsClassifier knn({.n_neighbors = 3});
  double accuracy = knn.fit(train, train_labels).score(test, test_labels);
  // [/clustering]
  expect(d.shape(1) == 20 && kernel.shape(1) == 100 && ht::max(labels) == 9 && accuracy == 1);

  // [pca]
  ht::ml::PCA pca({.n_components = 50});
  const auto scores = pca.fit_transform(x);  // Cut like the rows of x.
  // [/pca]
  expect(scores.shape(1) == 50 && scores.lshape()[0] == x.lshape()[0]);
}

void fitting() {
  const auto x = random_rows({50, 4});
  const auto x_test = random_rows({20, 4});
  const auto y = sum(x, 1);
  const auto y_test = sum(x_test, 1);
  // [fit]
  ht::ml::StandardScaler scaler;
  ht::ml::Lasso lasso({.alpha = 0.01});
  lasso.fit(scaler.fit_transform(x), y);
  double r2 = lasso.score(scaler.transform(x_test), y_test);
  // [/fit]
  expect(r2 > 0.99);

  // [fitted-state]
  ht::io::save_checkpoint(lasso.state_dict(), "lasso.h5");

  ht::ml::Lasso again({.alpha = 0.01});
  again.load_state_dict(ht::io::load_checkpoint("lasso.h5"));
  // [/fitted-state]
  expect(array_equal(again.coef_(), lasso.coef_()));
}

}  // namespace

void run_analysis() {
  sorting();
  statistics();
  convolutions();
  linear_algebra();
  clustering();
  fitting();
}

void run_transforms() {
  const auto signal = ht::ones({4800}, {.split = 0});
  const auto volume = random_rows({3, 4, 4});
  // [fft]
  auto spectrum = ht::fft::rfft(signal);  // Also along the split axis.
  auto hertz = ht::fft::rfftfreq(signal.shape(0), {.d = 1.0 / 48000, .split = 0});
  auto low = ht::fft::irfft(spectrum * (hertz < 300), {.n = signal.shape(0)});
  auto planes = ht::fft::fftn(volume, {.axes = {1, 2}, .norm = ht::fft::Norm::ortho});
  // [/fft]
  expect(allclose(low, signal) && planes.shape() == volume.shape());
}

}  // namespace manual
