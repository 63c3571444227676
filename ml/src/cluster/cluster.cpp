#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/ml/cluster.hpp>
#include <limits>

#include "array/capacity.hpp"
#include "cluster/lloyd.hpp"
#include "cluster/seeding.hpp"
#include "random/seed_scope.hpp"
#include "samples.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// The entry of a state that tells the three estimators apart.
constexpr const char* kind_key = "center_kind";

void check_options(const char* op, const ClusterOptions& options) {
  const auto check_count = [&](const char* what, Index count) {
    if (count < 1) fail<ValueError>("{}: {} must be at least 1, got {}", op, what, count);
  };
  check_count("n_clusters", options.n_clusters);
  check_count("n_init", options.n_init.value_or(1));
  check_count("max_iter", options.max_iter);
  if (options.n_clusters > std::numeric_limits<std::int32_t>::max()) {
    fail<ValueError>("{}: n_clusters must be below 2^31, got {}", op, options.n_clusters);
  }
  if (!(options.tol >= 0 && std::isfinite(options.tol))) {
    fail<ValueError>("{}: tol must be finite and not negative, got {}", op, options.tol);
  }
}

Tensor given_centers(const char* op, const DNDarray& given, const DNDarray& rows, Index count) {
  const Shape shape{count, rows.shape(1)};
  if (given.shape() != shape) {
    fail<ValueError>("{}: init has shape {}, but n_clusters and the features call for {}", op,
                     given.shape(), shape);
  }
  check_samples(op, given);
  Tensor centers = beside_rows(given.detach(), rows);
  check_finite(op, "init", replicated(centers, rows));
  return centers;
}

LloydRun best_run(const DNDarray& rows, const ClusterOptions& options,
                  const LloydSettings& settings) {
  const Index count = options.n_clusters;
  if (const auto* given = std::get_if<DNDarray>(&options.init)) {
    return run_lloyd(rows, given_centers(settings.op, *given, rows, count), settings);
  }
  const bool is_random = std::get<ClusterInit>(options.init) == ClusterInit::random;
  // Runs that found the same clusters differ by rounding, which must not choose between them.
  const double margin = rows.dtype() == float32 ? 1e-6 : 1e-12;
  const SeedScope seed(options.random_state);
  LloydRun best;
  for (Index attempt = 0; attempt < options.n_init.value_or(is_random ? 10 : 1); ++attempt) {
    const Tensor start = is_random ? random_centers(rows, count)
                                   : spread_out_centers(settings.op, rows, count, settings.norm);
    LloydRun run = run_lloyd(rows, start, settings);
    if (attempt == 0 || run.inertia < best.inertia * (1 - margin)) best = std::move(run);
  }
  return best;
}

void warn_of_doubts(const char* op, const LloydRun& run, Index clusters) {
  if (!run.converged) {
    warn(fmt::format("{}: it has not converged after {} iterations; raise max_iter or tol", op,
                     run.iterations));
  }
  if (run.occupied < clusters) {
    warn(fmt::format(
        "{}: only {} of the {} clusters have members; there may be too few distinct points", op,
        run.occupied, clusters));
  }
}

DNDarray checked_rows(const char* op, const Estimator& estimator, const DNDarray& x) {
  check_samples_for(op, estimator, x);
  DNDarray rows = dense_rows(x);
  check_finite(op, "x", rows);
  return rows;
}

/// The labels of new samples, and their inertia.
std::pair<DNDarray, double> classify(const char* op, const CenterClustering& model,
                                     const DNDarray& x, Norm norm) {
  const PlainArithmetic scope;
  const DNDarray rows = checked_rows(op, model, x);
  const Assignment assignment =
      assign_to_centers(rows.local(), beside_rows(model.cluster_centers_(), rows), norm);
  return {cut_like_rows(assignment.labels.astype(int64), rows), inertia_of(op, assignment, rows)};
}

Norm cost_norm(bool uses_means) { return uses_means ? Norm::squared : Norm::manhattan; }

}  // namespace

CenterClustering::CenterClustering(const char* name, Center center, ClusterOptions options)
    : Estimator(name), center_(center), options_(std::move(options)) {
  check_options(name, options_);
}

void CenterClustering::fit_centers(const DNDarray& x) {
  check_samples(name(), x);
  if (options_.n_clusters > x.shape(0)) {
    fail<ValueError>("{}: {} clusters are more than the {} samples; lower n_clusters", name(),
                     options_.n_clusters, x.shape(0));
  }
  const PlainArithmetic scope;
  check_capacity(name(), Partition({options_.n_clusters, totals_width(x.shape(1))}), float64, x);
  const DNDarray rows = dense_rows(x);
  check_finite(name(), "x", rows);

  const double spread = options_.tol > 0 ? mean(var(rows, 0)).item<double>() : 0;
  check_no_overflow(name(), spread, rows.dtype());
  const bool uses_means = center_ == Center::mean;
  const CenterRule rule = uses_means                  ? means_of
                          : center_ == Center::median ? medians_of
                                                      : medoids_of;
  const LloydRun run =
      best_run(rows, options_,
               {name(), cost_norm(uses_means), rule, options_.max_iter, options_.tol * spread});

  StateDict learnt;
  learnt.set("cluster_centers_", replicated(run.centers, rows));
  learnt.set("labels_", cut_like_rows(run.labels.astype(int64), rows));
  learnt.set("inertia_", Scalar(run.inertia));
  learnt.set("n_iter_", Scalar(run.iterations));
  learnt.set("converged_", Scalar(run.converged));
  learnt.set(kind_key, Scalar(static_cast<Index>(center_)));
  if (x.comm().rank() == 0) warn_of_doubts(name(), run, options_.n_clusters);
  set_fitted(x.shape(1), std::move(learnt));
}

DNDarray CenterClustering::fit_predict(const DNDarray& x) {
  fit_centers(x);
  return labels_().copy();
}

DNDarray CenterClustering::predict(const DNDarray& x) const {
  return classify(name(), *this, x, cost_norm(center_ == Center::mean)).first;
}

double CenterClustering::score(const DNDarray& x) const {
  return -classify(name(), *this, x, cost_norm(center_ == Center::mean)).second;
}

DNDarray CenterClustering::transform(const DNDarray& x) const {
  const DNDarray rows = checked_rows(name(), *this, x);
  return cdist(rows, replicated(beside_rows(cluster_centers_(), rows), rows),
               {.metric = center_ == Center::mean ? Metric::euclidean : Metric::manhattan});
}

void CenterClustering::check_state(const StateDict& state, Index features) const {
  const DNDarray& centers = stored_array(name(), state, "cluster_centers_", {-1, features});
  check_samples(name(), centers);
  check_finite(name(), "cluster_centers_", centers);
  stored_array(name(), state, "labels_", {-1});
  for (const char* key : {"inertia_", "n_iter_", "converged_"}) state.scalar(key);
  if (state.scalar(kind_key).to<Index>() != static_cast<Index>(center_)) {
    fail<ValueError>("{}: the state is that of another kind of clustering", name());
  }
}

KMeans::KMeans(ClusterOptions options)
    : CenterClustering("KMeans", Center::mean, std::move(options)) {}

KMeans& KMeans::fit(const DNDarray& x) {
  fit_centers(x);
  return *this;
}

KMedians::KMedians(ClusterOptions options)
    : CenterClustering("KMedians", Center::median, std::move(options)) {}

KMedians& KMedians::fit(const DNDarray& x) {
  fit_centers(x);
  return *this;
}

KMedoids::KMedoids(ClusterOptions options)
    : CenterClustering("KMedoids", Center::medoid, std::move(options)) {}

KMedoids& KMedoids::fit(const DNDarray& x) {
  fit_centers(x);
  return *this;
}

}  // namespace hearth::ml
