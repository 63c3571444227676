// A run that is saved, made anew and loaded must go on as the unbroken one does.

#include <hearth/core/random.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/nn/data.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/functional.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/optim/adam.hpp>
#include <hearth/optim/daso.hpp>
#include <hearth/optim/lr_scheduler.hpp>

#include "nn/sample_ids.hpp"
#include "support/scratch.hpp"
#include "support/testing.hpp"
#include "support/warnings.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Resuming);

struct Recipe {
  double dropout = 0;
  bool daso = false;
  std::uint64_t seed = 1;
  Communicator comm = {};
};

/// A frozen layer, and then 11 parameters.
std::unique_ptr<nn::Sequential> make_net(const Recipe& recipe) {
  random::seed(recipe.seed);
  auto net = std::make_unique<nn::Sequential>();
  net->append<nn::Linear>(3, 3).requires_grad_(false);
  net->append<nn::Linear>(3, 2);
  net->append<nn::Dropout>(recipe.dropout);
  net->append<nn::Linear>(2, 1);
  return net;
}

/// Adam, a schedule by epoch, a growing loss scale, and four shuffled batches an epoch. The files
/// version_1*.h5 hold such runs, so its numbers must stay.
class Job {
 public:
  Job(const std::string& path, const Recipe& recipe)
      : checkpoint(path, {.comm = recipe.comm}),
        net_(make_net(recipe)),
        adam_(net_->parameters(), {.lr = 0.05}),
        optimizer_(adam_),
        schedule_(adam_, {.step_size = 1, .gamma = 0.5}),
        scaler_({.init_scale = 4, .growth_interval = 2}),
        loader_({array(sin(Tensor::arange(105, {float32})).reshape({35, 3}),
                       {.split = 0, .comm = recipe.comm}),
                 array(cos(Tensor::arange(35, {float32})).reshape({35, 1}),
                       {.split = 0, .comm = recipe.comm})},
                {.global_batch_size = 10, .ishuffle = true}) {
    checkpoint.add("model", *net_);
    if (recipe.daso) {
      daso_.emplace(adam_, optim::DASOOptions{.total_epochs = 9,
                                              .comm = recipe.comm,
                                              .warmup_epochs = 0,
                                              .downcast_type = float32,
                                              .ranks_per_node = (recipe.comm.size() + 1) / 2});
      daso_->set_last_batch(loader_.size() - 1);
      daso_->add_scaler(scaler_);
      model_ = std::make_unique<nn::DataParallelMultiGPU>(*net_, *daso_);
      checkpoint.add("daso", *daso_);
    } else {
      model_ = std::make_unique<nn::DataParallel>(*net_, recipe.comm, optimizer_);
      checkpoint.add("optimizer", adam_).add("scaler", scaler_);
    }
    checkpoint.add("schedule", schedule_).add("loader", loader_).add("steps", steps_);
  }

  /// Leaves the loop at once after step `last`, as a job that is told to stop does.
  Job& train_to(Index last) {
    while (steps_ < last) {
      for (const auto& batch : loader_) {
        step(batch);
        if (++steps_ == last) return *this;
      }
      if (daso_) daso_->epoch_loss_logic(1.0);
      schedule_.step();
    }
    return *this;
  }

  /// This rank's weights, moments, step counts, rates and scale.
  Values numbers() const {
    Values all;
    for (const StateDict& state : {net_->state_dict(), adam_.state_dict(), scaler_.state_dict()}) {
      for (const auto& [name, value] : state) {
        const Values more = std::holds_alternative<Scalar>(value)
                                ? Values{state.scalar(name).to<double>()}
                                : state.tensor(name).tolist<double>();
        all.insert(all.end(), more.begin(), more.end());
      }
    }
    return all;
  }

  io::Checkpoint checkpoint;

 private:
  void step(const nn::Batch& batch) {
    optimizer_.zero_grad();
    scaler_.scale(nn::functional::mse_loss((*model_)(batch[0]), batch[1])).backward();
    if (daso_) {
      daso_->step();
      return;
    }
    scaler_.step(optimizer_);
    scaler_.update();
  }

  std::unique_ptr<nn::Sequential> net_;
  optim::Adam adam_;
  optim::DataParallelOptimizer optimizer_;
  optim::StepLR schedule_;
  optim::GradScaler scaler_;
  nn::DataLoader loader_;
  std::optional<optim::DASO> daso_;
  std::unique_ptr<nn::DataParallel> model_;
  Index steps_ = 0;
};

/// Its own seed gives other weights, masks and orders, so all must come from the file.
Values resumed_to(Index last, const std::string& path, Recipe recipe) {
  recipe.seed = 99;
  Job job(path, recipe);
  job.checkpoint.load();
  return job.train_to(last).numbers();
}

TEST_P(Resuming, ContinuesBitForBitFromAnyStep) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  for (const bool daso : {false, true}) {
    const Recipe recipe{.dropout = 0.3, .daso = daso};
    const Values unbroken = Job(path, recipe).train_to(6).numbers();
    // Before any step, with DASO's exchange in flight, mid-epoch, and at an epoch's last batch.
    for (const Index stop : {0, 1, 3, 4, 5}) {
      Job(path, recipe).train_to(stop).checkpoint.save();
      EXPECT_TRUE(near(resumed_to(6, path, recipe), unbroken)) << "daso " << daso << ", " << stop;
    }
  }
}

TEST_P(Resuming, AgreesToRoundingOnOneRankLessOrMore) {
  const Scratch scratch;
  const Communicator world;
  const bool is_last = world.rank() == world.size() - 1;
  const Communicator part = world.split(is_last ? 1 : 0);
  const Values unbroken = Job("unused", {}).train_to(6).numbers();

  Job(scratch / "all.h5", {}).train_to(3).checkpoint.save();
  EXPECT_TRUE(near(resumed_to(6, scratch / "all.h5", {.comm = part}), unbroken, 1e-5));

  Job(scratch / (is_last ? "last.h5" : "others.h5"), {.comm = part}).train_to(3).checkpoint.save();
  world.barrier();
  const std::string fewer = scratch / (world.size() == 1 ? "last.h5" : "others.h5");
  EXPECT_TRUE(near(resumed_to(6, fewer, {}), unbroken, 1e-5));
}

// Never write these two files again: they stand for the checkpoints that users keep.

/// Four ranks saved it after three steps.
const std::vector<unsigned char> version_1 = {
#include "version_1.inc"
};
/// Two ranks saved it after one step, with an exchange in flight.
const std::vector<unsigned char> version_1_daso = {
#include "version_1_daso.inc"
};

TEST_P(Resuming, GoesOnFromFilesOfVersion1) {
  const Scratch scratch;
  const std::string plain = scratch.write("plain.h5", {version_1.begin(), version_1.end()});
  const Values unbroken = Job(plain, {}).train_to(6).numbers();
  EXPECT_TRUE(near(resumed_to(6, plain, {}), unbroken, 1e-5));

  const std::string daso = scratch.write("daso.h5", {version_1_daso.begin(), version_1_daso.end()});
  const Recipe pair{.daso = true, .comm = Communicator().split(Communicator().rank() / 2)};
  if (pair.comm.size() < 2) return;
  const Values unbroken_daso = Job(daso, pair).train_to(6).numbers();
  EXPECT_TRUE(near(resumed_to(6, daso, pair), unbroken_daso, 1e-5));
}

/// The samples of the next pass, or of its first `steps` global batches.
Ids take(nn::DataLoader& loader, Index steps = -1) {
  Ids ids;
  for (const auto& batch : loader) {
    for (const Index id : Communicator().allgatherv(batch[0]).tolist<Index>()) ids.push_back(id);
    if (--steps == 0) break;
  }
  return ids;
}

nn::DataLoader loader_of(Index samples, Index batch, std::optional<std::uint64_t> seed) {
  return nn::DataLoader({arange(samples, {.split = 0})},
                        {.global_batch_size = batch, .shuffle = seed.has_value(), .seed = seed});
}

TEST(LoaderState, IsThePlaceAfterTheLastBatch) {
  nn::DataLoader saved = loader_of(20, 3, 1);
  const Ids first = take(saved);
  const Ids second = take(saved);
  saved.set_epoch(0);
  take(saved, 2);

  nn::DataLoader loader = loader_of(20, 3, 2);
  loader.load_state_dict(saved.state_dict());
  loader.set_epoch(loader.epoch());
  EXPECT_EQ(loader.state_dict().scalar("step").to<Index>(), 2);
  EXPECT_EQ(take(loader), Ids(first.begin() + 6, first.end()));
  // After a whole pass, and after one that was ended by hand, the next epoch is due.
  saved.set_epoch(saved.epoch());
  for (const StateDict& state : {loader.state_dict(), saved.state_dict()}) {
    loader.load_state_dict(state);
    EXPECT_EQ(take(loader), second);
  }
}

TEST(LoaderState, LosesNoSampleToAnotherBatchSize) {
  nn::DataLoader saved = loader_of(20, 3, std::nullopt);
  take(saved, 4);
  const HeardWarnings warnings;
  for (const auto& [batch, next] : {std::pair(4, 12), {5, 10}}) {
    EXPECT_EQ(warnings.count(""), 0);
    nn::DataLoader loader = loader_of(20, batch, std::nullopt);
    loader.load_state_dict(saved.state_dict());
    EXPECT_EQ(take(loader), Tensor::arange(20)[Slice{next}].tolist<Index>());
  }
  EXPECT_GT(warnings.count("2 samples of epoch 0 come again"), 0);
}

TEST(LoaderState, OfOtherDataIsRefused) {
  StateDict state = loader_of(20, 3, 1).state_dict();
  EXPECT_TRUE(throws<ValueError>("20 samples, not 21",
                                 [&] { loader_of(21, 3, 1).load_state_dict(state); }));
  EXPECT_TRUE(throws<ValueError>("shuffled, unlike this one",
                                 [&] { loader_of(20, 3, std::nullopt).load_state_dict(state); }));
  state.set("step", Scalar(8));
  EXPECT_TRUE(
      throws<ValueError>("cannot be 8", [&] { loader_of(20, 3, 1).load_state_dict(state); }));
}

}  // namespace
}  // namespace hearth::test
