#pragma once

#include <hearth/core/state_dict.hpp>

#include "comm/nodes.hpp"

namespace hearth::detail {

/// How parameters are packed into flat buckets, and how each bucket is cut over the ranks.
/// Parameters are known by their slots, which are their places in the model's list.
class ShardLayout {
 public:
  struct Options {
    int stage;
    Index bucket_limit;  ///< Only a bucket of one parameter has more elements.
    Index persistence_threshold;
  };

  struct Bucket {
    bool trainable;
    /// Whether every rank keeps all its weights. Otherwise they are of one layer.
    bool resident;
    std::vector<int> slots = {};
    Index size = 0;
    Counts counts = {};
    Index first = 0;  ///< Of this rank's count.
  };

  /// `layers` has a number for each parameter, the same for those that are used together.
  ShardLayout(std::vector<NamedTensor> parameters, const std::vector<int>& layers,
              Communicator comm, const Options& options);

  const Communicator& comm() const { return comm_; }
  /// At stage 0 every rank owns all of each bucket.
  bool is_sharded() const { return sharded_; }
  /// Whether some buckets are not resident.
  bool has_layers() const;
  int slot_count() const { return static_cast<int>(parameters_.size()); }
  int bucket_count() const { return static_cast<int>(buckets_.size()); }
  const Bucket& bucket(int number) const { return buckets_[number]; }
  const Tensor& parameter(int slot) const { return parameters_[slot].tensor; }
  const std::string& name(int slot) const { return parameters_[slot].name; }
  int bucket_of(int slot) const { return places_[slot].bucket; }
  /// -1 for a tensor that is no parameter.
  int slot_of(const Tensor& x) const;

  /// The part of a bucket that this rank updates.
  ElementRun owned(int number) const;
  Tensor owned_part(int number, const Tensor& whole) const;
  /// A parameter's place in its whole bucket, in its shape.
  Tensor in_whole(int slot, const Tensor& whole) const;
  /// A parameter's piece, flat and perhaps empty, in the owned part of its bucket.
  Tensor in_owned(int slot, const Tensor& owned) const;

  /// All ranks' pieces of a parameter, as one flat array that is split at every stage. No copy.
  DNDarray spread(int slot, const Tensor& piece) const;
  /// This rank's piece of a Tensor or DNDarray with a parameter's size. Collective.
  Tensor piece_of(int slot, const StateDict::Value& values) const;

 private:
  struct Place {
    int bucket = 0;
    Index offset = 0;
    Shape shape;
    Index size = 0;
  };

  void pack(const std::vector<int>& layers, const Options& options);
  /// The elements of a parameter that lie in a run of its bucket.
  ElementRun overlap(int slot, ElementRun run) const;
  Counts counts_of(int slot) const;

  std::vector<NamedTensor> parameters_;
  Communicator comm_;
  bool sharded_;
  std::vector<Bucket> buckets_;
  std::vector<Place> places_;
  std::map<const void*, int> slots_;  // By the parameter's identity.
};

}  // namespace hearth::detail
