#include <algorithm>
#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/random.hpp>
#include <hearth/ml/cluster.hpp>
#include <hearth/ml/distances.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

using Values = std::vector<double>;

double squared_distance(const double* a, const double* b, ht::Index features) {
  double total = 0;
  for (ht::Index f = 0; f < features; ++f) total += (a[f] - b[f]) * (a[f] - b[f]);
  return total;
}

/// Compares the last row and column with plain loops.
bool are_distances(const ht::DNDarray& distances, const ht::DNDarray& x) {
  const Values points = x.tolist<double>();
  const ht::Index features = x.shape(1);
  const double* last = &points[points.size() - features];
  for (const ht::DNDarray& line : {distances[-1], distances[{ht::ellipsis, -1}]}) {
    const double* point = points.data();
    for (const double actual : line.tolist<double>()) {
      const double expected = std::sqrt(squared_distance(point, last, features));
      if (!(std::abs(actual - expected) <= 1e-6 * expected)) return false;
      point += features;
    }
  }
  return true;
}

Workload cdist_case(const Options& options) {
  const auto x = ht::random::rand({options.rows(10000, 2), 18}, options.split(0));
  return {[=] { ht::ml::cdist(x); }, [=] { return are_distances(ht::ml::cdist(x), x); }};
}

/// One of Lloyd's iterations in plain loops over this rank's rows. Returns the inertia after it.
double plain_iteration(const ht::DNDarray& x, const ht::DNDarray& start) {
  const Values points = x.tolist<double>(true);
  const ht::Index features = x.shape(1);
  const ht::Index clusters = start.shape(0);
  Values centers = start.tolist<double>();
  for (bool has_moved = false;; has_moved = true) {
    // The sums, then the sizes, and then the inertia.
    const auto totals = ht::Tensor::zeros({clusters * (features + 1) + 1}, {ht::float64, ht::cpu});
    auto* sums = totals.data<double>();
    double* sizes = sums + clusters * features;
    Values distances(clusters);
    for (std::size_t at = 0; at < points.size(); at += features) {
      for (ht::Index c = 0; c < clusters; ++c) {
        distances[c] = squared_distance(&points[at], &centers[c * features], features);
      }
      const auto nearest = std::min_element(distances.begin(), distances.end()) - distances.begin();
      for (ht::Index f = 0; f < features; ++f) sums[nearest * features + f] += points[at + f];
      sizes[nearest] += 1;
      sizes[clusters] += distances[nearest];
    }
    x.comm().allreduce(totals);
    if (has_moved) return sizes[clusters];
    for (ht::Index i = 0; i < clusters * features; ++i) centers[i] = sums[i] / sizes[i / features];
  }
}

Workload kmeans_case(const Options& options) {
  constexpr ht::Index clusters = 8;
  constexpr ht::Index iterations = 30;
  const auto x = ht::random::rand({options.rows(1'000'000), 32}, options.split(0));
  const auto start = x[ht::Slice{0, clusters}].resplit();
  const auto fit = [=](ht::Index count) {
    ht::ml::KMeans model({.n_clusters = clusters, .init = start, .max_iter = count, .tol = 0});
    // It is not meant to converge.
    const auto handler = ht::set_warning_handler([](const std::string& /*message*/) {});
    model.fit(x);
    ht::set_warning_handler(handler);
    return model;
  };
  // Uniform points have no clusters, so over many iterations rounding leads elsewhere. Hence the
  // first and the last iteration are checked, each from where the model stood.
  const auto check = [=] {
    const auto follows = [&](const ht::ml::KMeans& model, const ht::DNDarray& centers) {
      const double expected = plain_iteration(x, centers);
      return std::abs(model.inertia_() - expected) <= 1e-5 * expected;
    };
    const ht::ml::KMeans last = fit(iterations);
    return follows(fit(1), start) && follows(last, fit(iterations - 1).cluster_centers_()) &&
           last.n_iter_() == iterations;
  };
  return {[=] { fit(iterations); }, check};
}

}  // namespace

Cases cluster_cases() { return {{"cdist", cdist_case}, {"kmeans", kmeans_case}}; }

}  // namespace bench
