#include "streaming/windows.hpp"

#include <algorithm>
#include <numeric>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "data/permutation.hpp"

namespace hearth::detail {
namespace {

/// A permutation, or without a seed the identity.
class Order {
 public:
  Order(Index size, const WindowKey& key, Index stream) {
    // The complement keeps these streams apart from the positions that random arrays draw.
    if (key.seed) shuffled_.emplace(size, ops::philox(*key.seed, ~stream), key.epoch);
  }
  Index operator()(Index position) const { return shuffled_ ? (*shuffled_)(position) : position; }
  Index position_of(Index item) const { return shuffled_ ? shuffled_->position_of(item) : item; }

 private:
  std::optional<Permutation> shuffled_;
};

/// The blocks of an epoch, by their slots in its order.
class BlockOrder {
 public:
  BlockOrder(const Blocking& blocking, const WindowKey& key)
      : blocking_(blocking),
        count_(ceil_div(blocking.samples, blocking.block_size)),
        order_(count_, key, 0),
        short_slot_(order_.position_of(count_ - 1)) {}

  Index first_slot(Index window) const {
    return static_cast<Index>(static_cast<__int128_t>(count_) * window / blocking_.window_count());
  }
  Index position(Index slot) const {
    const Index lacking = count_ * blocking_.block_size - blocking_.samples;
    return slot * blocking_.block_size - (slot > short_slot_ ? lacking : 0);
  }
  SampleWindow::Run block(Index slot) const {
    return {order_(slot) * blocking_.block_size, position(slot + 1) - position(slot)};
  }

 private:
  Blocking blocking_;
  Index count_;
  Order order_;
  Index short_slot_;
};

}  // namespace

Index sample_bytes(const RowReader::Field& field) {
  return product(Shape(field.shape.begin() + 1, field.shape.end())) * itemsize(field.dtype);
}

Index Blocking::window_count() const {
  return ceil_div(ceil_div(samples, block_size), window_blocks);
}

Blocking choose_blocking(const std::vector<RowReader::Field>& fields,
                         const nn::StreamingLoaderOptions& options) {
  constexpr Index window_bytes = Index{512} << 20;
  constexpr Index block_bytes = Index{256} << 10;
  constexpr Index route_bytes = 64;  // For each sample, which counts where samples are small.
  constexpr Index well_mixed_blocks = 256;
  constexpr Index most_blocks = Index{1} << 20;

  const Index samples = fields[0].shape[0];
  Index bytes = route_bytes;
  for (const RowReader::Field& field : fields) bytes += sample_bytes(field);
  const Index wanted = options.window_size.value_or(
      std::max(window_bytes / bytes, std::max<Index>(options.block_size.value_or(1), 1)));
  if (wanted < 1 || options.block_size.value_or(1) < 1 || options.block_size > wanted) {
    fail<ValueError>("StreamingLoader: expected 1 <= block_size <= window_size, got {} and {}",
                     options.block_size.value_or(1), wanted);
  }
  const Index window = std::min(wanted, std::max<Index>(samples, 1));
  Index block = std::min(options.block_size.value_or(0), window);
  if (block == 0) {
    // A block that cuts through a compressed chunk has it unpacked twice.
    const Index packed = std::ranges::max(fields, {}, sample_bytes).packed_rows;
    block = std::max<Index>(std::min(block_bytes / bytes, window / well_mixed_blocks), 1);
    block = std::min(ceil_div(block, packed) * packed, window);
  }
  // Rounding up keeps a file that fits a window in one.
  const Index blocks = window < samples ? window / block : ceil_div(window, block);
  return {samples, block, std::min(blocks, most_blocks)};
}

SampleWindow::SampleWindow(const Blocking& blocking, const WindowKey& key, int ranks) : key_(key) {
  const BlockOrder order(blocking, key);
  const Index first = order.first_slot(key.window);
  const Index last = order.first_slot(key.window + 1);
  begin_ = order.position(first);
  for (Index slot = first; slot < last; ++slot) blocks_.push_back(order.block(slot));
  // Their order within the window is free, and disks read forwards best.
  std::ranges::sort(blocks_, {}, &Run::first);

  const Shape size{order.position(last) - begin_};
  Counts lengths;
  for (const Run& block : blocks_) lengths.push_back(block.count);
  block_starts_ = Partition(size, 0, lengths);
  readers_ = Partition({last - first}, 0, ranks);
  Counts shares;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto own = lengths.begin() + readers_.offset(rank);
    shares.push_back(std::accumulate(own, own + readers_.count(rank), Index{0}));
  }
  cut_ = Partition(size, 0, shares);
}

Index SampleWindow::containing(const Blocking& blocking, const WindowKey& key) {
  const BlockOrder order(blocking, key);
  Index low = 0;
  for (Index high = blocking.window_count(); high - low > 1;) {
    const Index middle = std::midpoint(low, high);
    (order.position(order.first_slot(middle)) <= key.first_position ? low : high) = middle;
  }
  return low;
}

std::vector<SampleWindow::Run> SampleWindow::runs(int rank) const {
  const auto own = blocks_.begin() + readers_.offset(rank);
  return {own, own + readers_.count(rank)};
}

Index SampleWindow::position_in_file(Index sample) const {
  const int block = block_starts_.owner(sample);
  return blocks_[block].first + sample - block_starts_.offset(block);
}

Route SampleWindow::route(const Schedule& schedule, int rank) const {
  const Order order(cut_.shape()[0], key_, key_.window + 1);
  const Index batch = schedule.global_batch_size();
  Route route{std::vector<std::vector<Index>>(cut_.ranks()), Counts(cut_.ranks()), {}, {}};

  for (Index row = 0; row < cut_.count(rank); ++row) {
    const Index position = begin_ + order.position_of(cut_.offset(rank) + row);
    const Partition* takers = schedule.cut_at(position / batch);
    if (takers != nullptr && position >= key_.first_position) {
      route.rows_to_send[takers->owner(position % batch)].push_back(row);
    }
  }
  for (Index step = key_.first_position / batch; step * batch < end(); ++step) {
    const Partition* takers = schedule.cut_at(step);
    if (takers == nullptr) break;
    const Index own = step * batch + takers->offset(rank);
    const Index last = std::min(own + takers->count(rank), end());
    for (Index position = std::max(own, key_.first_position); position < last; ++position) {
      const Index sample = order(position - begin_);
      ++route.receive_counts[cut_.owner(sample)];
      route.global_indices.push_back(sample);
    }
  }
  route.inbox_rows = inbox_rows_for(route.global_indices);
  return route;
}

}  // namespace hearth::detail
