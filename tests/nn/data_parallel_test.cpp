// Each test trains a wrapped model on all ranks, beside a plain one that sees the global batch.

#include <cmath>
#include <hearth/hearth.hpp>
#include <numeric>

#include "support/testing.hpp"
#include "support/warnings.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(DataParallelTraining);

/// A convolution, a tied pair, a frozen layer and one that is never called.
class Net : public nn::Module {
 public:
  Net()
      : conv(add<nn::Conv2d>("conv", 1, 4, 3)),
        frozen(add<nn::Linear>("frozen", 36, 12)),
        tied_a(add<nn::Linear>("tied_a", 12, 12)),
        unused(add<nn::Linear>("unused", 12, 12)),
        tied_b(add<nn::Linear>("tied_b", 12, 12)),
        head(add<nn::Linear>("head", 12, 5)) {
    tied_b.weight = tied_a.weight;
    frozen.requires_grad_(false);
  }

  Tensor forward(const Tensor& x) override {
    const Tensor features = F::max_pool2d(relu(conv(x)), 2).flatten(1);
    return head(tanh(tied_b(tanh(tied_a(frozen(features))))));
  }

  nn::Conv2d& conv;
  nn::Linear &frozen, &tied_a, &unused, &tied_b, &head;
};

const optim::SGDOptions sgd_options{.lr = 0.1, .momentum = 0.9, .weight_decay = 0.01};

/// The first ranks' sizes; further ranks repeat the last. With fewer, the last takes the rest.
Counts batch_sizes(Counts sizes) {
  while (std::ssize(sizes) > ranks()) {
    sizes[sizes.size() - 2] += sizes.back();
    sizes.pop_back();
  }
  sizes.resize(ranks(), sizes.back());
  return sizes;
}

Counts only_first(Index size) { return batch_sizes({size, 0}); }

class Experiment {
 public:
  explicit Experiment(const nn::DataParallelOptions& options) { wrap(options); }

  void wrap(const nn::DataParallelOptions& options) {
    model = std::make_unique<nn::DataParallel>(net, Communicator::world(), optimizer, options);
    serial.load_state_dict(net.state_dict());
  }

  /// A backward pass on both sides. A rank without `local` sits it out.
  void backward(const Counts& sizes, bool ignore_some = false, bool local = true) {
    const Index total = std::accumulate(sizes.begin(), sizes.end(), Index{0});
    const Index first = std::accumulate(sizes.begin(), sizes.begin() + rank(), Index{0});
    const Tensor x = (random_tensor({total, 1, 8, 8}, ++batches_) * 3).to(net.conv.weight.device());
    Tensor y = (Tensor::arange(total, {.device = x.device()}) * batches_) % 5;
    if (ignore_some) y = where(Tensor::arange(total) % 7 > 4, -100, y);
    F::cross_entropy(serial(x), y).backward();
    if (!local) return;
    const Tensor own = y.narrow(0, first, sizes[rank()]);
    const Tensor loss = F::cross_entropy((*model)(x.narrow(0, first, sizes[rank()])), own);
    if (ignore_some) model->set_batch_weight(sum(own >= 0).item<double>());
    loss.backward();
  }

  void step() {
    optimizer.step();
    optimizer.zero_grad();
    serial_sgd.step();
    serial_sgd.zero_grad();
  }

  void train(const Counts& sizes, int steps) {
    for (int i = 0; i < steps; ++i) {
      backward(sizes);
      step();
    }
  }

  void expect_serial_weights_and_same_bits() {
    const auto expected = serial.state_dict();
    for (const auto& [name, x] : net.named_parameters()) {
      EXPECT_TRUE(allclose(x, expected.tensor(name), {.rtol = 0, .atol = 1e-5})) << name;
    }
    expect_same_bits_on_all_ranks();
  }

  /// A NaN fails too.
  void expect_same_bits_on_all_ranks() {
    for (const auto& [name, x] : net.named_parameters()) {
      EXPECT_TRUE(all(Communicator::world().allgather(x.detach()) == x)) << name;
    }
  }

  Net net;
  Net serial;
  optim::SGD sgd{net.parameters(), sgd_options};
  optim::SGD serial_sgd{serial.parameters(), sgd_options};
  optim::DataParallelOptimizer optimizer{sgd};
  std::unique_ptr<nn::DataParallel> model;

 private:
  unsigned batches_ = 0;
};

/// Small buckets, so that several are in flight.
const nn::DataParallelOptions both_modes[] = {
    {.blocking_parameter_updates = true, .bucket_bytes = 300},
    {.blocking_parameter_updates = false, .bucket_bytes = 300}};

TEST_P(DataParallelTraining, TwentyStepsEqualOneProcessInBothModes) {
  for (const Counts& sizes :
       {batch_sizes({16}), batch_sizes({64, 24, 8}), batch_sizes({0, 9, 0, 1})}) {
    std::vector<Tensor> results;
    for (const auto& mode : both_modes) {
      random::seed(3);
      Experiment run(mode);
      const Tensor unused = run.net.unused.weight.detach().clone();
      const Tensor head = run.net.head.weight.detach().clone();
      run.train(sizes, 20);
      run.expect_serial_weights_and_same_bits();
      EXPECT_FALSE(allclose(run.net.head.weight, head, {.atol = 1e-2}));
      EXPECT_TRUE(array_equal(run.net.unused.weight, unused));
      results.push_back(run.net.conv.weight);
    }
    EXPECT_TRUE(array_equal(results[0], results[1]));
  }
}

TEST_P(DataParallelTraining, UnequalMicroBatchesAndIgnoredLabelsAccumulate) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    for (const bool ignore_some : {false, true}) {
      {
        const auto paused = run.model->no_sync();
        run.backward(batch_sizes({0, 5, 2}), ignore_some);
        run.backward(batch_sizes({7, 1, 3}), ignore_some);
        run.backward(batch_sizes({4, 0, 6}), ignore_some);
      }
      run.backward(batch_sizes({2, 9, 0}), ignore_some);
      run.backward(batch_sizes({3, 1}), ignore_some);  // On top of reduced gradients.
      run.step();
    }
    run.expect_serial_weights_and_same_bits();
  }
}

TEST_P(DataParallelTraining, TheStepMakesUpForMissingPasses) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    run.backward(only_first(6), false, rank() == 0);
    run.step();
    {
      const auto paused = run.model->no_sync();
      run.backward(batch_sizes({3, 4}));
      run.backward(only_first(6), false, rank() == 0);
      run.backward(only_first(6), false, rank() == 0);
    }
    run.step();
    run.expect_serial_weights_and_same_bits();
  }
}

TEST_P(DataParallelTraining, ClippingSeesTheReducedGradients) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    for (int i = 0; i < 3; ++i) {
      run.backward(batch_sizes({5, 2, 9}));
      const Tensor norm = nn::utils::clip_grad_norm_(run.net.parameters(), 0.01);
      EXPECT_TRUE(near(norm, nn::utils::clip_grad_norm_(run.serial.parameters(), 0.01), 1e-6));
      EXPECT_GT(norm.item<double>(), 0.01);
      run.step();
    }
    run.expect_serial_weights_and_same_bits();
  }
}

TEST_P(DataParallelTraining, ClippingMakesUpForMissingPasses) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    const auto clip_and_step = [&] {
      for (Net* net : {&run.net, &run.serial}) nn::utils::clip_grad_norm_(net->parameters(), 0.01);
      run.step();
      run.expect_serial_weights_and_same_bits();
    };
    run.backward(only_first(6), false, rank() == 0);
    clip_and_step();
    const auto paused = run.model->no_sync();
    run.backward(batch_sizes({3, 4}));
    clip_and_step();
  }
}

TEST_P(DataParallelTraining, AModelCanFreezeAndMoveWhileAccumulating) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    {
      const auto paused = run.model->no_sync();
      run.backward(batch_sizes({3, 4}));
      for (Net* net : {&run.net, &run.serial}) net->head.requires_grad_(false);
      run.backward(batch_sizes({5, 1}));
      for (Net* net : {&run.net, &run.serial}) net->to(float64).to(float32);
    }
    run.backward(batch_sizes({2, 6}));
    run.step();
    run.train(batch_sizes({4, 1}), 2);
    run.expect_serial_weights_and_same_bits();
  }
}

TEST_P(DataParallelTraining, TrainingGoesOnAfterABackwardPassThrew) {
  const auto throw_at = [](const Tensor& parameter) {
    return parameter.register_post_accumulate_grad_hook(
        [](const Tensor& /*leaf*/) { throw ValueError("bad batch"); });
  };
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    const Counts sizes = batch_sizes({3, 4});
    // The ranks have sent different numbers of buckets by then.
    const auto fail_backward = [&] {
      const HookHandle hook = throw_at(rank() == 0 ? run.net.conv.bias : run.net.head.bias);
      // Gives the exchange of batch weights time to end, without which no bucket leaves.
      const HookHandle delay = run.net.head.weight.register_post_accumulate_grad_hook(
          [](const Tensor& /*leaf*/) { Communicator::world().barrier(); });
      EXPECT_TRUE(throws<ValueError>("bad batch", [&] {
        sum((*run.model)(Tensor::ones({2, 1, 8, 8}))).backward();
      }));
    };
    run.train(sizes, 1);
    fail_backward();
    run.net.zero_grad();
    run.train(sizes, 1);
    fail_backward();
    run.optimizer.zero_grad(false);
    run.serial_sgd.zero_grad(false);
    run.train(sizes, 1);
    run.expect_serial_weights_and_same_bits();

    // On one rank only, which skips its batch. The plain model has no part in this step.
    const Tensor loss = sum((*run.model)(Tensor::ones({2, 1, 8, 8})));
    if (rank() == 0) {
      const HookHandle hook = throw_at(run.net.tied_a.bias);
      EXPECT_THROW(loss.backward(), ValueError);
      run.optimizer.zero_grad();
    } else {
      loss.backward();
    }
    run.step();
    run.expect_same_bits_on_all_ranks();
  }
}

TEST_P(DataParallelTraining, AModelCanMoveThawAndBeWrappedAgain) {
  const Counts sizes = batch_sizes({9, 3});
  use_device(cpu);
  Experiment run(both_modes[1]);
  run.train(sizes, 2);
  run.model->to(device());
  run.serial.to(device());
  run.train(sizes, 2);
  for (Net* net : {&run.net, &run.serial}) {
    net->frozen.requires_grad_();
    net->head.requires_grad_(false);
  }
  run.train(sizes, 2);
  auto older = std::move(run.model);
  run.wrap(both_modes[0]);
  run.train(sizes, 2);
  run.model = std::move(older);
  run.train(sizes, 2);
  run.expect_serial_weights_and_same_bits();

  run.model = nullptr;
  sum(run.net.frozen.bias * rank()).backward();
  EXPECT_TRUE(near(run.net.frozen.bias.grad(), Values(12, rank())));
}

TEST_P(DataParallelTraining, WrappingKeepsRankZerosWeightsAndTheSeed) {
  random::seed(0);
  const nn::Linear expected(3, 2);
  random::seed(rank());
  nn::Linear layer(3, 2);
  const random::State before = random::get_state();
  const nn::DataParallel model(layer, Communicator::world(), nn::DataParallel::Optimizers{});
  EXPECT_TRUE(array_equal(layer.weight, expected.weight));
  EXPECT_TRUE(random::get_state() == before);
  EXPECT_TRUE(model.state_dict().contains("module.weight"));
  random::seed(0);
}

/// One weight, whose gradient is the mean of the inputs.
struct Scale {
  explicit Scale(const Communicator& comm, const nn::DataParallelOptions& options)
      : model(layer, comm, optimizer, options) {}

  Tensor loss(const Values& x) {
    return mean(model(Tensor::from_vector(x, Shape{std::ssize(x), 1}, {float32})));
  }
  void backward(const Values& x) { loss(x).backward(); }
  double gradient() const { return layer.weight.grad().item<double>(); }

  nn::Linear layer{1, 1, {.bias = false}};
  optim::SGD sgd{layer.parameters()};
  optim::DataParallelOptimizer optimizer{sgd};
  nn::DataParallel model;
};

TEST_P(DataParallelTraining, PairsOfRanksAverageOverSamples) {
  const Communicator pair = Communicator::world().split(rank() / 2);
  const bool alone = pair.size() == 1;
  const bool first = pair.rank() == 0;
  for (const auto& mode : both_modes) {
    Scale weighted(pair, mode);
    weighted.backward(first ? Values{1, 1, 1} : Values{5});
    EXPECT_EQ(weighted.gradient(), alone ? 1 : 2);

    weighted.optimizer.zero_grad();
    weighted.model.set_batch_weight(first ? 1 : 0);
    weighted.backward({first ? 3 : NAN});
    EXPECT_EQ(weighted.gradient(), 3);

    // The second rank's loss does not depend on the parameter.
    weighted.optimizer.zero_grad();
    first ? weighted.backward({4}) : static_cast<void>(weighted.model(Tensor::ones({1, 1})));
    weighted.optimizer.step();
    EXPECT_EQ(weighted.gradient(), alone ? 4 : 2);
  }
  Scale inner(pair, {});
  nn::DataParallel outer(inner.model, pair, inner.optimizer);
  outer.set_batch_weight(first ? 1 : 0);
  outer(Tensor::full({1, 1}, first ? 3.0 : 5.0)).backward();
  EXPECT_EQ(inner.gradient(), 3);

  Scale plain(pair, {.weight_by_batch_size = false});
  plain.backward(first ? Values{1, 1, 1} : Values{5});
  EXPECT_EQ(plain.gradient(), alone ? 1 : 3);
}

TEST_P(DataParallelTraining, ABackwardPassCountsForItsOwnBatch) {
  const Communicator pair = Communicator::world().split(rank() / 2);
  const bool alone = pair.size() == 1;
  const bool first = pair.rank() == 0;
  for (const auto& mode : both_modes) {
    Scale scale(pair, mode);
    const Tensor earlier = scale.loss(first ? Values{1, 1, 1} : Values{5});
    const Tensor later = scale.loss(first ? Values{8} : Values{4, 4, 4});
    if (first) scale.loss(Values(100, 0));  // Only looked at.
    earlier.backward();
    EXPECT_EQ(scale.gradient(), alone ? 1 : 2);
    later.backward();
    EXPECT_EQ(scale.gradient(), alone ? 9 : 7);
  }
}

TEST_P(DataParallelTraining, OneOptimizerServesTwoWrappers) {
  nn::Linear encoder(1, 1);
  nn::Linear decoder(1, 1);
  optim::SGD sgd({encoder.bias, decoder.bias});
  optim::DataParallelOptimizer optimizer(sgd);
  nn::DataParallel encode(encoder, Communicator::world(), optimizer);
  nn::DataParallel decode(decoder, Communicator::world(), optimizer);
  const auto encoder_paused = encode.no_sync();
  const auto decoder_paused = decode.no_sync();
  const Tensor x = Tensor::ones({1, 1});
  ((encode(x) + decode(x)) * 2 * rank()).backward();
  optimizer.step();
  EXPECT_TRUE(
      near(concat({encoder.bias.grad(), decoder.bias.grad()}), Values(2, ranks() - 1), 1e-6));
}

TEST_P(DataParallelTraining, AdversariesTrainAsOneProcess) {
  for (const auto& mode : both_modes) {
    std::vector<Tensor> results;
    for (const Communicator& comm : {Communicator::world(), Communicator::world().split(rank())}) {
      random::seed(5);
      Scale maker(comm, mode);
      Scale judge(comm, mode);
      const Tensor all_noise = random_tensor({5, 1}, 1) * 9;
      const Tensor noise = all_noise[Slice{.start = comm.rank(), .step = comm.size()}];
      for (int step = 0; step < 4; ++step) {
        const Tensor made = maker.model(noise);
        judge.optimizer.zero_grad();
        F::mse_loss(judge.model(noise), noise).backward();
        F::mse_loss(judge.model(made.detach()), -noise).backward();
        judge.optimizer.step();
        maker.optimizer.zero_grad();
        judge.layer.requires_grad_(step % 2 == 0);
        F::mse_loss(judge.model(made), noise).backward();
        judge.layer.requires_grad_();
        maker.optimizer.step();
      }
      results.push_back(concat({maker.layer.weight, judge.layer.weight}).detach());
    }
    EXPECT_TRUE(near(results[0], results[1], 1e-6));
  }
}

TEST_P(DataParallelTraining, ABranchTakenOnOneRankReachesAll) {
  for (const auto& mode : both_modes) {
    Experiment run(mode);
    Tensor loss = sum((*run.model)(Tensor::zeros({2, 1, 8, 8})));
    if (rank() == ranks() - 1) loss = loss + sum(run.net.unused.bias) * 4;
    loss.backward();
    EXPECT_TRUE(near(run.net.unused.bias.grad(), Values(12, 4.0 / ranks()), 1e-7));
    EXPECT_FALSE(run.net.unused.weight.grad().defined());
  }
}

TEST_P(DataParallelTraining, SeveralOptimizersWarnAndBlock) {
  nn::Linear layer(1, 1);
  optim::SGD weights({layer.weight}, {.lr = 1});
  optim::SGD biases({layer.bias}, {.lr = 2});
  optim::DataParallelOptimizer first(weights);
  optim::DataParallelOptimizer second(biases);
  const HeardWarnings warnings;
  nn::DataParallel model(layer, Communicator::world(), {first, second});
  EXPECT_EQ(warnings.count("blocking"), 1);
  EXPECT_TRUE(model.blocking_parameter_updates() && second.blocking_parameter_updates());

  const Tensor before = concat({layer.weight[0], layer.bias});
  model(Tensor::full({1, 1}, 2.0 * rank())).backward();
  first.step();
  second.step();
  EXPECT_TRUE(near(before - concat({layer.weight[0], layer.bias}), Values{ranks() - 1.0, 2}, 1e-6));
}

TEST_P(DataParallelTraining, AnEpochOfUnevenDataEndsInStep) {
  const DNDarray x = arange(5.0, {.split = 0}).reshape({5, 1});
  Scale scale(x.comm(), {});
  Index steps = 0;
  for (const auto& batch : nn::DataLoader({x}, {.batch_size = 1})) {
    scale.optimizer.zero_grad();
    scale.backward(batch[0].tolist<double>());
    const Index last = std::min<Index>(5, (steps + 1) * ranks()) - 1;
    EXPECT_NEAR(scale.gradient(), static_cast<double>(steps * ranks() + last) / 2, 1e-6);
    ++steps;
  }
  EXPECT_EQ(steps, (4 + ranks()) / ranks());
  const DNDarray y = scale.model(x);
  EXPECT_EQ(y.partition(), x.partition());
  EXPECT_TRUE(near(gather(y).detach(), gather(x) * scale.layer.weight.detach(), 1e-6));
}

TEST_P(DataParallelTraining, MisuseIsRefusedOnAllRanks) {
  const nn::DataParallel::Optimizers none;
  nn::Sequential net;
  net.append<nn::Linear>(2, 2);
  nn::DataParallel model(net, Communicator::world(), none);
  EXPECT_TRUE(throws<ValueError>("at least 0", [&] { model.set_batch_weight(-1); }));
  EXPECT_TRUE(throws<ValueError>("axis 1", [&] { model(ones({2, 2}, {.split = 1})); }));
  net.append<nn::Linear>(2, rank() == 1 ? 3 : 2);
  EXPECT_TRUE(throws<ValueError>("wrap it again", [&] { model(Tensor::ones({2})); }));
  if (ranks() == 1) return;
  EXPECT_TRUE(throws<ValueError>("\"1.weight\" of shape (3, 2)",
                                 [&] { nn::DataParallel(net, model.comm(), none); }));
}

}  // namespace
}  // namespace hearth::test
