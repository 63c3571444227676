#pragma once

#include "zero/layout.hpp"

namespace hearth::detail {

/// A model's weights in the buckets of a layout, and the masters that are updated in their place.
class ShardedWeights {
 public:
  struct Options {
    DType dtype;
    Device device;
    DType master_dtype;
    Device master_device;
    bool offloads;  ///< The shards of weights that are not resident lie on the host.
    bool pins_weights;
    bool pins_masters;
  };

  /// Takes over the parameters, which hold the same values on all ranks or are absent. `traffic`
  /// has the layout's ranks. Collective.
  ShardedWeights(const ShardLayout& layout, Communicator traffic, const Options& options);

  const Options& options() const { return options_; }
  /// The part of a bucket that this rank owns.
  const Tensor& owned(int bucket) const { return stores_[bucket].owned; }
  /// This rank's piece of a parameter at its best precision: what the optimizer updates.
  Tensor master(int slot) const;
  /// Where the optimizer is to write that piece as well; undefined if nowhere.
  Tensor output(int slot) const;
  /// Counts the changes made here.
  std::uint64_t version() const { return version_; }

  /// Throws if a parameter no longer lives here.
  void check_in_place(const char* op) const;
  /// Where someone has written to the weights, makes the masters follow.
  void follow_edits();
  /// Replaces a parameter's values, to be published. Collective.
  void assign(int slot, const StateDict::Value& values);
  /// After masters and outputs have changed: brings the weights up to date on all ranks.
  /// Collective.
  void publish(const std::vector<bool>& changed_buckets);
  /// Gives each parameter all its values, in memory of its own. Collective.
  void hand_back();

 private:
  struct Store {
    Tensor whole;  ///< If it is resident.
    Tensor owned;
    Tensor master;  ///< `owned` itself where that will do.
    Tensor output;  ///< In the weights' dtype, beside the master. It may be either of the two.
    std::uint64_t seen = 0;  ///< The version of `owned` that the master agrees with.
  };

  Store make_store(int number) const;
  Tensor empty_weights(Index size, Index bucket_size) const;
  Tensor empty_on(Device device, Index size, DType dtype, bool pinned) const;

  const ShardLayout& layout_;
  Communicator traffic_;
  Options options_;
  std::vector<Store> stores_;
  std::vector<std::weak_ptr<const void>> homes_;  // Each parameter's storage.
  std::uint64_t version_ = 0;
};

/// Whether a bucket is worth a segment of shared memory, which saves its collectives a copy.
inline bool is_worth_sharing(Index bucket_size) { return bucket_size >= Index{1} << 16; }

}  // namespace hearth::detail
