#include "zero/layout.hpp"

#include <algorithm>
#include <hearth/core/shards.hpp>

#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// A bucket with this many elements is closed. Larger ones would be no faster to send, would start
/// later, and would take more memory.
constexpr Index ample_bucket = Index{1} << 20;

/// Long runs start on a multiple of this, which vector loads like.
constexpr Index alignment = 64;
constexpr Index long_run = 1024;
/// With less, cuBLAS takes slower kernels, which also round otherwise than for a plain model.
constexpr Index least_alignment = 8;

Counts cut(Index size, int ranks) {
  if (size < long_run * ranks) return even_counts(size, ranks);
  Counts counts = even_counts(size / alignment, ranks);
  for (Index& count : counts) count *= alignment;
  counts.back() += size % alignment;
  return counts;
}

}  // namespace

ShardLayout::ShardLayout(std::vector<NamedTensor> parameters, const std::vector<int>& layers,
                         Communicator comm, const Options& options)
    : parameters_(std::move(parameters)),
      comm_(std::move(comm)),
      sharded_(options.stage > 0),
      places_(parameters_.size()) {
  pack(layers, options);
  for (Bucket& bucket : buckets_) {
    bucket.size = std::max<Index>(bucket.size, 1);
    bucket.counts = cut(bucket.size, comm_.size());
    for (int rank = 0; rank < comm_.rank(); ++rank) bucket.first += bucket.counts[rank];
  }
}

// From the last parameter to the first, which is about the order of their gradients.
void ShardLayout::pack(const std::vector<int>& layers, const Options& options) {
  constexpr int any_layer = -1;
  std::map<std::pair<int, bool>, int> open;
  for (int slot = slot_count() - 1; slot >= 0; --slot) {
    const Tensor& x = parameter(slot);
    const bool resident = options.stage < 3 || x.size() <= options.persistence_threshold;
    const auto start_in = [&](const Bucket& bucket) {
      return round_up(bucket.size, x.size() < long_run ? least_alignment : alignment);
    };
    const auto [entry, is_first] =
        open.try_emplace({resident ? any_layer : layers[slot], x.requires_grad()});
    int& number = entry->second;
    if (is_first || buckets_[number].size >= ample_bucket ||
        start_in(buckets_[number]) + x.size() > options.bucket_limit) {
      number = bucket_count();
      buckets_.push_back({x.requires_grad(), resident});
    }
    Bucket& bucket = buckets_[number];
    places_[slot] = {number, start_in(bucket), x.shape(), x.size()};
    bucket.slots.push_back(slot);
    bucket.size = places_[slot].offset + x.size();
    slots_[&impl(x)] = slot;
  }
}

bool ShardLayout::has_layers() const {
  return std::any_of(buckets_.begin(), buckets_.end(), [](const Bucket& b) { return !b.resident; });
}

int ShardLayout::slot_of(const Tensor& x) const {
  const auto found = slots_.find(&impl(x));
  return found == slots_.end() ? -1 : found->second;
}

ElementRun ShardLayout::owned(int number) const {
  const Bucket& bucket = buckets_[number];
  return sharded_ ? ElementRun{bucket.first, bucket.counts[comm_.rank()]}
                  : ElementRun{0, bucket.size};
}

Tensor ShardLayout::owned_part(int number, const Tensor& whole) const {
  const ElementRun run = owned(number);
  return whole.narrow(0, run.start, run.length);
}

Tensor ShardLayout::in_whole(int slot, const Tensor& whole) const {
  const Place& place = places_[slot];
  return strided_view(whole, place.shape, row_major_strides(place.shape), place.offset);
}

ElementRun ShardLayout::overlap(int slot, ElementRun run) const {
  const Place& place = places_[slot];
  const Index start = std::clamp<Index>(run.start - place.offset, 0, place.size);
  return {start, std::clamp<Index>(run.end() - place.offset, 0, place.size) - start};
}

Tensor ShardLayout::in_owned(int slot, const Tensor& owned) const {
  const ElementRun run = this->owned(bucket_of(slot));
  const ElementRun piece = overlap(slot, run);
  return strided_view(owned, {piece.length}, {1}, places_[slot].offset + piece.start - run.start);
}

Counts ShardLayout::counts_of(int slot) const {
  Counts counts;
  Index start = 0;
  for (const Index count : buckets_[bucket_of(slot)].counts) {
    counts.push_back(overlap(slot, {start, count}).length);
    start += count;
  }
  return counts;
}

DNDarray ShardLayout::spread(int slot, const Tensor& piece) const {
  const Partition cut({places_[slot].size}, 0, counts_of(slot));
  const int rank = comm_.rank();
  return {sharded_ ? piece : piece.narrow(0, cut.offset(rank), cut.count(rank)), cut, comm_};
}

Tensor ShardLayout::piece_of(int slot, const StateDict::Value& values) const {
  const Index size = places_[slot].size;
  const auto* array = std::get_if<DNDarray>(&values);
  if (array != nullptr && array->split() && sharded_) {
    return redistribute(array->reshape({size}, 0), counts_of(slot)).local();
  }
  const Tensor whole = array != nullptr ? gather(*array) : std::get<Tensor>(values);
  const ElementRun piece = overlap(slot, owned(bucket_of(slot)));
  return whole.detach().reshape({size}).narrow(0, piece.start, piece.length);
}

}  // namespace hearth::detail
