#pragma once

#include "optim/daso_job.hpp"

namespace hearth::test {

/// The rules of DASO for all ranks of a PlannedJob, in plain loops on one process.
///
/// A last bit of float32 can flip a 16-bit rounding, after which two correct runs stay apart. So
/// each step starts from the parameters that the ranks really had, while momenta, the anchor and
/// the mean in flight are the simulation's own. An element must match to float32's precision,
/// unless its difference lay that close to a tie: then, until the next blocking exchange, it must
/// match to the wire's.
class DasoSimulation {
 public:
  /// `nodes` lists the ranks of each node.
  DasoSimulation(std::vector<std::vector<int>> nodes, DType wire, const Values& start);

  /// Takes a step of the plan, and compares with each rank's parameters after it.
  testing::AssertionResult follow(Index step, const std::vector<Values>& actual);

  /// The share of exchanged elements that were held to float32's precision.
  double strict_share() const;

 private:
  void step_locally(Index step, bool averages);
  void average_within_nodes();
  void send();
  void merge(Index batches_to_wait);
  void exchange_blocking();
  testing::AssertionResult compare(const std::vector<Values>& actual) const;

  std::vector<std::vector<int>> nodes_;
  DType wire_;
  std::vector<Values> x_;  // By rank, as is the next.
  std::vector<Values> momenta_;
  Values mean_;        // The latest m, which is the next anchor.
  Values mean_doubt_;  // How far flipped roundings can have moved m,
  Values x_doubt_;     // and, in this step, x.
  std::optional<Index> merge_at_;
  Index sent_ = 0;
  Index sent_in_doubt_ = 0;
};

}  // namespace hearth::test
