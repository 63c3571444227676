#include "configured.hpp"

namespace example {
namespace {

namespace ht = hearth;

ht::nn::EngineConfig read_config(const Options& options, const ht::Communicator& comm,
                                 ht::Index samples) {
  const auto read = [&](ht::Index steps) {
    const ht::nn::AutoValues values{{"train_batch_size", ht::Index{options.batch_size}},
                                    {"scheduler.params.total_num_steps", steps}};
    return ht::nn::EngineConfig::from_file(options.config, values, comm).resolved(comm.size());
  };
  // The number of steps depends on the batch size that the file gives.
  const ht::Index batch = read(ht::Index{1} << 40).train_batch_size.value_or(1);
  ht::nn::EngineConfig config = read(options.epochs * ((samples + batch - 1) / batch));
  if (!config.optimizer) config.optimizer = recipe(options);
  return config;
}

}  // namespace

Configured::Configured(const Options& options, ht::nn::Module& net, const ht::Communicator& comm,
                       ht::Index samples)
    : engine_(ht::nn::initialize(net, read_config(options, comm, samples), {.comm = comm})),
      initial_rate_(engine_.optimizer().param_groups()[0].at("lr")) {
  if (engine_.lr_scheduler() != nullptr) return;
  cosine_.emplace(engine_.optimizer(),
                  ht::optim::CosineAnnealingLROptions{.T_max = options.epochs});
}

ht::Index Configured::batch_size() const {
  return engine_.config().train_micro_batch_size_per_gpu.value_or(1) * engine_.comm().size();
}

ht::Tensor Configured::forward(const ht::Tensor& images) {
  return engine_(images.astype(engine_.dtype())).astype(ht::float32);
}

bool Configured::step(const ht::Tensor& loss, bool ends_epoch) {
  const bool ends = ends_epoch || engine_.is_gradient_accumulation_boundary();
  engine_.backward(loss);
  engine_.step({.ends_accumulation = ends});
  return ends;
}

void Configured::finish_epoch(double /*loss*/) {
  if (cosine_) cosine_->step();
}

void Configured::add_to(ht::io::Checkpoint& checkpoint) {
  checkpoint.add("engine", engine_);
  if (cosine_) checkpoint.add("schedule", *cosine_);
}

bool Configured::replan(ht::Index epochs) {
  if (cosine_) move_to_cosine(engine_.optimizer(), cosine_->last_epoch(), epochs);
  return cosine_.has_value();
}

}  // namespace example
