#include <algorithm>
#include <cmath>

#include "optim/daso_job.hpp"
#include "support/scratch.hpp"

namespace hearth::test {
namespace {

using namespace optim;

HEARTH_DEVICE_SUITE(DasoState);

DASOOptions two_nodes() { return daso_plan_options(half_the_ranks()); }
Index all_steps() { return std::ssize(daso_plan()); }

/// Moves the run into a new job, with other weights, wherever `moves` holds.
void expect_moves_to_change_nothing(const std::function<bool(const PlannedStep&)>& moves,
                                    const std::function<StateDict(const StateDict&)>& carry) {
  const std::vector<Values> straight = PlannedJob(two_nodes()).take_steps();
  auto job = std::make_unique<PlannedJob>(two_nodes());
  const auto move_on = [&] {
    const StateDict state = carry(job->daso.state_dict());
    job = std::make_unique<PlannedJob>(two_nodes(), 2);
    job->daso.load_state_dict(state);
  };
  std::vector<Values> history;
  for (Index step = 0; step < all_steps(); ++step) {
    const PlannedStep& planned = daso_plan()[step];
    // Between epochs, both before and after epoch_loss_logic.
    if (moves(planned) && planned.batch == 0) move_on();
    job->reach_epoch_of(step);
    if (moves(planned)) move_on();
    job->take_step(step);
    history.push_back(contents_of(job->net));
  }
  const auto parted = std::mismatch(history.begin(), history.end(), straight.begin()).first;
  EXPECT_TRUE(parted == history.end()) << "the runs part at step " << parted - history.begin();
}

TEST_P(DasoState, ARunResumesAtEveryStepBitForBit) {
  expect_moves_to_change_nothing([](const PlannedStep& /*step*/) { return true; },
                                 [](const StateDict& state) { return state; });
}

TEST_P(DasoState, ARunResumesFromFilesBitForBit) {
  const Scratch scratch;
  // Files are slow on many ranks, which therefore save only in the epoch with the most to save.
  expect_moves_to_change_nothing(
      [](const PlannedStep& step) {
        return ranks() <= 3 || step.skips == DASOSkips{4, 2, 3};
      },
      [&](const StateDict& state) {
        io::save_hdf5(state, scratch / "state.h5");
        return io::load_hdf5_state(scratch / "state.h5");
      });
}

/// Before this step the ranks have parted by local steps, and an exchange is in flight.
Index busy_step() {
  const auto& plan = daso_plan();
  const auto is_busy = [](const PlannedStep& step) {
    return step.skips.local_skip == 4 && step.batch == 3;
  };
  return std::find_if(plan.begin(), plan.end(), is_busy) - plan.begin();
}

TEST_P(DasoState, SavingLeavesTheRunAloneAndTheRunTheState) {
  const std::vector<Values> straight = PlannedJob(two_nodes()).take_steps();
  PlannedJob job(two_nodes());
  StateDict kept;
  for (Index step = 0; step < all_steps(); ++step) {
    const StateDict state = job.daso.state_dict();
    if (step == busy_step()) kept = state;
    job.take_step(step);
    EXPECT_EQ(contents_of(job.net), straight[step]) << step;
  }
  // Twice, since loading must not alias the state either. The second load meets another exchange
  // in flight.
  const Index end = busy_step() + 9;
  const std::vector<Values> expected(straight.begin() + busy_step(), straight.begin() + end);
  for (int round = 0; round < 2; ++round) {
    job.daso.load_state_dict(kept);
    EXPECT_EQ(job.take_steps(busy_step(), end), expected) << round;
  }
}

TEST_P(DasoState, EachNodeGetsItsOwnScaleBack) {
  const GradScalerOptions options{.init_scale = 1024, .growth_interval = 2};
  const auto step = [](PlannedJob& job, GradScaler& scaler, double input) {
    job.daso.set_last_batch(0);
    job.daso.zero_grad();
    scaler.scale(sum(job.model(Tensor::ones({1, Regression::inputs}))) * input).backward();
    job.daso.step();
  };
  GradScaler scaler(options);
  PlannedJob job(two_nodes());
  job.daso.add_scaler(scaler);
  step(job, scaler, rank() == 0 ? INFINITY : 1);

  GradScaler resumed_scaler(options);
  PlannedJob resumed(two_nodes(), 2);
  resumed.daso.add_scaler(resumed_scaler);
  resumed.daso.load_state_dict(job.daso.state_dict());
  const bool overflowed = rank() < half_the_ranks();
  EXPECT_EQ(resumed_scaler.get_scale(), overflowed ? 512 : 1024);
  step(job, scaler, 1);
  step(resumed, resumed_scaler, 1);
  EXPECT_EQ(resumed_scaler.get_scale(), overflowed ? 512 : 2048);
  EXPECT_EQ(contents_of(resumed.net), contents_of(job.net));
}

/// The parameters, and then the momenta of the weights.
Values trained_values(const PlannedJob& job) {
  Values all = parameters_of(job.net);
  const Values momenta = job.sgd.state_dict().tensor("state.0.momentum_buffer").tolist<double>();
  all.insert(all.end(), momenta.begin(), momenta.end());
  return all;
}

Values mean_over(const Communicator& comm, const Values& own) {
  Values result(own.size());
  for (const Values& of_rank : from_all_ranks(own, comm)) {
    for (std::size_t j = 0; j < own.size(); ++j) result[j] += of_rank[j] / comm.size();
  }
  return result;
}

void expect_to_go_on_from(const Values& expected, PlannedJob& job) {
  constexpr double float32_sum = 0x1p-22;
  const Communicator& comm = job.daso.comm();
  EXPECT_TRUE(near(trained_values(job), expected, float32_sum));
  EXPECT_TRUE(same_on_all_ranks(contents_of(job.net), comm));

  // Without updates, only an old anchor or an old exchange could move the parameters.
  const Values start = parameters_of(job.net);
  const PlannedStep& next = daso_plan()[busy_step()];
  job.sgd.param_groups()[0].at("lr") = 0;
  job.take_steps(busy_step(), busy_step() + next.last_batch - next.batch + 1);
  EXPECT_TRUE(near(parameters_of(job.net), start, float32_sum));
  EXPECT_TRUE(same_on_all_ranks(contents_of(job.net), comm));
}

TEST_P(DasoState, AnotherLayoutStartsFromTheMean) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  PlannedJob job(two_nodes());
  job.take_steps(0, busy_step());
  EXPECT_FALSE(same_on_all_ranks(parameters_of(job.net)));
  const Values expected = mean_over(Communicator::world(), trained_values(job));
  const StateDict state = job.daso.state_dict();
  // The second still has two nodes from 4 ranks on, but of other sizes.
  for (const int ranks_per_node : {ranks(), ranks() - 1, 1}) {
    if (ranks_per_node == half_the_ranks()) continue;
    SCOPED_TRACE(ranks_per_node);
    PlannedJob resumed(daso_plan_options(ranks_per_node), 2);
    resumed.daso.load_state_dict(state);
    expect_to_go_on_from(expected, resumed);
  }
}

TEST_P(DasoState, AnotherNumberOfRanksStartsFromTheMean) {
  if (ranks() == 1) GTEST_SKIP() << "needs two ranks";
  const Scratch scratch;
  const Communicator world;
  // All ranks but the last, and the last alone.
  const Communicator part = world.split(rank() == ranks() - 1 ? 1 : 0);
  const auto options_on = [](const Communicator& comm) {
    DASOOptions options = daso_plan_options((comm.size() + 1) / 2);
    options.comm = comm;
    return options;
  };
  for (const auto& [from, to] : {std::pair(world, part), {part, world}}) {
    SCOPED_TRACE(testing::Message() << "from " << from.size() << " ranks to " << to.size());
    PlannedJob job(options_on(from));
    job.take_steps(0, busy_step());
    const Values expected = from_all_ranks(mean_over(from, trained_values(job)))[0];
    const StateDict state = job.daso.state_dict();
    if (from.rank() == rank()) io::save_hdf5(state, scratch / "state.h5", {.comm = from});
    world.barrier();

    PlannedJob resumed(options_on(to), 2);
    resumed.daso.load_state_dict(io::load_hdf5_state(scratch / "state.h5", {.comm = to}));
    expect_to_go_on_from(expected, resumed);
    world.barrier();
  }
}

TEST_P(DasoState, AStateThatDoesNotFitChangesNothing) {
  PlannedJob straight(two_nodes());
  straight.take_steps(0, busy_step());
  const std::vector<Values> expected = straight.take_steps(busy_step());

  // From another run, epoch and batch, so that any part that got loaded would show.
  PlannedJob other(two_nodes(), 2);
  other.take_steps(0, 4);
  const StateDict whole = other.daso.state_dict();
  DasoJob<nn::Linear> other_model(two_nodes(), {}, 3, 3);

  PlannedJob job(two_nodes());
  job.take_steps(0, busy_step());
  EXPECT_THROW(job.daso.load_state_dict({}), ValueError);
  EXPECT_THROW(job.daso.load_state_dict(other_model.daso.state_dict()), ValueError);
  EXPECT_FALSE(whole.empty());
  for (const auto& [name, value] : whole) {
    StateDict damaged = whole;
    if (std::holds_alternative<Replicas>(value)) {
      damaged.set(name, Replicas{ones({ranks(), 7, 3}, {.split = 0})});
    } else {
      damaged.set(name, Tensor::ones({7, 3}));
    }
    EXPECT_THROW(job.daso.load_state_dict(damaged), Error) << name;
  }
  EXPECT_EQ(job.take_steps(busy_step()), expected);
}

}  // namespace
}  // namespace hearth::test
