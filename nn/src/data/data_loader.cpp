#include <hearth/nn/data.hpp>
#include <utility>

#include "base/check.hpp"
#include "data/deal.hpp"
#include "data/loader_pass.hpp"
#include "data/place.hpp"
#include "data/settings.hpp"

namespace hearth::detail {
namespace {

/// A copy of the first sample of `share`, or without one, zeros that pass for sample 0.
std::shared_ptr<const SampleShare> stand_in_for(const SampleShare& share) {
  const bool has_sample = !share.global_indices.empty();
  SampleShare stand_in{share.epoch, {has_sample ? share.global_indices[0] : 0}, {}};
  for (const Tensor& field : share.fields) {
    Shape shape = field.shape();
    shape[0] = 1;
    stand_in.fields.push_back(has_sample ? field.narrow(0, 0, 1).clone()
                                         : Tensor::zeros(shape, {field.dtype(), field.device()}));
  }
  return std::make_shared<const SampleShare>(std::move(stand_in));
}

}  // namespace

class Loader {
 public:
  Loader(std::shared_ptr<nn::Dataset> dataset, const nn::DataLoaderOptions& options)
      : dataset_(std::move(dataset)),
        schedule_(dataset_->partition_,
                  agree_on_settings("DataLoader", dataset_->size(), options, dataset_->comm()),
                  dataset_->comm().rank()),
        comm_(options.ishuffle ? dataset_->comm().duplicate() : dataset_->comm()),
        deals_ahead_(options.ishuffle) {}

  Index steps() const { return schedule_.steps(); }
  Index epoch() const { return epoch_; }
  /// The step that the next pass starts at.
  Index first_step() const { return first_step_; }

  /// Naming the epoch that was resumed keeps the place in it.
  void set_epoch(Index epoch) {
    if (epoch != epoch_) first_step_ = 0;
    epoch_ = epoch;
    pass_ = {};
  }

  /// The pass over `share` has handed out, or passed over, `count` batches.
  void note_progress(const SampleShare* share, Index count) {
    if (share == pass_.share) pass_.steps_done = std::max(pass_.steps_done, count);
  }

  void end_pass(const SampleShare* share) {
    if (share == pass_.share) pass_ = {};
  }

  StateDict state_dict() const {
    const bool in_pass = pass_.share != nullptr;
    return to_state_dict(in_pass ? Place{epoch_ - 1, pass_.steps_done} : Place{epoch_, first_step_},
                         schedule_, dataset_->size());
  }

  void load_state_dict(const StateDict& state) {
    const Place place = resume_from(state, schedule_, dataset_->size());
    epoch_ = place.epoch;
    first_step_ = place.step;
    pass_ = {};
    ahead_.reset();  // It may have been dealt with another seed.
  }

  /// Collective.
  std::shared_ptr<const SampleShare> deal_next_epoch() {
    check_same_epoch("DataLoader", epoch_, comm_);
    if (ahead_ && ahead_->epoch() != epoch_) ahead_.reset();
    Deal deal = ahead_ ? std::move(*ahead_) : start_deal(epoch_);
    ahead_.reset();
    auto share = std::make_shared<const SampleShare>(std::move(deal).finish());
    ++epoch_;
    pass_ = {share.get(), std::exchange(first_step_, 0)};
    if (pass_.steps_done >= steps()) pass_ = {};
    if (deals_ahead_) ahead_ = std::make_unique<Deal>(start_deal(epoch_));
    return share;
  }

  nn::Batch batch(const std::shared_ptr<const SampleShare>& share, Index step) const {
    const Index count = schedule_.batch_size(step);
    if (count > 0) return fetch(share, schedule_.batch_start(step), count);
    // Only the dataset knows the shapes and dtypes of its batches, so have it make one.
    nn::Batch batch = fetch(stand_in_for(*share), 0, 1);
    for (Tensor& field : batch) field = field.narrow(0, 0, 0);
    return batch;
  }

 private:
  Deal start_deal(Index epoch) const {
    return {dataset_->arrays_, schedule_.route(epoch), epoch, comm_};
  }

  /// The dataset sees `share` for this call alone, so several loaders can draw from it in turn.
  nn::Batch fetch(std::shared_ptr<const SampleShare> share, Index start, Index count) const {
    struct Lend {
      std::shared_ptr<const SampleShare>& slot;
      std::shared_ptr<const SampleShare> own;
      ~Lend() { slot = std::move(own); }
    };
    const Lend lend{dataset_->share_, std::exchange(dataset_->share_, std::move(share))};
    return dataset_->get_batch(start, count);
  }

  std::shared_ptr<nn::Dataset> dataset_;
  Schedule schedule_;
  Communicator comm_;
  bool deals_ahead_;
  Index epoch_ = 0;
  Index first_step_ = 0;
  /// The latest pass, until it ends. The pointer only tells its iterators from earlier ones.
  struct {
    const SampleShare* share = nullptr;
    Index steps_done = 0;
  } pass_;
  std::unique_ptr<Deal> ahead_;
};

namespace {

class DealtPass final : public LoaderPass {
 public:
  /// Collective.
  explicit DealtPass(std::shared_ptr<Loader> loader)
      : loader_(std::move(loader)), share_(loader_->deal_next_epoch()) {}

  const nn::Batch& batch(Index step, std::optional<nn::Batch>& kept) override {
    if (step >= loader_->steps()) {
      fail<IndexError>("DataLoader: the epoch has ended; call begin for the next");
    }
    if (!kept) kept = loader_->batch(share_, step);
    loader_->note_progress(share_.get(), step + 1);
    return *kept;
  }

  void leave(Index step) override {
    loader_->note_progress(share_.get(), step + 1);
    if (step + 1 >= loader_->steps()) loader_->end_pass(share_.get());
  }

 private:
  std::shared_ptr<Loader> loader_;
  std::shared_ptr<const SampleShare> share_;
};

}  // namespace

LoaderPass& BatchIterator::pass() const {
  if (!pass_) fail<IndexError>("loader: the epoch has ended; call begin for the next");
  return *pass_;
}

const nn::Batch& BatchIterator::operator*() const { return pass().batch(step_, kept_); }

BatchIterator& BatchIterator::operator++() {
  kept_.reset();
  pass().leave(step_);
  ++step_;
  return *this;
}

}  // namespace hearth::detail

namespace hearth::nn {

DataLoader::DataLoader(const std::vector<DNDarray>& arrays, const DataLoaderOptions& options)
    : DataLoader(std::make_shared<Dataset>(arrays), options) {}

DataLoader::DataLoader(Dataset& dataset, const DataLoaderOptions& options)
    : DataLoader(std::shared_ptr<Dataset>(&dataset, [](Dataset*) {}), options) {}

DataLoader::DataLoader(std::shared_ptr<Dataset> dataset, const DataLoaderOptions& options) {
  if (!dataset) detail::fail<ValueError>("DataLoader: the dataset is null");
  loader_ = std::make_shared<detail::Loader>(std::move(dataset), options);
}

Index DataLoader::size() const { return loader_->steps(); }

Index DataLoader::epoch() const { return loader_->epoch(); }

void DataLoader::set_epoch(Index epoch) {
  if (epoch < 0) detail::fail<ValueError>("set_epoch: epochs count from 0, got {}", epoch);
  loader_->set_epoch(epoch);
}

StateDict DataLoader::state_dict() const { return loader_->state_dict(); }

void DataLoader::load_state_dict(const StateDict& state) { loader_->load_state_dict(state); }

DataLoader::Iterator DataLoader::begin() {
  const Index step = loader_->first_step();  // Before the deal resets it.
  return {std::make_shared<detail::DealtPass>(loader_), step};
}

DataLoader::Iterator DataLoader::end() const { return {nullptr, size()}; }

}  // namespace hearth::nn
