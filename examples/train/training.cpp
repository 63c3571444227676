#include "training.hpp"

#include <fmt/core.h>

#include <cmath>
#include <hearth/hearth.hpp>
#include <numbers>

#include "models.hpp"
#include "saved_text.hpp"

namespace example {
namespace {

ht::optim::OptimizerOptions recipe(const Options& options) {
  const std::string& name = options.optimizer;
  if (name == "adam") return ht::optim::AdamOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adamw") return ht::optim::AdamWOptions{.lr = options.lr.value_or(3e-3)};
  if (name == "adagrad") return ht::optim::AdagradOptions{.lr = options.lr.value_or(0.03)};
  if (name == "lion")
    return ht::optim::LionOptions{.lr = options.lr.value_or(5e-4), .betas = {0.9, 0.99}};
  if (name == "lamb") return ht::optim::LAMBOptions{.lr = options.lr.value_or(0.01)};
  return ht::optim::SGDOptions{.lr = options.lr.value_or(0.05), .momentum = 0.9};
}

/// Shuffling split samples across nodes would cost more than training does on a slow link.
bool keeps_to_nodes(const ht::DNDarray& images) {
  return images.comm().node_count() > 1 && images.split().has_value();
}

void check_finite(double loss) {
  if (!std::isfinite(loss)) throw ht::ValueError("the loss is no longer finite; lower --lr");
}

}  // namespace

Training::Training(const Options& options, const ImageData& data, const ht::Communicator& comm)
    : options_(options),
      data_(data),
      comm_(comm),
      train_loader_({data.train.images, data.train.labels},
                    {.global_batch_size = options.batch_size,
                     .shuffle = true,
                     .shuffle_within_nodes = keeps_to_nodes(data.train.images)}),
      test_loader_({data.test.images, data.test.labels},
                   {.batch_size = 128, .shuffle_within_nodes = keeps_to_nodes(data.train.images)}),
      net_(make_model(options.model, data.train.image_shape(), options.classes)),
      local_(net_->parameters(), recipe(options), {.offload_fraction = options.offload_fraction}),
      schedule_(local_, {.T_max = options.epochs}),
      parallel_(options, *net_, local_, comm, train_loader_.size()),
      tally_(comm),
      report_(options, comm, train_loader_.size()) {
  if (!options.checkpoint.empty()) set_up_checkpoint();
  if (options.resume) resume();
  report_.start_run();
}

void Training::set_up_checkpoint() {
  stop_.emplace(comm_);
  const std::string flags = lasting_flags(options_, local_.param_groups()[0].at("lr"));
  checkpoint_.emplace(options_.checkpoint, ht::io::CheckpointOptions{.comm = comm_});
  checkpoint_->add(
      "flags", [flags] { return text_state(flags); },
      [flags](const ht::StateDict& state) { check_same_flags(flags, saved_text(state)); });
  checkpoint_->add("model", *net_).add("parallel", parallel_).add("schedule", schedule_);
  checkpoint_->add("loader", train_loader_).add("tally", tally_).add("metrics", report_);
  checkpoint_->add("steps", steps_).add("epochs", planned_epochs_);
}

void Training::resume() {
  if (!checkpoint_->resume()) {
    report_.say(
        fmt::format(R"(There is no checkpoint "{}" yet; starting afresh)", options_.checkpoint));
    return;
  }
  const ht::Index length = train_loader_.size();
  if (steps_ > options_.epochs * length) {
    throw ht::ValueError(fmt::format("--epochs: the checkpoint has already reached epoch {}",
                                     (steps_ - 1) / length + 1));
  }
  report_.say(fmt::format(R"(Resuming from "{}" after step {} of {})", options_.checkpoint, steps_,
                          options_.epochs * length));
  if (planned_epochs_ == options_.epochs) return;

  report_.say(fmt::format("The rate now follows the cosine of {} epochs, not of {}",
                          options_.epochs, planned_epochs_));
  planned_epochs_ = options_.epochs;
  const double part =
      static_cast<double>(schedule_.last_epoch()) / static_cast<double>(options_.epochs);
  for (ht::optim::ParamGroup& group : local_.param_groups()) {
    group.at("lr") = group.at("initial_lr") * (1 + std::cos(std::numbers::pi * part)) / 2;
  }
}

void Training::save() {
  check_finite(tally_.loss_sum());  // Or a ruined model would replace a good one.
  checkpoint_->save();
}

bool Training::run() {
  for (ht::Index epoch = train_loader_.epoch() + 1; epoch <= options_.epochs; ++epoch) {
    const auto precision = ht::autocast(options_.precision == "fp16" ? ht::float16 : ht::bfloat16,
                                        options_.precision != "fp32");
    const ht::optim::DASOSkips skips = parallel_.skips();
    report_.start_epoch(epoch, steps_ - (epoch - 1) * train_loader_.size());
    if (!train_epoch()) {
      report_.say(fmt::format("]\nStopped by a signal after step {}; --resume goes on from \"{}\"",
                              steps_, options_.checkpoint));
      return false;
    }
    finish_epoch(epoch, skips);
    if (checkpoint_) save();
  }
  return true;
}

bool Training::train_epoch() {
  nn::DataParallel& model = parallel_.model();
  model.train();
  tally_.start();
  for (const auto& batch : train_loader_) {
    const ht::Tensor loss = nn::functional::cross_entropy(model(batch[0]), batch[1]);
    parallel_.step(loss);
    tally_.add(loss, batch[0].shape(0));
    report_.advance();
    ++steps_;
    const bool stops = stop_ && parallel_.agrees_to_stop(*stop_);
    if (stops || (options_.checkpoint_every && steps_ % *options_.checkpoint_every == 0)) save();
    if (stops) return false;
  }
  return true;
}

void Training::finish_epoch(ht::Index epoch, const ht::optim::DASOSkips& skips) {
  const auto samples = static_cast<double>(data_.train.size());
  const double loss = tally_.loss_sum() / samples;
  parallel_.finish_epoch(loss);
  const double speed = samples / tally_.seconds();
  const ht::Index sent = tally_.internode_bytes();
  tally_.clear();
  schedule_.step();
  report_.finish_epoch({epoch, loss, test_accuracy(), speed, skips, sent});
  check_finite(loss);
}

double Training::test_accuracy() {
  const ht::NoGrad no_grad;
  nn::DataParallel& model = parallel_.model();
  model.eval();
  const ht::Tensor correct = ht::Tensor::zeros({}, {.dtype = ht::int64});
  for (const auto& batch : test_loader_) {
    correct += ht::sum(ht::argmax(model(batch[0]), 1) == batch[1]);
  }
  comm_.allreduce(correct);
  return correct.item<double>() / static_cast<double>(data_.test.size());
}

}  // namespace example
