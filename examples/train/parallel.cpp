#include "parallel.hpp"

namespace example {

namespace ht = hearth;

Parallel::Parallel(const Options& options, ht::nn::Module& net, const ht::Communicator& comm)
    : batch_size_(options.batch_size),
      local_(net.parameters(), recipe(options), {.offload_fraction = options.offload_fraction}),
      schedule_(local_, {.T_max = options.epochs}),
      scaler_({.enabled = options.precision == "fp16"}),
      synchronous_(local_) {
  ht::DType wire = ht::float32;
  if (options.downcast != "fp32") wire = options.downcast == "fp16" ? ht::float16 : ht::bfloat16;
  if (options.sync != "daso") {
    model_ = std::make_unique<ht::nn::DataParallel>(
        net, comm, synchronous_,
        ht::nn::DataParallelOptions{.blocking_parameter_updates = options.sync == "blocking",
                                    .communication_dtype = wire});
    return;
  }
  daso_.emplace(local_, ht::optim::DASOOptions{.total_epochs = options.epochs,
                                               .comm = comm,
                                               .warmup_epochs = options.warmup_epochs,
                                               .cooldown_epochs = options.cooldown_epochs,
                                               .max_global_skips = options.max_global_skips,
                                               .downcast_type = wire});
  daso_->add_scaler(scaler_);
  model_ = std::make_unique<ht::nn::DataParallelMultiGPU>(net, *daso_);
}

ht::optim::DASOSkips Parallel::skips() const {
  return daso_ ? daso_->schedule().skips() : ht::optim::DASOSkips();
}

void Parallel::start_run(ht::Index steps_per_epoch) {
  if (daso_) daso_->set_last_batch(steps_per_epoch - 1);
}

bool Parallel::step(const ht::Tensor& loss, bool /*ends_epoch*/) {
  daso_ ? daso_->zero_grad() : synchronous_.zero_grad();
  scaler_.scale(loss).backward();
  if (daso_) {
    daso_->step();
  } else {
    scaler_.step(synchronous_);
    scaler_.update();
  }
  return true;
}

void Parallel::finish_epoch(double loss) {
  if (daso_) daso_->epoch_loss_logic(loss, true);
  schedule_.step();
}

void Parallel::add_to(ht::io::Checkpoint& checkpoint) {
  checkpoint.add("model", model_->module()).add("parallel", *this).add("schedule", schedule_);
}

bool Parallel::replan(ht::Index epochs) {
  move_to_cosine(local_, schedule_.last_epoch(), epochs);
  return true;
}

bool Parallel::agrees_to_stop(ht::StopSignal& signal) {
  if (!daso_) return signal.agreed();
  // A vote at every step would tie the nodes together, so the request rides on an exchange.
  if (signal.requested()) daso_->request_stop();
  return daso_->should_stop();
}

ht::StateDict Parallel::state_dict() {
  ht::StateDict state;
  if (daso_) {
    state.merge("daso.", daso_->state_dict());
  } else {
    state.merge("optimizer.", synchronous_.local_optimizer().state_dict());
    state.merge("scaler.", scaler_.state_dict());
  }
  return state;
}

void Parallel::load_state_dict(const ht::StateDict& state) {
  if (daso_) {
    daso_->load_state_dict(state.section("daso."));
  } else {
    synchronous_.local_optimizer().load_state_dict(state.section("optimizer."));
    scaler_.load_state_dict(state.section("scaler."));
  }
}

}  // namespace example
