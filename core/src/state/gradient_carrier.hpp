#pragma once

#include <vector>

#include "base/function_ref.hpp"

namespace hearth::detail {

/// Takes over from a GradientReducer where gradients live and how they are reduced, as ZeRO does.
/// The reducer still decides what each rank counts for, and which bucket goes when.
class GradientCarrier {
 public:
  virtual ~GradientCarrier() = default;

  /// The slots of each bucket, which never change.
  virtual std::vector<std::vector<int>> buckets() const = 0;
  /// Whether sending a bucket frees it. Each then goes as soon as it is complete.
  virtual bool frees_buckets() const = 0;
  virtual double loss_scale() const = 0;
  /// What a pass counts for beside the others, given the sum of the ranks' weights.
  virtual double weigh_pass(double total_weight) = 0;

  /// Before each write to a gradient of the bucket.
  virtual void open(int bucket) = 0;
  /// Starts to sum `share` times each rank's gradients, and takes them from their parameters.
  /// `is_used` tells whether any rank has one for a slot.
  virtual void send(int bucket, double share, FunctionRef<bool(int slot)> is_used) = 0;
  /// Waits for all that has been sent.
  virtual void finish() = 0;
};

}  // namespace hearth::detail
