#pragma once

// One run of a clustering: samples go to their nearest centers, and centers move, in turns.

#include "distances/local.hpp"

namespace hearth::detail {

/// An assignment of `rows` to `centers`, whose totals are those of all ranks.
struct Clusters {
  DNDarray rows;
  Tensor centers;
  Assignment assignment;

  Tensor offsets() const { return assignment.totals.narrow(1, 0, rows.shape(1)); }
  Tensor sizes() const { return assignment.totals[{ellipsis, rows.shape(1)}]; }
  Tensor newcomers() const { return assignment.totals[{ellipsis, rows.shape(1) + 1}]; }
};

/// Gives new centers, among which those of empty clusters are as they were. Collective.
using CenterRule = Tensor (*)(const Clusters&);

Tensor means_of(const Clusters& clusters);
Tensor medians_of(const Clusters& clusters);
Tensor medoids_of(const Clusters& clusters);

struct LloydSettings {
  const char* op;
  Norm norm;
  CenterRule rule;
  Index max_iter;
  double tolerance;  ///< For the sum of the squares of the centers' moves.
};

struct LloydRun {
  Tensor centers;
  Tensor labels;  ///< Of this rank's rows, and for these very centers.
  double inertia = 0;
  Index iterations = 0;
  Index occupied = 0;  ///< The clusters that have a member.
  bool converged = false;
};

/// Collective if `rows` is split.
LloydRun run_lloyd(const DNDarray& rows, const Tensor& start, const LloydSettings& settings);

/// The sum of the distances of all ranks' rows.
double inertia_of(const char* op, const Assignment& assignment, const DNDarray& rows);

}  // namespace hearth::detail
