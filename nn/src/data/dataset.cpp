#include <algorithm>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/data.hpp>
#include <numeric>
#include <typeinfo>
#include <utility>

#include "array/layout.hpp"
#include "base/check.hpp"
#include "data/sample_share.hpp"

namespace hearth::nn {
namespace {

using detail::fail;

void check_arrays(const std::vector<DNDarray>& arrays) {
  if (arrays.empty()) fail<ValueError>("Dataset: expected at least one array");
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const DNDarray& array = arrays[i];
    if (array.ndim() == 0) fail<ValueError>("Dataset: array {} has no axis of samples", i);
    if (array.shape(0) != arrays[0].shape(0)) {
      fail<ValueError>(
          "Dataset: arrays 0 and {} have the shapes {} and {}; axis 0 counts the samples, and must "
          "be the same in all",
          i, arrays[0].shape(), array.shape());
    }
    if (!array.comm().same_ranks(arrays[0].comm())) {
      fail<ValueError>("Dataset: arrays 0 and {} lie on different groups of ranks", i);
    }
  }
}

/// That of the largest array split along axis 0, which then need not move, or else the default.
Partition sample_cut(const std::vector<DNDarray>& arrays) {
  const Shape shape{arrays[0].shape(0)};
  Partition cut(shape, 0, arrays[0].comm().size());
  Index most_bytes = 0;
  for (const DNDarray& array : arrays) {
    const Index bytes = array.size() * itemsize(array.dtype());
    if (array.split() != 0 || bytes <= most_bytes) continue;
    cut = Partition(shape, 0, array.partition().counts());
    most_bytes = bytes;
  }
  return cut;
}

std::shared_ptr<detail::SampleShare> shard_of(const std::vector<DNDarray>& arrays,
                                              const Partition& cut, int rank) {
  auto shard = std::make_shared<detail::SampleShare>();
  shard->global_indices.resize(cut.count(rank));
  std::iota(shard->global_indices.begin(), shard->global_indices.end(), cut.offset(rank));
  for (const DNDarray& array : arrays) {
    const Index start = array.split() ? 0 : cut.offset(rank);
    shard->fields.push_back(array.local().detach().narrow(0, start, cut.count(rank)));
  }
  return shard;
}

void check_range(Index start, Index count, Index local_size) {
  if (start >= 0 && count >= 1 && count <= local_size - start) return;
  fail<IndexError>("Dataset: cannot take {} from the local index {}; this rank has {} samples",
                   count, start, local_size);
}

/// Whether `entries` are just the rows of `stored`, in place.
bool are_rows_of(const Tensor& stored, const std::vector<Tensor>& entries) {
  const Tensor first = stored[0];
  const auto* row = static_cast<const std::byte*>(stored.raw_data());
  const Index spacing = stored.strides()[0] * itemsize(stored.dtype());
  return std::all_of(entries.begin(), entries.end(), [&](const Tensor& entry) {
    return entry.raw_data() == std::exchange(row, row + spacing) &&
           entry.dtype() == first.dtype() && entry.shape() == first.shape() &&
           entry.strides() == first.strides() && !entry.requires_grad();
  });
}

}  // namespace

Dataset::Dataset(const std::vector<DNDarray>& arrays) {
  check_arrays(arrays);
  comm_ = arrays[0].comm();
  partition_ = sample_cut(arrays);
  for (const DNDarray& array : arrays) {
    const DNDarray values(array.local().detach(), array.partition(), array.comm());
    arrays_.push_back(array.split()
                          ? detail::redistribute(values, {array.shape(), 0, partition_.counts()})
                          : values);
  }
  share_ = shard_of(arrays_, partition_, comm_.rank());
}

Dataset::Dataset(Index size, const Communicator& comm) : comm_(comm) {
  if (size < 0) fail<ValueError>("Dataset: the size must not be negative, got {}", size);
  partition_ = Partition({size}, 0, comm.size());
  share_ = shard_of({}, partition_, comm.rank());
}

Dataset::~Dataset() = default;

Index Dataset::local_size() const { return std::ssize(share_->global_indices); }

Index Dataset::global_index(Index local_index) const {
  check_range(local_index, 1, local_size());
  return share_->global_indices[local_index];
}

Index Dataset::epoch() const { return share_->epoch; }

Batch Dataset::stored_batch(Index start, Index count) const {
  check_range(start, count, local_size());
  Batch batch;
  batch.reserve(share_->fields.size());
  for (const Tensor& field : share_->fields) batch.push_back(field.narrow(0, start, count));
  return batch;
}

Sample Dataset::get(Index local_index) {
  if (arrays_.empty()) {
    fail<ValueError>("Dataset: there are no arrays, so a subclass must override get or get_batch");
  }
  check_range(local_index, 1, local_size());
  Sample sample;
  sample.reserve(share_->fields.size());
  for (const Tensor& field : share_->fields) sample.push_back(field[local_index]);
  return sample;
}

Batch Dataset::get_batch(Index start, Index count) {
  Batch stored = stored_batch(start, count);
  if (typeid(*this) == typeid(Dataset) && !stored.empty()) return stored;

  std::vector<std::vector<Tensor>> fields;
  for (Index index = start; index < start + count; ++index) {
    const Sample sample = get(index);
    if (index == start) fields.resize(sample.size());
    if (sample.size() != fields.size()) {
      fail<ValueError>("Dataset: sample {} has {} fields, but sample {} has {}",
                       global_index(index), sample.size(), global_index(start), fields.size());
    }
    for (std::size_t i = 0; i < sample.size(); ++i) {
      if (index > start && sample[i].shape() != fields[i][0].shape()) {
        fail<ValueError>(
            "Dataset: field {} has the shape {} in sample {}, but {} in sample {}; override "
            "get_batch to pad them",
            i, sample[i].shape(), global_index(index), fields[i][0].shape(), global_index(start));
      }
      fields[i].push_back(sample[i]);
    }
  }
  Batch batch;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const bool untouched = i < stored.size() && are_rows_of(stored[i], fields[i]);
    batch.push_back(untouched ? stored[i] : stack(fields[i]));
  }
  return batch;
}

}  // namespace hearth::nn
