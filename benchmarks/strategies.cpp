#include "strategies.hpp"

#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/engine.hpp>
#include <hearth/optim/daso.hpp>

namespace bench {
namespace {

namespace ht = hearth;

template <class Model, class Optimizer>
ht::Tensor usual_step(Model& model, Optimizer& optimizer, const ht::Tensor& inputs,
                      const Strategy::Loss& loss_of) {
  optimizer.zero_grad();
  ht::Tensor loss = loss_of(model(inputs));
  loss.backward();
  optimizer.step();
  return loss;
}

class Synchronous final : public Strategy {
 public:
  Synchronous(ht::nn::Module& net, ht::optim::Optimizer& local, const ht::Communicator& comm,
              bool blocking)
      : optimizer_(local),
        model_(net, comm, optimizer_, {.blocking_parameter_updates = blocking}) {}

  ht::Tensor step(const ht::Tensor& inputs, const Loss& loss_of) override {
    return usual_step(model_, optimizer_, inputs, loss_of);
  }

 private:
  ht::optim::DataParallelOptimizer optimizer_;
  ht::nn::DataParallel model_;
};

/// One endless epoch, with the skips that follow warm-up.
class Daso final : public Strategy {
 public:
  Daso(ht::nn::Module& net, ht::optim::Optimizer& local, const ht::Communicator& comm)
      : daso_(local, {.total_epochs = 1, .comm = comm, .warmup_epochs = 0, .cooldown_epochs = 0}),
        model_(net, daso_) {
    daso_.set_last_batch(ht::Index{1} << 40);
  }

  ht::Tensor step(const ht::Tensor& inputs, const Loss& loss_of) override {
    return usual_step(model_, daso_, inputs, loss_of);
  }
  ht::Index period() const override { return daso_.global_skip(); }
  void finish() override { daso_.epoch_loss_logic(1.0); }

 private:
  ht::optim::DASO daso_;
  ht::nn::DataParallelMultiGPU model_;
};

class Zero final : public Strategy {
 public:
  Zero(ht::nn::Module& net, ht::optim::Optimizer& local, const ht::Communicator& comm, int stage)
      : engine_(ht::nn::initialize(net,
                                   {.train_micro_batch_size_per_gpu = 1,
                                    .zero_optimization = {.stage = stage},
                                    .gradient_clipping = 0},
                                   {.optimizer = &local, .comm = comm})) {}

  ht::Tensor step(const ht::Tensor& inputs, const Loss& loss_of) override {
    ht::Tensor loss = loss_of(engine_(inputs));
    engine_.backward(loss);
    engine_.step();
    return loss;
  }
  void finish() override { engine_.destroy(); }

 private:
  ht::nn::Engine engine_;
};

}  // namespace

std::unique_ptr<Strategy> make_strategy(const std::string& sync, ht::nn::Module& net,
                                        ht::optim::Optimizer& optimizer,
                                        const ht::Communicator& comm) {
  if (sync == "daso") return std::make_unique<Daso>(net, optimizer, comm);
  if (sync.starts_with("zero")) return std::make_unique<Zero>(net, optimizer, comm, sync[4] - '0');
  return std::make_unique<Synchronous>(net, optimizer, comm, sync == "blocking");
}

}  // namespace bench
