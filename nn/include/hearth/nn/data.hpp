#pragma once

#include <hearth/core/state_dict.hpp>
#include <hearth/nn/detail/batch_iterator.hpp>
#include <memory>
#include <optional>
#include <vector>

namespace hearth::detail {
struct SampleShare;
class Loader;
}  // namespace hearth::detail

namespace hearth::nn {

/// One tensor for each field, such as the image and the label.
using Sample = std::vector<Tensor>;
/// The same, with the samples along a new axis 0.
using Batch = std::vector<Tensor>;

/// Samples spread over ranks. Subclass it to transform them, or to generate them.
///
/// Local indices count this rank's samples: while a DataLoader asks for a batch, those dealt to it
/// for the epoch, in their order; at other times, those of its shard.
class Dataset {
 public:
  /// Sample i is entry i of axis 0 of each array. They may be split along any axis or replicated.
  /// Those that are replicated, or cut along axis 0 as the largest is, are aliased, and others
  /// copied. Collective.
  explicit Dataset(const std::vector<DNDarray>& arrays);
  /// `size` samples that a subclass makes from their `global_index`. Not collective.
  explicit Dataset(Index size, const Communicator& comm = {});
  Dataset(const Dataset&) = default;
  Dataset& operator=(const Dataset&) = default;
  virtual ~Dataset();

  /// The number of samples on all ranks together.
  Index size() const { return partition_.shape()[0]; }
  Index local_size() const;
  /// A sample's position in the whole, which depends on no shuffle or rank count.
  Index global_index(Index local_index) const;
  /// The epoch that the samples were dealt for.
  Index epoch() const;
  const Communicator& comm() const { return comm_; }

  /// One sample. By default, views of its stored entries.
  virtual Sample get(Index local_index);
  /// `count` samples from `start` on, at least one. By default, what `get` gives for each, stacked.
  /// Fields that it passes on untouched are not copied.
  virtual Batch get_batch(Index start, Index count);

 protected:
  /// Views of the stored entries. Under a DataLoader they are the epoch's own copy, free to change.
  Batch stored_batch(Index start, Index count) const;

 private:
  friend class detail::Loader;

  Communicator comm_;
  Partition partition_;
  std::vector<DNDarray> arrays_;
  std::shared_ptr<const detail::SampleShare> share_;
};

struct DataLoaderOptions {
  /// This rank's samples in a step; ranks may differ. Without either size, it is 1.
  std::optional<Index> batch_size = std::nullopt;
  /// Or the samples of all ranks together, which then get the default cut of it.
  std::optional<Index> global_batch_size = std::nullopt;
  bool shuffle = false;
  /// Shuffles as `shuffle` does, but the next epoch's samples travel during this one.
  bool ishuffle = false;
  /// Rank 0's counts. By default, the seed of its random numbers.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// Leaves out a last global batch that is not full.
  bool drop_last = false;
  /// Shuffles, but no sample leaves its node. The order then depends on the layout.
  bool shuffle_within_nodes = false;
};

/// Yields this rank's part of each global batch. An epoch's order depends on the seed and the epoch
/// alone, and global batch k is the k-th run of it. Every sample comes once, and all ranks take the
/// same number of steps, so a batch may be empty. The source arrays are never changed.
///
/// Making one and `begin` are collective. Steps are not, and an epoch may be left early.
class DataLoader {
 public:
  /// One pass over an epoch. It holds this rank's samples, as do the batches that are views of
  /// them.
  using Iterator = detail::BatchIterator;

  explicit DataLoader(const std::vector<DNDarray>& arrays, const DataLoaderOptions& options = {});
  /// The dataset must outlive the loader.
  explicit DataLoader(Dataset& dataset, const DataLoaderOptions& options = {});
  explicit DataLoader(std::shared_ptr<Dataset> dataset, const DataLoaderOptions& options = {});
  DataLoader(DataLoader&&) noexcept = default;
  DataLoader& operator=(DataLoader&&) noexcept = default;
  ~DataLoader() = default;

  /// The number of steps in an epoch.
  Index size() const;
  /// The epoch that the next pass will be. It starts at 0, and `begin` adds one.
  Index epoch() const;
  /// All ranks set the same. It ends a pass that was left early.
  void set_epoch(Index epoch);

  /// The seed, and the place after the last batch that was handed out. A pass counts as under way
  /// until it reaches its end, even if it was left early. Not collective.
  StateDict state_dict() const;
  /// Makes the next pass go on from that place, on any number of ranks. Not collective.
  void load_state_dict(const StateDict& state);

  /// Deals out the next epoch's samples.
  Iterator begin();
  Iterator end() const;

 private:
  std::shared_ptr<detail::Loader> loader_;
};

}  // namespace hearth::nn
