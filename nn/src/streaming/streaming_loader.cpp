#include <hearth/nn/streaming.hpp>
#include <utility>

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "data/loader_pass.hpp"
#include "data/place.hpp"
#include "data/settings.hpp"
#include "streaming/stream.hpp"

namespace hearth::detail {

/// A loader's place: the pass that is under way, and the next.
class StreamingPasses {
 public:
  StreamingPasses(const std::string& path, const std::vector<std::string>& datasets,
                  const nn::StreamingLoaderOptions& options)
      : stream_(path, datasets, options) {}

  Index samples() const { return stream_.blocking().samples; }
  Index steps() const { return stream_.schedule().steps(); }
  const Place& next() const { return next_; }

  /// Naming the epoch that was resumed keeps the place in it.
  void set_epoch(Index epoch) { go_to({epoch, epoch == next_.epoch ? next_.step : 0}); }

  StateDict state_dict() const {
    StateDict state = to_state_dict(current_.value_or(next_), stream_.schedule(), samples());
    state.set("block_size", Scalar(stream_.blocking().block_size));
    state.set("window_blocks", Scalar(stream_.blocking().window_blocks));
    return state;
  }

  void load_state_dict(const StateDict& state) {
    check_same_blocking(state);
    go_to(resume_from(state, stream_.schedule(), samples()));
  }

  /// Returns the number of the new pass. Collective.
  Index start() {
    check_same_place();
    const Place first = next_;
    go_to({first.epoch + 1, 0});
    if (first.step < steps()) {
      current_ = first;
      stream_.seek(first.epoch, first.step);
      batch_ = stream_.next();
      step_ = first.step;
    }
    return pass_;
  }

  const nn::Batch& batch(Index pass, Index step) {
    check_is_at(pass, step);
    current_->step = step + 1;
    return batch_;
  }

  /// Collective.
  void advance(Index pass, Index step) {
    check_is_at(pass, step);
    if (step + 1 == steps()) return go_to(next_);
    current_->step = step + 1;
    step_.reset();  // The pass cannot go on after a failure.
    batch_.clear();
    batch_ = stream_.next();
    step_ = step + 1;
  }

 private:
  /// Ends the pass that is under way.
  void go_to(const Place& next) {
    next_ = next;
    current_.reset();
    step_.reset();
    batch_.clear();
    ++pass_;
  }

  void check_is_at(Index pass, Index step) const {
    if (pass == pass_ && step == step_) return;
    fail<IndexError>("StreamingLoader: this pass has ended or moved on; call begin for the next");
  }

  void check_same_place() const {
    check_same_epoch("StreamingLoader", next_.epoch, stream_.comm());
    const std::string place = fmt::format("step {} with seed {}", next_.step,
                                          stream_.schedule().shuffle_seed().value_or(0));
    check_same_text(stream_.comm(), place, [](const auto& own, const auto& first) {
      fail<ValueError>(
          "StreamingLoader: a pass starts at {}, but on rank 0 at {}; load the same "
          "state on all ranks",
          own, first);
    });
  }

  /// The order depends on it, so another one would repeat some samples and skip others.
  void check_same_blocking(const StateDict& state) const {
    if (!stream_.schedule().shuffle_seed() || state.scalar("step").to<Index>() == 0) return;
    if (!state.contains("block_size")) {
      fail<ValueError>("load_state_dict: the state is not that of a StreamingLoader");
    }
    const auto block = state.scalar("block_size").to<Index>();
    const auto blocks = state.scalar("window_blocks").to<Index>();
    const Blocking& own = stream_.blocking();
    if (block == own.block_size && blocks == own.window_blocks) return;
    fail<ValueError>(
        "load_state_dict: the saved epoch has windows of {} blocks of {} samples, not {} of {}; "
        "set block_size and window_size as they were",
        blocks, block, own.window_blocks, own.block_size);
  }

  BatchStream stream_;
  Place next_;
  std::optional<Place> current_;  // After the last batch that was handed out or passed over.
  Index pass_ = 0;
  std::optional<Index> step_;  // That of `batch_`.
  nn::Batch batch_;
};

namespace {

class StreamedPass final : public LoaderPass {
 public:
  /// Collective.
  explicit StreamedPass(std::shared_ptr<StreamingPasses> passes)
      : passes_(std::move(passes)), number_(passes_->start()) {}

  const nn::Batch& batch(Index step, std::optional<nn::Batch>& /*kept*/) override {
    return passes_->batch(number_, step);
  }

  void leave(Index step) override { passes_->advance(number_, step); }

 private:
  std::shared_ptr<StreamingPasses> passes_;
  Index number_;
};

}  // namespace

}  // namespace hearth::detail

namespace hearth::nn {

StreamingLoader::StreamingLoader(const std::string& path, const std::vector<std::string>& datasets,
                                 const StreamingLoaderOptions& options)
    : passes_(std::make_shared<detail::StreamingPasses>(path, datasets, options)) {}

Index StreamingLoader::sample_count() const { return passes_->samples(); }

Index StreamingLoader::size() const { return passes_->steps(); }

Index StreamingLoader::epoch() const { return passes_->next().epoch; }

void StreamingLoader::set_epoch(Index epoch) {
  if (epoch < 0) detail::fail<ValueError>("set_epoch: epochs count from 0, got {}", epoch);
  passes_->set_epoch(epoch);
}

StateDict StreamingLoader::state_dict() const { return passes_->state_dict(); }

void StreamingLoader::load_state_dict(const StateDict& state) { passes_->load_state_dict(state); }

StreamingLoader::Iterator StreamingLoader::begin() {
  const Index step = passes_->next().step;  // Before the start moves it on.
  return {std::make_shared<detail::StreamedPass>(passes_), step};
}

StreamingLoader::Iterator StreamingLoader::end() const { return {nullptr, size()}; }

}  // namespace hearth::nn
