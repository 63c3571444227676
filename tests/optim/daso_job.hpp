#pragma once

// The models and the run that the tests of DASO share.

#include <hearth/hearth.hpp>
#include <hearth/optim/daso.hpp>
#include <ostream>

#include "support/serial.hpp"

namespace hearth::optim {

inline std::ostream& operator<<(std::ostream& out, const DASOSkips& skips) {
  return out << '(' << skips.global_skip << ", " << skips.local_skip << ", "
             << skips.batches_to_wait << ')';
}

}  // namespace hearth::optim

namespace hearth::test {

template <class Net>
struct DasoJob {
  template <class... Args>
  DasoJob(const optim::DASOOptions& options, const optim::SGDOptions& sgd_options, Args... args)
      : net(args...), sgd(net.parameters(), sgd_options), daso(sgd, options), model(net, daso) {}

  Net net;
  optim::SGD sgd;
  optim::DASO daso;
  nn::DataParallelMultiGPU model;
};

/// The ranks_per_node that makes two nodes, given two ranks. The second may be smaller.
inline int half_the_ranks() { return (ranks() + 1) / 2; }

Values parameters_of(const nn::Module& module);
/// The parameters, and then the buffers.
Values contents_of(const nn::Module& module);
/// Entry r is rank r's. Collective.
std::vector<Values> from_all_ranks(const Values& own, const Communicator& comm = {});
/// Compares bits. Collective.
testing::AssertionResult same_on_all_ranks(const Values& own, const Communicator& comm = {});

struct PlannedStep {
  Index epoch;
  optim::DASOSkips skips;
  Index batch;
  Index last_batch;
};

/// A short run through all phases. Its loss never falls, and epochs that repeat the skips of the
/// one before have no batches.
const std::vector<PlannedStep>& daso_plan();
optim::DASOOptions daso_plan_options(std::optional<int> ranks_per_node);

/// A linear layer, with buffers that follow each rank's inputs as batch-norm statistics do.
class Regression : public nn::Module {
 public:
  static constexpr Index inputs = 5;
  static constexpr Index outputs = 2;
  static constexpr double lr = 0.25;
  static constexpr double momentum = 0.5;

  struct Batch {
    Index rows;
    Values x;
    Values y;
  };
  /// Of 0 to 3 rows, and never empty on two neighbouring ranks.
  static Batch batch(Index step, int rank);

  explicit Regression(unsigned seed);
  Tensor forward(const Tensor& x) override;

 private:
  nn::Linear& layer_;
  Tensor& level_;
  Tensor& rows_seen_;
};

struct PlannedJob : DasoJob<Regression> {
  explicit PlannedJob(const optim::DASOOptions& options, unsigned seed = 1);

  /// Ends the epochs before that of this step of the plan.
  void reach_epoch_of(Index step);
  void take_step(Index step);
  /// Returns this rank's contents after each of the steps.
  std::vector<Values> take_steps(Index first = 0, Index end = std::ssize(daso_plan()));
};

}  // namespace hearth::test
