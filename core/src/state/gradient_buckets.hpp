#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// Flat buffers that the gradients of trainable parameters live in, as views. They are filled from
/// the last parameter to the first, which is about the order in which gradients are complete.
class GradientBuckets {
 public:
  struct Bucket {
    Tensor flat;
    std::vector<int> slots;  ///< Positions in the list of parameters.
    /// The parts of `flat` that are sent one by one: the whole, or each up to the end of a panel.
    std::vector<Tensor> pieces;
    /// The rows in a panel of the last gradient, or 0 if that is in one piece.
    Index panel_rows = 0;
  };

  GradientBuckets() = default;
  /// Moves existing gradients in. A bucket exceeds `bucket_bytes` by at most its last gradient.
  /// Parameters of `previous` stay although frozen since, as their gradients may be unreduced.
  /// Collective.
  GradientBuckets(const std::vector<Tensor>& parameters, const Communicator& comm,
                  Index bucket_bytes, const GradientBuckets& previous);
  /// Buckets of these slots, in one piece each, whose memory is someone else's business.
  GradientBuckets(const std::vector<std::vector<int>>& slots, std::size_t parameters);

  /// False once a parameter has been moved, converted, thawed or taken over.
  bool fit(const std::vector<Tensor>& parameters) const;

  const std::vector<Bucket>& all() const { return buckets_; }
  bool holds(int slot) const { return !places_.empty() && places_[slot].home.defined(); }
  int bucket_of(int slot) const { return places_[slot].bucket; }

 private:
  struct Place {
    int bucket = -1;
    Tensor home;
  };

  std::vector<Bucket> buckets_;
  std::vector<Place> places_;
};

}  // namespace hearth::detail
