#include "training.hpp"

#include <fmt/core.h>

#include <cmath>
#include <hearth/hearth.hpp>

#include "configured.hpp"
#include "models.hpp"
#include "parallel.hpp"
#include "saved_text.hpp"

namespace example {
namespace {

std::unique_ptr<nn::Module> make_net(const Options& options, const ht::Shape& image) {
  auto net = make_model(options.model, image, options.classes);
  if (!options.load.empty()) net->load_state_dict(ht::io::load_state(options.load));
  return net;
}

/// These two models shrink a small image to one pixel, so a batch norm needs two images.
void refuse_lone_samples(const Options& options, const LabelledImages& data, ht::Index batch_size) {
  const ht::Shape image = data.image_shape();
  if ((options.model != "resnet18" && options.model != "resnet50") ||
      std::max(image[1], image[2]) > 32)
    return;
  for (const ht::Index batch : {std::min(batch_size, data.size()), data.size() % batch_size}) {
    if (batch == 0 || batch >= 2 * ht::Index{data.images.comm().size()}) continue;
    throw ht::ValueError(fmt::format(
        "a batch of {} would leave a rank with one sample, which {} cannot normalise; choose "
        "another batch size",
        batch, options.model));
  }
}

std::unique_ptr<Trainer> make_trainer(const Options& options, nn::Module& net,
                                      const ht::Communicator& comm, ht::Index samples) {
  if (options.config.empty()) return std::make_unique<Parallel>(options, net, comm);
  return std::make_unique<Configured>(options, net, comm, samples);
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
      net_(make_net(options, data.train.image_shape())),
      trainer_(make_trainer(options, *net_, comm, data.train.size())),
      train_loader_({data.train.images, data.train.labels},
                    {.global_batch_size = trainer_->batch_size(),
                     .shuffle = true,
                     .shuffle_within_nodes = keeps_to_nodes(data.train.images)}),
      test_loader_({data.test.images, data.test.labels},
                   {.batch_size = 128, .shuffle_within_nodes = keeps_to_nodes(data.train.images)}),
      tally_(comm),
      report_(options, comm, train_loader_.size()) {
  refuse_lone_samples(options, data.train, trainer_->batch_size());
  step_ = [this](const ht::Tensor& images, const ht::Tensor& labels) {
    return step(images, labels);
  };
  if (options.capture) {
    step_ = [captured = std::make_shared<ht::Captured<Step>>(step_)](const ht::Tensor& images,
                                                                     const ht::Tensor& labels) {
      return (*captured)(images, labels);
    };
  }
  trainer_->start_run(train_loader_.size());
  if (!options.checkpoint.empty()) set_up_checkpoint();
  if (options.resume) resume();
  report_.start_run();
}

void Training::set_up_checkpoint() {
  stop_.emplace(comm_);
  const std::string flags = lasting_flags(options_, trainer_->initial_rate());
  checkpoint_.emplace(options_.checkpoint, ht::io::CheckpointOptions{.comm = comm_});
  checkpoint_->add(
      "flags", [flags] { return text_state(flags); },
      [flags](const ht::StateDict& state) { check_same_flags(flags, saved_text(state)); });
  trainer_->add_to(*checkpoint_);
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
  const ht::Index planned = std::exchange(planned_epochs_, options_.epochs);
  if (planned != options_.epochs && trainer_->replan(options_.epochs)) {
    report_.say(fmt::format("The rate now follows the cosine of {} epochs, not of {}",
                            options_.epochs, planned));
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
    const ht::optim::DASOSkips skips = trainer_->skips();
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

ht::Tensor Training::step(const ht::Tensor& images, const ht::Tensor& labels) {
  const ht::Tensor inputs =
      options_.augment
          ? nn::functional::random_horizontal_flip(nn::functional::random_crop(images, 2))
          : images;
  ht::Tensor loss = nn::functional::cross_entropy(trainer_->forward(inputs), labels);
  can_save_ = trainer_->step(loss, steps_ % train_loader_.size() == 0);
  return loss;
}

bool Training::train_epoch() {
  net_->train();
  tally_.start();
  bool save_is_due = false;
  for (const auto& batch : train_loader_) {
    ++steps_;
    const ht::Tensor loss = step_(batch[0], batch[1]);
    tally_.add(loss, batch[0].shape(0));
    report_.advance();
    save_is_due =
        save_is_due || (options_.checkpoint_every && steps_ % *options_.checkpoint_every == 0);
    if (!can_save_) continue;
    const bool stops = stop_ && trainer_->agrees_to_stop(*stop_);
    if (std::exchange(save_is_due, false) || stops) save();
    if (stops) return false;
  }
  return true;
}

void Training::finish_epoch(ht::Index epoch, const ht::optim::DASOSkips& skips) {
  const auto samples = static_cast<double>(data_.train.size());
  const double loss = tally_.loss_sum() / samples;
  trainer_->finish_epoch(loss);
  const double speed = samples / tally_.seconds();
  const ht::Index sent = tally_.internode_bytes();
  tally_.clear();
  report_.finish_epoch({epoch, loss, test_accuracy(), speed, skips, sent});
  check_finite(loss);
}

double Training::test_accuracy() {
  const ht::NoGrad no_grad;
  net_->eval();
  const ht::Tensor correct = ht::Tensor::zeros({}, {.dtype = ht::int64});
  for (const auto& batch : test_loader_) {
    correct += ht::sum(ht::argmax(trainer_->forward(batch[0]), 1) == batch[1]);
  }
  comm_.allreduce(correct);
  return correct.item<double>() / static_cast<double>(data_.test.size());
}

}  // namespace example
