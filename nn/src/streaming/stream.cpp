#include "streaming/stream.hpp"

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "data/settings.hpp"

namespace hearth::detail {
namespace {

constexpr const char* op = "StreamingLoader";

/// Collective.
Blocking agree_on_blocking(const RowReader& reader, const nn::StreamingLoaderOptions& options) {
  Blocking blocking;
  options.comm.fail_together([&] { blocking = choose_blocking(reader.fields(), options); });
  const std::string sizes = fmt::format("windows of {} blocks of {} samples",
                                        blocking.window_blocks, blocking.block_size);
  check_same_text(options.comm, sizes, [](const auto& own, const auto& first) {
    fail<ValueError>("{}: got {}, but rank 0 {}", op, own, first);
  });
  constexpr Index fewest_to_mix = 8;
  if (options.shuffle && !options.block_size && options.comm.rank() == 0 &&
      blocking.window_count() > 1 && blocking.window_blocks < fewest_to_mix) {
    warn(fmt::format("{}: {} shuffle poorly; raise window_size, or store smaller chunks", op,
                     sizes));
  }
  return blocking;
}

/// Collective.
Schedule make_schedule(Index samples, const nn::StreamingLoaderOptions& options) {
  const Communicator& comm = options.comm;
  const nn::DataLoaderOptions common{.batch_size = options.batch_size,
                                     .global_batch_size = options.global_batch_size,
                                     .shuffle = options.shuffle,
                                     .seed = options.seed,
                                     .drop_last = options.drop_last};
  return {Partition({samples}, 0, comm.size()), agree_on_settings(op, samples, common, comm),
          comm.rank()};
}

Index length(const nn::Batch& batch) { return batch[0].shape(0); }

nn::Batch rows_of(const nn::Batch& batch, Index start, Index count) {
  nn::Batch part;
  for (const Tensor& field : batch) part.push_back(field.narrow(0, start, count));
  return part;
}

}  // namespace

BatchStream::BatchStream(const std::string& path, const std::vector<std::string>& datasets,
                         const nn::StreamingLoaderOptions& options)
    : options_(options),
      reader_(op, path, datasets, options.comm),
      blocking_(agree_on_blocking(reader_, options)),
      schedule_(make_schedule(blocking_.samples, options)) {
  comm().fail_together([&] { options_.device = sanitize_device(options.device); });
}

Index BatchStream::used_samples() const {
  return std::min(blocking_.samples, schedule_.steps() * schedule_.global_batch_size());
}

void BatchStream::seek(Index epoch, Index step) {
  step_ = step;
  wanted_ = {epoch, 0, step * schedule_.global_batch_size(), schedule_.shuffle_seed()};
  wanted_.window = SampleWindow::containing(blocking_, wanted_);
  ready_.clear();
}

void BatchStream::start_fetch(const WindowKey& key) {
  if (fetch_ && fetch_->key() == key) return;
  fetch_.emplace(reader_, blocking_, schedule_, key, comm(), options_.prefetch);
}

void BatchStream::take_window() {
  // The few samples that are left would keep their whole window in memory.
  if (!ready_.empty()) {
    for (Tensor& field : ready_.back()) field = field.clone();
  }
  start_fetch(wanted_);
  const Index end = fetch_->end();
  nn::Batch samples;
  try {
    samples = fetch_->finish(options_.with_indices);
  } catch (...) {
    fetch_.reset();
    throw;
  }
  fetch_.reset();
  comm().fail_together([&] {
    for (Tensor& field : samples) field = field.to(*options_.device);
  });
  ready_.push_back(std::move(samples));

  ++wanted_.window;
  wanted_.first_position = end;
  if (!options_.prefetch) return;
  start_fetch(end < used_samples() ? wanted_ : WindowKey{wanted_.epoch + 1, 0, 0, wanted_.seed});
}

nn::Batch BatchStream::pop(Index count) {
  while (ready_.size() > 1 && length(ready_.front()) == 0) ready_.pop_front();
  nn::Batch& front = ready_.front();
  if (count <= length(front)) {
    nn::Batch batch = rows_of(front, 0, count);
    front = rows_of(front, count, length(front) - count);
    return batch;
  }
  nn::Batch batch;
  for (const Tensor& field : front) {
    Shape shape = field.shape();
    shape[0] = count;
    batch.push_back(Tensor::empty(shape, {field.dtype(), field.device()}));
  }
  for (Index filled = 0; filled < count;) {
    while (length(ready_.front()) == 0) ready_.pop_front();
    nn::Batch& source = ready_.front();
    const Index taken = std::min(count - filled, length(source));
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i].narrow(0, filled, taken).copy_(source[i].narrow(0, 0, taken));
    }
    source = rows_of(source, taken, length(source) - taken);
    filled += taken;
  }
  return batch;
}

nn::Batch BatchStream::next() {
  // Going by the global batch, all ranks need a window at the same step.
  const Index needed = std::min((step_ + 1) * schedule_.global_batch_size(), used_samples());
  while (wanted_.first_position < needed) take_window();
  return pop(schedule_.batch_size(step_++));
}

}  // namespace hearth::detail
