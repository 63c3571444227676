// The snippets on training over several ranks, and on saving a run.

#include "manual.hpp"

namespace manual {
namespace {

struct Images {
  ht::DNDarray x =
      ht::io::load("fashion.h5", "train/images", {.split = 0}).reshape({-1, 784}) / 255;
  ht::DNDarray y = ht::io::load("fashion.h5", "train/labels", {.split = 0, .dtype = ht::int64});

  ht::nn::DataLoader loader() const {
    return ht::nn::DataLoader({x, y}, {.global_batch_size = 30, .shuffle = true});
  }
  /// Whether `net` does far better than chance.
  bool learnt_by(ht::nn::Module& net) const {
    return ht::mean(ht::argmax(net(x), 1) == y).item<double>() > 0.5;
  }
};

/// What several snippets take as given.
struct Run {
  Images images;
  ht::nn::DataLoader loader = images.loader();
  ht::nn::Linear net{784, 10};
  ht::optim::Adam adam{net.parameters(), {.lr = 0.01}};
  ht::optim::DataParallelOptimizer optimizer{adam};
  ht::nn::DataParallel model{net, images.x.comm(), optimizer};
};

void data_parallel() {
  const Images images;
  const auto& [x, y] = images;
  ht::nn::Linear net(784, 10);
  // [data-parallel]
  ht::optim::SGD sgd(net.parameters(), {.lr = 0.05, .momentum = 0.9});
  ht::optim::DataParallelOptimizer optimizer(sgd);
  ht::nn::DataParallel model(net, x.comm(), optimizer);
  ht::nn::DataLoader loader({x, y}, {.global_batch_size = 32, .shuffle = true});

  for (const auto& batch : loader) {
    optimizer.zero_grad();
    F::cross_entropy(model(batch[0]), batch[1]).backward();
    optimizer.step();
  }
  // [/data-parallel]
  expect(images.learnt_by(net));
}

void class_weights() {
  auto [images, loader, net, adam, optimizer, model] = Run();
  const ht::Tensor weights = ht::Tensor::arange(10, {.dtype = ht::float32}) + 1;
  const ht::Tensor& x = images.x.larray();
  const ht::Tensor& labels = images.y.larray();
  // [class-weights]
  const ht::Tensor loss = F::cross_entropy(model(x), labels, {.weight = weights});
  model.set_batch_weight(sum(take(weights, labels)).item<double>());
  loss.backward();
  // [/class-weights]
  ht::nn::Linear serial(784, 10);
  serial.load_state_dict(net.state_dict());
  F::cross_entropy(serial(gather(images.x)), gather(images.y), {.weight = weights}).backward();
  expect(allclose(net.bias.grad(), serial.bias.grad(), {.atol = 1e-6}));
}

void mixed_precision() {
  auto [images, loader, net, adam, optimizer, model] = Run();
  // [mixed-precision]
  ht::optim::GradScaler scaler;
  for (const auto& batch : loader) {
    const auto scope = ht::autocast(ht::float16);
    optimizer.zero_grad();
    scaler.scale(F::cross_entropy(model(batch[0]), batch[1])).backward();
    scaler.unscale_(optimizer);  // Only to clip.
    ht::nn::utils::clip_grad_norm_(net.parameters(), 1);
    scaler.step(optimizer);
    scaler.update();
  }
  // [/mixed-precision]
  expect(images.learnt_by(net));
}

void captured_step() {
  Run run;
  auto& optimizer = run.optimizer;
  auto& model = run.model;
  auto& loader = run.loader;
  const ht::Tensor total = ht::Tensor::zeros({});
  // [capture]
  auto step = ht::capture([&](const ht::Tensor& x, const ht::Tensor& y) {
    optimizer.zero_grad();
    ht::Tensor loss = F::cross_entropy(model(x), y);
    loss.backward();
    optimizer.step();
    return loss;
  });
  for (const auto& batch : loader) total += step(batch[0], batch[1]);
  // [/capture]
  expect(run.images.learnt_by(run.net));

  std::vector<double> log;
  const auto logged = [&](const ht::Tensor& loss) {
    // [outside-capture]
    ht::outside_capture([&, loss] { log.push_back(loss.item<double>()); });  // Tensors by value.
    // [/outside-capture]
  };
  ht::capture(logged)(total);
  expect(log == std::vector{total.item<double>()});
}

void train_with_checkpoints(Run& run, int epochs) {
  auto& [images, loader, net, adam, optimizer, model] = run;
  ht::optim::StepLR schedule(adam, {.step_size = 1});
  const auto train_on = [&run](const ht::nn::Batch& batch) {
    run.optimizer.zero_grad();
    F::cross_entropy(run.model(batch[0]), batch[1]).backward();
    run.optimizer.step();
  };
  // [checkpoint]
  ht::io::Checkpoint checkpoint("run.h5");
  checkpoint.add("model", net).add("optimizer", adam);
  checkpoint.add("schedule", schedule).add("loader", loader);
  checkpoint.resume();  // False if there is no file yet.

  ht::StopSignal stop;
  while (loader.epoch() < epochs) {
    for (const auto& batch : loader) {
      train_on(batch);
      if (stop.agreed()) return checkpoint.save();
    }
    schedule.step();
    checkpoint.save();
  }
  // [/checkpoint]
}

void checkpoints() {
  Run first;
  train_with_checkpoints(first, 1);
  Run second;
  train_with_checkpoints(second, 1);
  expect(array_equal(second.net.weight, first.net.weight));

  ht::nn::Linear net(784, 10);
  // [weights]
  net.load_state_dict(ht::io::load_checkpoint("run.h5").section("model/"));
  // [/weights]
  expect(array_equal(net.weight, first.net.weight));
}

void stop_on_request(ht::optim::DASO& daso, const ht::io::Checkpoint& checkpoint) {
  const ht::StopSignal stop;
  // [daso-stop]
  if (stop.requested()) daso.request_stop();
  if (daso.should_stop()) return checkpoint.save();
  // [/daso-stop]
}

void with_daso() {
  const Images images;
  auto loader = images.loader();
  ht::nn::Linear net(784, 10);
  // [daso]
  ht::optim::SGD sgd(net.parameters(), {.lr = 0.05, .momentum = 0.9});
  ht::optim::DASO daso(sgd, {.total_epochs = 10, .warmup_epochs = 1, .cooldown_epochs = 1});
  ht::nn::DataParallelMultiGPU model(net, daso);  // On CPUs too.
  daso.set_last_batch(loader.size() - 1);

  for (int epoch = 0; epoch < 10; ++epoch) {
    ht::Tensor total = ht::Tensor::zeros({});
    for (const auto& batch : loader) {
      daso.zero_grad();
      const ht::Tensor loss = F::cross_entropy(model(batch[0]), batch[1]);
      loss.backward();
      daso.step();
      total += loss.detach();
    }
    daso.epoch_loss_logic(total / loader.size());
  }
  // [/daso]

  // [daso-state]
  ht::io::save_hdf5(daso.state_dict(), "daso.h5");
  daso.load_state_dict(ht::io::load_hdf5_state("daso.h5"));
  // [/daso-state]
  stop_on_request(daso, ht::io::Checkpoint("stopped.h5"));
  expect(images.learnt_by(net));
}

void with_engine() {
  const std::string text = R"({
    "train_micro_batch_size_per_gpu": 10,
    "optimizer": {"type": "Adam", "params": {"lr": "auto"}},
    "bf16": {"enabled": true},
    "zero_optimization": {"stage": 2}
  })";
  std::string complete = text;
  write_text("zero.json", complete.replace(complete.find("\"auto\""), 6, "0.01"));
  // [configuration]
  auto config = ht::nn::EngineConfig::from_file("zero.json");
  auto filled = ht::nn::EngineConfig::from_json(text, {{"optimizer.params.lr", 2e-5}});
  // [/configuration]
  expect(config.bf16.enabled && filled.notes.empty());

  const Images images;
  auto loader = images.loader();
  ht::nn::Linear net(784, 10);
  // [engine]
  ht::nn::Engine engine = ht::nn::initialize(net, ht::nn::EngineConfig::from_file("zero.json"));
  for (const auto& batch : loader) {
    engine.backward(F::cross_entropy(engine(batch[0].astype(engine.dtype())), batch[1]));
    engine.step();
  }
  // [/engine]

  ht::nn::Linear plain(784, 10);
  // [engine-state]
  ht::io::Checkpoint checkpoint("engine.h5");
  checkpoint.add("engine", engine).add("loader", loader).save();
  ht::io::save(engine.weights({.split = true}), "model.safetensors");  // No rank holds the model.

  // A model without an engine takes the weights from the checkpoint.
  plain.load_state_dict(
      ht::nn::weights_in(ht::io::load_checkpoint("engine.h5").section("engine/")));
  // [/engine-state]
  expect(images.learnt_by(plain));
}

struct Net : ht::nn::Module {
  ht::nn::Embedding& embedding = add<ht::nn::Embedding>("embedding", 6, 4);
  ht::nn::Linear& head = add<ht::nn::Linear>("head", 4, 4);

  ht::Tensor forward(const ht::Tensor& ids) override {
    return matmul(head(embedding(ids)), embedding.weight.transpose(0, 1));
  }
};

void at_stage_3() {
  const auto config = ht::nn::EngineConfig::from_json(R"({
    "train_micro_batch_size_per_gpu": 2,
    "optimizer": {"type": "SGD"},
    "zero_optimization": {"stage": 3, "param_persistence_threshold": 0}
  })");
  // [stage-3]
  std::optional<ht::nn::ShardedInit> sharded(std::in_place);  // Cuts each parameter as it is made.
  Net net;
  sharded.reset();
  {
    ht::nn::GatheredParameters whole(net.head.parameters());  // All ranks make the same edit.
    net.head.bias.detach().zero_();
  }
  ht::nn::Engine engine = ht::nn::initialize(net, config);
  engine.register_external_parameter(net, net.embedding.weight);  // Net::forward reads it itself.
  // [/stage-3]
  expect(all(engine.full_param(net.head.bias) == 0).item<bool>());
  engine.backward(mean(engine(ht::Tensor::arange(2))));
  expect(engine.step());
}

}  // namespace

void run_training() {
  data_parallel();
  class_weights();
  mixed_precision();
  captured_step();
  checkpoints();
  with_daso();
  with_engine();
  at_stage_3();
}

}  // namespace manual
