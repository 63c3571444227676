#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/files.hpp>

#include "nn/engine/twins.hpp"
#include "support/memory.hpp"
#include "support/scratch.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(EngineSaving);

/// The engine's ranks share each batch of 7, so the result does not depend on their number.
void train(nn::Engine& engine, int steps) {
  const Communicator& comm = engine.comm();
  const Partition cut({7}, 0, comm.size());
  for (int step = 0; step < steps; ++step) {
    const Batch batch = make_batch(7, engine.global_steps());
    const auto own = [&](const Tensor& x) {
      return x.narrow(0, cut.offset(comm.rank()), cut.count(comm.rank()));
    };
    engine.backward(nn::functional::cross_entropy(engine(own(batch.inputs).astype(engine.dtype())),
                                                  own(batch.labels)));
    engine.step();
  }
}

nn::EngineConfig scheduled(int stage) {
  nn::EngineConfig config = small_config(stage);
  config.scheduler = optim::WarmupLROptions{.warmup_min_lr = 1e-3, .warmup_num_steps = 5};
  return config;
}

testing::AssertionResult same_weights(const StateDict& a, const StateDict& b, double tolerance) {
  for (const auto& [name, value] : a) {
    auto result = near(a.tensor(name), b.tensor(name), tolerance);
    if (!result) return result << " in " << name;
  }
  return testing::AssertionResult(a.size() == b.size());
}

TEST_P(EngineSaving, ACheckpointResumesAtAnyStageAndRankCount) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  // All but the last rank, and the last alone.
  const Communicator fewer = Communicator().split(rank() == ranks() - 1 ? 1 : 0);
  for (const int stage : {0, 1, 2, 3}) {
    MixedNet net;
    nn::Engine engine = nn::initialize(net, scheduled(stage));
    train(engine, 2);
    io::Checkpoint(path).add("engine", engine).save();
    train(engine, 2);
    const StateDict expected = engine.weights();

    for (const bool is_alike : {true, false}) {
      const Communicator comm = is_alike ? Communicator() : fewer;
      MixedNet other;
      nn::Engine resumed =
          nn::initialize(other, scheduled(is_alike ? stage : (stage + 3) % 4), {.comm = comm});
      resumed.load_state_dict(io::load_checkpoint(path, {comm}).section("engine/"));
      EXPECT_EQ(resumed.global_steps(), 2);
      train(resumed, 2);
      EXPECT_TRUE(same_weights(resumed.weights(), expected, is_alike ? 0 : 1e-5)) << stage;
    }
  }
}

TEST_P(EngineSaving, Float16ResumesWithItsMastersAndScale) {
  const Scratch scratch;
  nn::EngineConfig config = scheduled(3);
  config.fp16 = {.enabled = true, .initial_scale_power = 3, .loss_scale_window = 1};
  config.zero_optimization.offload_optimizer.enabled = true;
  MixedNet net;
  nn::Engine engine = nn::initialize(net, config);
  train(engine, 3);
  io::Checkpoint(scratch / "run.h5").add("engine", engine).save();
  train(engine, 2);

  MixedNet other;
  nn::Engine resumed = nn::initialize(other, config);
  io::Checkpoint(scratch / "run.h5").add("engine", resumed).load();
  EXPECT_EQ(resumed.loss_scale(), 32);
  train(resumed, 2);
  EXPECT_TRUE(same_weights(resumed.weights(), engine.weights(), 0));
}

TEST_P(EngineSaving, PlainWeightsGoOutAndComeIn) {
  const Scratch scratch;
  Twins twins(small_config(3));
  twins.train(1);
  io::save(twins.engine.weights({.split = true}), scratch / "model.safetensors");
  io::save_checkpoint(twins.engine.state_dict(), scratch / "run.h5");
  for (const StateDict& weights : {io::load_state(scratch / "model.safetensors"),
                                   nn::weights_in(io::load_checkpoint(scratch / "run.h5"))}) {
    MixedNet plain;
    plain.load_state_dict(weights);
    EXPECT_TRUE(has_weights_of(twins.engine, plain, 0));
  }
  for (const int stage : {0, 2, 3}) {
    MixedNet net;
    nn::Engine engine = nn::initialize(net, small_config(stage));
    engine.load_weights(twins.engine.weights({.split = stage != 2}));
    const Tensor x = make_batch(2, 1).inputs;
    EXPECT_TRUE(near(engine(x).detach(), twins.serial(x).detach(), 1e-5));
  }
}

TEST_P(EngineSaving, LoadingHoldsTheMomentsOnce) {
  constexpr Index depth = 16;
  constexpr Index width = 127;
  nn::Sequential net;
  for (Index i = 0; i < depth; ++i) net.append<nn::Linear>(width, width);
  nn::Engine engine = nn::initialize(net, small_config(3));
  sum(engine(random_tensor({1, width}, 1))).backward();
  engine.step();
  const Scratch scratch;
  io::save_checkpoint(engine.state_dict(), scratch / "run.h5");
  const StateDict state = io::load_checkpoint(scratch / "run.h5");
  const PeakMemory peak;
  engine.load_state_dict(state);
  EXPECT_LT(peak.growth(), 3 * sizeof(float) * width * width);
}

TEST_P(EngineSaving, AFailedForwardPassDoesNotPreventSaving) {
  Twins twins(small_config(3));
  twins.train(1);
  const auto fail_in_a_layer = [&] {
    return throws<ValueError>("does not fit", [&] { twins.engine(Tensor::ones({1, 1, 6, 6})); });
  };
  EXPECT_TRUE(fail_in_a_layer());
  EXPECT_TRUE(twins.agree());
  EXPECT_TRUE(fail_in_a_layer());
  twins.engine.load_state_dict(twins.engine.state_dict());
  twins.train(1);
  EXPECT_TRUE(twins.agree());
}

TEST_P(EngineSaving, AStateThatDoesNotFitChangesNothing) {
  Twins source(small_config(1));
  source.train(2);
  Twins twins(small_config(3, 2));
  twins.train(1);
  const auto refuses = [&](const std::string& name, const StateDict::Value& value,
                           const char* text) {
    StateDict state = source.engine.state_dict();
    state.set(name, value);
    return throws<ValueError>(text, [&] { twins.engine.load_state_dict(state); });
  };
  EXPECT_TRUE(refuses("format", Scalar(2), "format 2"));
  EXPECT_TRUE(refuses("forms.head.weight", Tensor::from_vector<Index>({0, 12, 5}), "(12, 5)"));
  EXPECT_TRUE(refuses("parameters.head.weight", Tensor::zeros({3}), "does not fill"));
  EXPECT_TRUE(refuses("parameters.extra", Tensor::zeros({3}), "has no \"extra\""));
  EXPECT_TRUE(refuses("optimizer.state.0.exp_avg", Tensor::zeros({3}), "conv.weight"));
  EXPECT_TRUE(refuses("optimizer.state.0", Tensor::zeros({36}), "does not fit"));
  EXPECT_TRUE(refuses("scheduler.last_epoch", Scalar(2), "schedule"));
  twins.train(1);
  EXPECT_TRUE(twins.agree());

  twins.backward(uneven_batch(0));
  twins.engine.step();
  EXPECT_TRUE(throws<ValueError>("1 of 2 micro-batches", [&] { twins.engine.state_dict(); }));
}

}  // namespace
}  // namespace hearth::test
