#include "data/schedule.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "data/permutation.hpp"

namespace hearth::detail {
namespace {

Index total(const Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), Index{0});
}

Partition cut_of(const Counts& counts) { return {{total(counts)}, 0, counts}; }

Index length(const Partition& cut) { return cut.shape()[0]; }

/// Cuts `count` in proportion to `sizes`, by largest remainder. Equal sizes give the default cut.
Counts in_proportion(Index count, const Counts& sizes) {
  Counts counts(sizes.size());
  if (count == 0) return counts;
  const Index whole = total(sizes);
  std::vector<std::pair<Index, std::size_t>> shortfalls;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const auto scaled = static_cast<__int128_t>(count) * sizes[i];
    counts[i] = static_cast<Index>(scaled / whole);
    shortfalls.emplace_back(-static_cast<Index>(scaled % whole), i);
  }
  std::sort(shortfalls.begin(), shortfalls.end());
  const Index left = count - total(counts);
  for (Index i = 0; i < left; ++i) ++counts[shortfalls[i].second];
  return counts;
}

/// Enough steps for the slowest pool, or with `drop_last` as many as are full in all.
Index count_steps(const Partition& samples, const Schedule::Settings& settings) {
  const int pools = *std::max_element(settings.pools.begin(), settings.pools.end()) + 1;
  Counts held(pools);
  Counts batch(pools);
  for (int rank = 0; rank < std::ssize(settings.pools); ++rank) {
    held[settings.pools[rank]] += samples.count(rank);
    batch[settings.pools[rank]] += settings.batch_sizes[rank];
  }
  Index most = 0;
  Index full = std::numeric_limits<Index>::max();
  for (int pool = 0; pool < pools; ++pool) {
    if (held[pool] == 0) continue;
    if (batch[pool] == 0) {
      fail<ValueError>(
          "DataLoader: node {} has no part in a global batch of {}, so with shuffle_within_nodes "
          "its samples would never be used; use a larger batch",
          pool, total(batch));
    }
    most = std::max(most, ceil_div(held[pool], batch[pool]));
    full = std::min(full, held[pool] / batch[pool]);
  }
  return settings.drop_last ? std::min(full, most) : most;
}

}  // namespace

std::vector<Index> inbox_rows_for(const std::vector<Index>& samples) {
  std::vector<std::pair<Index, Index>> wanted;  // Each sample, and its place in the order of use.
  wanted.reserve(samples.size());
  for (const Index sample : samples) wanted.emplace_back(sample, std::ssize(wanted));
  std::sort(wanted.begin(), wanted.end());
  std::vector<Index> rows(wanted.size());
  for (Index row = 0; row < std::ssize(wanted); ++row) rows[wanted[row].second] = row;
  return rows;
}

Schedule::Schedule(Partition samples, const Settings& settings, int rank)
    : samples_(std::move(samples)),
      shuffle_seed_(settings.shuffle_seed),
      ranks_(static_cast<int>(settings.pools.size())),
      pool_(settings.pools[rank]),
      steps_(count_steps(samples_, settings)),
      global_batch_size_(total(settings.batch_sizes)) {
  Counts held;
  Counts batch;
  for (int other = 0; other < ranks_; ++other) {
    if (settings.pools[other] != pool_) continue;
    if (other == rank) member_ = static_cast<int>(members_.size());
    members_.push_back(other);
    held.push_back(samples_.count(other));
    batch.push_back(settings.batch_sizes[other]);
  }
  held_ = cut_of(held);
  full_ = cut_of(batch);
  if (length(held_) > 0) full_steps_ = length(held_) / length(full_);
  last_ = cut_of(in_proportion(length(held_) - full_steps_ * length(full_), batch));
}

const Partition* Schedule::cut_at(Index step) const {
  if (step >= steps_ || step > full_steps_) return nullptr;
  return step < full_steps_ ? &full_ : &last_;
}

Index Schedule::batch_size(Index step) const {
  const Partition* cut = cut_at(step);
  return cut == nullptr ? 0 : cut->count(member_);
}

Route Schedule::route(Index epoch) const {
  // Samples are numbered within the pool here, and positions count along its order.
  std::optional<Permutation> order;
  if (shuffle_seed_) {
    // The complement keeps these streams apart from the positions that random arrays draw.
    order.emplace(length(held_), ops::philox(*shuffle_seed_, ~Index{pool_}), epoch);
  }
  const Index batch = length(full_);
  Route route{std::vector<std::vector<Index>>(ranks_), Counts(ranks_), {}, {}};

  for (Index row = 0; row < held_.count(member_); ++row) {
    const Index sample = held_.offset(member_) + row;
    const Index position = order ? order->position_of(sample) : sample;
    if (const Partition* cut = cut_at(position / batch)) {
      route.rows_to_send[members_[cut->owner(position % batch)]].push_back(row);
    }
  }

  for (Index step = 0; const Partition* cut = cut_at(step); ++step) {
    for (Index i = 0; i < cut->count(member_); ++i) {
      const Index position = step * batch + cut->offset(member_) + i;
      const Index sample = order ? (*order)(position) : position;
      const int holder = held_.owner(sample);
      ++route.receive_counts[members_[holder]];
      route.global_indices.push_back(samples_.offset(members_[holder]) + sample -
                                     held_.offset(holder));
    }
  }
  route.inbox_rows = inbox_rows_for(route.global_indices);
  return route;
}

}  // namespace hearth::detail
