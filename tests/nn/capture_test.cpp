// A captured step must give the very bits of the same step, run as it stands.

#include <hearth/hearth.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

namespace F = nn::functional;

HEARTH_DEVICE_SUITE(Capture);
HEARTH_DEVICE_SUITE(LocalCapture);

struct Learner {
  Learner()
      : net(make_net()), adam(net->parameters(), {.lr = 0.01}), schedule(adam, {.T_max = 30}) {}

  static std::unique_ptr<nn::Sequential> make_net() {
    random::seed(7);
    auto net = std::make_unique<nn::Sequential>();
    net->append<nn::Linear>(6, 16);
    net->append<nn::BatchNorm1d>(16, nn::BatchNormOptions{.relu = true});
    net->append<nn::Dropout>(0.25);
    net->append<nn::Linear>(16, 3);
    return net;
  }

  /// Weights and buffers, and the next random number.
  Tensor outcome() const {
    std::vector<Tensor> all{random::normal_(Tensor::empty({1}, {.dtype = float64}))};
    for (const NamedTensor& x : net->named_tensors()) {
      all.push_back(x.tensor.detach().flatten().astype(float64));
    }
    return concat(all);
  }

  std::unique_ptr<nn::Sequential> net;
  optim::Adam adam;
  optim::CosineAnnealingLR schedule;
};

Tensor random_rows(Index count, int seed) { return random_tensor({count, 6}, seed); }
Tensor labels_of(const Tensor& x) { return argmax(x.narrow(1, 0, 3), 1); }

/// `train(wrap)` makes a step, passes it through `wrap`, trains, and returns what is to be
/// compared.
template <class Train>
void expect_same_when_captured(Train train, Index least_replays) {
  const Tensor expected = train([](auto step) { return step; });
  Index replays = 0;
  const Tensor actual = train([&](auto step) {
    return [&replays, captured = capture(step)](const auto&... inputs) mutable {
      Tensor result = captured(inputs...);
      replays = captured.replays();
      return result;
    };
  });
  EXPECT_TRUE(near(actual, expected));
  if (get_device().is_gpu()) {
    EXPECT_GE(replays, least_replays);
  } else {
    EXPECT_EQ(replays, 0);
  }
}

TEST_P(LocalCapture, FollowsDataRatesMasksAndNoise) {
  const auto train = [](auto wrap) {
    Learner run;
    auto step = wrap([&](const Tensor& x, const Tensor& y) {
      run.adam.zero_grad();
      const Tensor noise = random::normal_(Tensor::empty(x.shape()), 0, 0.1);
      const Tensor loss = F::cross_entropy((*run.net)(x + noise), y);
      loss.backward();
      const Tensor norm = nn::utils::clip_grad_norm_(run.net->parameters(), 0.5);
      run.adam.step();
      run.schedule.step();
      return loss + norm;
    });
    std::vector<Tensor> results;
    for (int i = 0; i < 24; ++i) {
      // A short batch, an evaluation and a new seed come in between.
      const Tensor x = random_rows(i % 10 == 9 ? 5 : 12, i);
      if (i == 14 || i == 17) run.net->train(i == 17);
      if (i == 21) random::seed(8);
      results.push_back(step(x, labels_of(x)).detach());
    }
    return concat({stack(results).astype(float64), run.outcome()});
  };
  expect_same_when_captured(train, 12);
}

TEST_P(LocalCapture, GradientsAddUpUntilTheyAreCleared) {
  for (const bool set_to_none : {false, true}) {
    const auto train = [&](auto wrap) {
      Learner run;
      auto pass = wrap([&](const Tensor& x) {
        Tensor loss = mean(square((*run.net)(x)));
        loss.backward();
        return loss;
      });
      for (int i = 1; i <= 20; ++i) {
        pass(random_rows(8, i));
        if (i % 5 != 0) continue;
        run.adam.step();
        run.adam.zero_grad(set_to_none);
      }
      return run.outcome();
    };
    expect_same_when_captured(train, set_to_none ? 2 : 17);
  }
}

TEST_P(Capture, DataParallelWithUnevenBatchesAndNoSync) {
  const Communicator comm;
  for (const bool blocking : {false, true}) {
    const auto train = [&](auto wrap) {
      Learner run;
      optim::DataParallelOptimizer optimizer(run.adam);
      nn::DataParallel model(*run.net, comm, optimizer,
                             {.blocking_parameter_updates = blocking, .bucket_bytes = 256});
      auto step = wrap([&](const Tensor& x, const Tensor& y) {
        optimizer.zero_grad();
        if (blocking) {
          const auto quiet = model.no_sync();
          mean(square(model(x))).backward();
        }
        Tensor loss = F::cross_entropy(model(x), y);
        loss.backward();
        optimizer.step();
        return loss;
      });
      for (int i = 0; i < 8; ++i) {
        // The third rank has nothing, and once the first has a batch that it has not recorded.
        const Index count = comm.rank() == 2 ? 0 : 4 + comm.rank();
        const Tensor x = random_rows(comm.rank() == 0 && i == 5 ? 9 : count, 10 * i + comm.rank());
        step(x, labels_of(x));
      }
      return run.outcome();
    };
    expect_same_when_captured(train, 5);
  }
}

TEST_P(Capture, DasoThroughAllItsPhases) {
  const Communicator comm;
  const auto train = [&](auto wrap) {
    Learner run;
    optim::DASO daso(run.adam,
                     {.total_epochs = 3, .comm = comm, .warmup_epochs = 1, .cooldown_epochs = 1});
    nn::DataParallelMultiGPU model(*run.net, daso);
    daso.set_last_batch(5);
    auto step = wrap([&](const Tensor& x) {
      daso.zero_grad();
      Tensor loss = mean(square(model(x)));
      loss.backward();
      daso.step();
      return loss;
    });
    for (int i = 1; i <= 18; ++i) {
      step(random_rows(4 + comm.rank(), 10 * i + comm.rank()));
      if (i % 6 == 0) daso.epoch_loss_logic(1.0, true);
    }
    return run.outcome();
  };
  expect_same_when_captured(train, 12);
}

TEST_P(LocalCapture, OutsideCaptureRunsAtEveryCall) {
  const Tensor total = Tensor::zeros({});
  Values seen;
  auto step = capture([&](const Tensor& x) {
    total += sum(x);
    outside_capture([&] { seen.push_back(total.item<double>()); });
    return std::vector{x * 2, total};
  });
  std::vector<Tensor> kept;
  for (int i = 1; i <= 4; ++i) kept.push_back(step(Tensor::full({2}, i, {.dtype = float32}))[0]);
  EXPECT_EQ(seen, (Values{2, 6, 12, 20}));
  EXPECT_TRUE(near(concat(kept), {2, 2, 4, 4, 6, 6, 8, 8}));
  EXPECT_EQ(step.replays(), device().is_gpu() ? 2 : 0);
}

TEST_P(LocalCapture, EveryResultCanBeKept) {
  Tensor state = Tensor::zeros({1});
  auto step = capture([&] {
    state += 1;
    return state;
  });
  const std::vector kept{step(), step(), step(), step()};
  EXPECT_TRUE(near(concat(kept), {1, 2, 3, 4}));
}

TEST_P(LocalCapture, SortsManyLines) {
  auto sorted = capture([](const Tensor& x) { return sort(x) + argsort(x); });
  for (int call = 0; call < 4; ++call) {
    const Tensor x = round(sin(Tensor::arange(48000) * (call + 1.5)) * 5).reshape({3000, 16});
    EXPECT_TRUE(all(sorted(x) == sort(x) + argsort(x)));
  }
}

TEST_P(LocalCapture, ARefusedRecordingLeavesNoUnwrittenGradient) {
  if (!device().is_gpu()) GTEST_SKIP() << "the CPU records nothing";
  const Tensor w = Tensor::ones({4}).requires_grad_();
  auto step = capture([&] {
    const Tensor loss = sum(w * 3);
    loss.backward();
    loss.item();
    w.set_grad({});
  });
  step();
  EXPECT_TRUE(throws<ValueError>("waits for the GPU", [&] { step(); }));
  EXPECT_FALSE(w.grad().defined());
}

TEST_P(LocalCapture, NoticesATensorThatWasReplacedBetweenCalls) {
  Tensor offset = Tensor::zeros({2});
  auto step = capture([&](const Tensor& x) { return x + offset; });
  for (int i = 0; i < 3; ++i) step(Tensor::ones({2}));
  offset = Tensor::full({2}, 5.0F);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(near(step(Tensor::ones({2})), {6, 6}));
}

TEST_P(LocalCapture, RefusesAnInputThatRequiresAGradient) {
  EXPECT_TRUE(throws<ValueError>("input 0 requires a gradient", [] {
    capture([](const Tensor& x) { return x; })(Tensor::ones({2}).requires_grad_());
  }));
}

TEST_P(LocalCapture, RefusesWhatAReplayWouldGetWrong) {
  if (!device().is_gpu()) GTEST_SKIP() << "the CPU records nothing";
  const auto refuses = [](const std::string& text, const std::function<void(const Tensor&)>& work) {
    auto step = capture(work);
    step(Tensor::ones({4}));
    return throws<ValueError>(text, [&] { step(Tensor::ones({4})); });
  };
  Learner run;
  optim::GradScaler scaler;
  Tensor total = Tensor::zeros({});
  EXPECT_TRUE(refuses("waits for the GPU", [](const Tensor& x) { sum(x).item(); }));
  EXPECT_TRUE(refuses("uses a tensor on cpu",
                      [](const Tensor& x) { x + Tensor::ones({4}, {.device = cpu}).to(gpu); }));
  EXPECT_TRUE(refuses("replaces a tensor", [&](const Tensor& x) { total = total + sum(x); }));
  EXPECT_TRUE(refuses("writes to its input 0", [](const Tensor& x) { x.zero_(); }));
  EXPECT_TRUE(refuses("optimizer's options",
                      [&](const Tensor& x) { x* run.adam.param_groups()[0].at("lr"); }));
  EXPECT_TRUE(refuses("scale its loss", [&](const Tensor& x) { scaler.scale(sum(x)); }));
  EXPECT_TRUE(refuses("draw a DNDarray", [](const Tensor& /*x*/) { random::randn({3}); }));
  EXPECT_EQ(sum(Tensor::ones({4})).item<double>(), 4);
}

TEST_P(Capture, RefusesACollectiveOnAllRanks) {
  const Communicator comm;
  if (!device().is_gpu() || comm.size() == 1) GTEST_SKIP() << "it takes a GPU and several ranks";
  auto step = capture([&](const Tensor& x) { comm.allreduce(x.clone()); });
  step(Tensor::ones({4}));
  EXPECT_TRUE(throws<ValueError>("cannot communicate", [&] { step(Tensor::ones({4})); }));
}

TEST_P(LocalCapture, GivesItsMemoryBack) {
  const Tensor x = Tensor::ones({1 << 16});
  sum(x).item();
  const std::size_t before = memory_stats().allocated;
  {
    auto step = capture([](const Tensor& in) { return sum(exp(in) * in); });
    for (int i = 0; i < 4; ++i) step(x);
  }
  EXPECT_EQ(memory_stats().allocated, before);
}

}  // namespace
}  // namespace hearth::test
