#include "cluster/lloyd.hpp"

#include <hearth/core/array_functions.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "samples.hpp"

namespace hearth::detail {
namespace {

Clusters assign(const DNDarray& rows, const Tensor& centers, Norm norm, const Tensor& previous) {
  Clusters clusters{rows, centers, assign_to_centers(rows.local(), centers, norm, previous)};
  if (rows.split()) rows.comm().allreduce(clusters.assignment.totals);
  return clusters;
}

Tensor squared_moves(const Tensor& from, const Tensor& to) {
  return sum(fuse([](auto a, auto b) { return square(a.astype(float64) - b); }, from, to));
}

struct Step {
  Tensor centers;
  double shift;
  bool is_settled;  ///< Whether the clusters are those of the step before.
};

/// Moves the centers of empty clusters onto the samples that are farthest from their own. Those
/// leave the totals of their clusters. Returns no centers if every sample lies on its center.
Tensor relocate_empty(const Clusters& clusters, CenterRule rule) {
  const DNDarray& rows = clusters.rows;
  std::vector<Index> empty;
  Index cluster = 0;
  for (const double size : clusters.sizes().tolist<double>()) {
    if (size == 0) empty.push_back(cluster);
    ++cluster;
  }
  const auto farthest =
      topk(cut_like_rows(clusters.assignment.distances, rows), static_cast<Index>(empty.size()));
  const auto moves = sum(farthest.values > 0).item<Index>();
  if (moves == 0) return {};
  const Tensor points = gather(take(rows, farthest.indices));
  const auto donors =
      take(cut_like_rows(clusters.assignment.labels, rows), farthest.indices).tolist<Index>();
  for (Index i = 0; i < moves; ++i) {
    clusters.offsets()[donors[i]] -= points[i].astype(float64) - clusters.centers[donors[i]];
    clusters.sizes()[donors[i]] -= 1;
  }
  Tensor centers = rule(clusters);
  for (Index i = 0; i < moves; ++i) centers[empty[i]] = points[i];
  return centers;
}

Step move_centers(const Clusters& clusters, CenterRule rule) {
  const Tensor centers = rule(clusters);
  // These are read together, so that the host waits for a GPU once.
  const auto facts = stack({squared_moves(clusters.centers, centers), min(clusters.sizes()),
                            sum(clusters.newcomers())})
                         .tolist<double>();
  if (facts[1] == 0) {
    if (const Tensor relocated = relocate_empty(clusters, rule); relocated.defined()) {
      return {relocated, squared_moves(clusters.centers, relocated).item<double>(), false};
    }
  }
  return {centers, facts[0], facts[2] == 0};
}

}  // namespace

LloydRun run_lloyd(const DNDarray& rows, const Tensor& start, const LloydSettings& settings) {
  const Tensor no_labels = Tensor::full({rows.local().shape(0)}, -1, {int32, rows.device()});
  Clusters clusters = assign(rows, start, settings.norm, no_labels);
  LloydRun run;
  while (!run.converged && run.iterations < settings.max_iter) {
    const Step step = move_centers(clusters, settings.rule);
    check_no_overflow(settings.op, step.shift, rows.dtype());
    ++run.iterations;
    run.converged = step.is_settled || step.shift <= settings.tolerance;
    clusters = assign(rows, step.centers, settings.norm, clusters.assignment.labels);
  }
  run.centers = clusters.centers;
  run.labels = clusters.assignment.labels;
  run.inertia = inertia_of(settings.op, clusters.assignment, rows);
  run.occupied = sum(clusters.sizes() > 0).item<Index>();
  return run;
}

double inertia_of(const char* op, const Assignment& assignment, const DNDarray& rows) {
  const auto inertia =
      sum(cut_like_rows(assignment.distances, rows), all_axes, {.dtype = float64}).item<double>();
  check_no_overflow(op, inertia, rows.dtype());
  return inertia;
}

}  // namespace hearth::detail
