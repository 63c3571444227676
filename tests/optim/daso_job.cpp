#include "optim/daso_job.hpp"

#include <cstring>

namespace hearth::test {
namespace {

void append_values(Values& all, const std::vector<NamedTensor>& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const Values values = tensor.tolist<double>();
    all.insert(all.end(), values.begin(), values.end());
  }
}

}  // namespace

Values parameters_of(const nn::Module& module) {
  Values all;
  append_values(all, module.named_parameters());
  return all;
}

Values contents_of(const nn::Module& module) {
  Values all = parameters_of(module);
  append_values(all, module.named_buffers());
  return all;
}

std::vector<Values> from_all_ranks(const Values& own, const Communicator& comm) {
  const Tensor rows = comm.allgather(Tensor::from_vector(own, std::nullopt, {.device = cpu}));
  std::vector<Values> all(comm.size());
  for (int r = 0; r < comm.size(); ++r) all[r] = rows[r].tolist<double>();
  return all;
}

testing::AssertionResult same_on_all_ranks(const Values& own, const Communicator& comm) {
  for (const Values& other : from_all_ranks(own, comm)) {
    if (std::memcmp(other.data(), own.data(), own.size() * sizeof(double)) != 0) {
      return testing::AssertionFailure() << "the ranks differ: " << near(own, other).message();
    }
  }
  return testing::AssertionSuccess();
}

const std::vector<PlannedStep>& daso_plan() {
  static const auto steps = [] {
    struct Epoch {
      Index number;
      optim::DASOSkips skips;
      Index batches;
    };
    const Epoch epochs[] = {
        {0, {}, 3},          {1, {4, 1, 1}, 7},  // Nothing is in flight at the end.
        {4, {2, 1, 1}, 5},                       // The last batch is due to send.
        {7, {1, 1, 1}, 3},                       // Steps merge and then send.
        {10, {8, 4, 4}, 10},                     // The last batch merges early.
        {13, {4, 2, 3}, 9},                      // Merges follow local steps.
        {16, {2, 1, 2}, 6},                      // An exchange is always in flight.
        {17, {}, 2},
    };
    std::vector<PlannedStep> all;
    for (const auto& [number, skips, batches] : epochs) {
      for (Index batch = 0; batch < batches; ++batch)
        all.push_back({number, skips, batch, batches - 1});
    }
    return all;
  }();
  return steps;
}

optim::DASOOptions daso_plan_options(std::optional<int> ranks_per_node) {
  return {.total_epochs = 18,
          .warmup_epochs = 1,
          .cooldown_epochs = 1,
          .local_skip_factor = 2,
          .ranks_per_node = ranks_per_node};
}

Regression::Batch Regression::batch(Index step, int rank) {
  const Index rows = (step + step / 4 + 3 * Index{rank} + 1) % 4;
  const auto seed = static_cast<unsigned>(1000 * (step + 1) + 2 * Index{rank});
  return {rows, random_values(rows * inputs, seed), random_values(rows * outputs, seed + 1)};
}

Regression::Regression(unsigned seed)
    : layer_(add<nn::Linear>("layer", inputs, outputs)),
      level_(register_buffer("level", random_tensor({inputs}, seed + 200))),
      rows_seen_(register_buffer("rows_seen", Tensor::zeros({}, {.dtype = int64}))) {
  layer_.weight.detach().copy_(random_tensor({outputs, inputs}, seed) * 0.5);
  layer_.bias.detach().copy_(random_tensor({outputs}, seed + 100) * 0.5);
}

Tensor Regression::forward(const Tensor& x) {
  level_.copy_(level_ * 0.75 + sum(x, 0) * 0.25);
  rows_seen_.copy_(rows_seen_ + x.shape(0));
  return layer_(x);
}

PlannedJob::PlannedJob(const optim::DASOOptions& options, unsigned seed)
    : DasoJob(options, {.lr = Regression::lr, .momentum = Regression::momentum}, seed) {}

void PlannedJob::reach_epoch_of(Index step) {
  const PlannedStep& planned = daso_plan()[step];
  for (Index epoch = daso.schedule().epoch(); epoch < planned.epoch; ++epoch)
    daso.epoch_loss_logic(1.0);
  if (daso.last_batch() != planned.last_batch) daso.set_last_batch(planned.last_batch);
}

void PlannedJob::take_step(Index step) {
  reach_epoch_of(step);
  const PlannedStep& planned = daso_plan()[step];
  EXPECT_EQ((optim::DASOSkips{daso.global_skip(), daso.local_skip(), daso.batches_to_wait()}),
            planned.skips)
      << "step " << step;
  EXPECT_EQ(daso.current_batch(), planned.batch) << "step " << step;

  const auto [rows, x, y] = Regression::batch(step, daso.comm().rank());
  daso.zero_grad();
  const Tensor output = model(Tensor::from_vector(x, Shape{rows, Regression::inputs}, {float32}));
  nn::functional::mse_loss(output, Tensor::from_vector(y, output.shape(), {float32})).backward();
  EXPECT_TRUE(daso.step());
}

std::vector<Values> PlannedJob::take_steps(Index first, Index end) {
  std::vector<Values> history;
  for (Index step = first; step < end; ++step) {
    take_step(step);
    history.push_back(contents_of(net));
  }
  return history;
}

}  // namespace hearth::test
