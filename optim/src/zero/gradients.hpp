#pragma once

#include <deque>

#include "state/gradient_carrier.hpp"
#include "zero/layout.hpp"

namespace hearth::detail {

/// Sums the gradients of all ranks and micro-batches into the part of each bucket that a rank owns.
class ShardedGradients final : public GradientCarrier {
 public:
  struct Options {
    DType dtype;  ///< The model's.
    Device device;
    bool frees_buckets;
    bool contiguous;  ///< Gradients are computed into their buckets, and not packed at the end.
    bool scatters;    ///< Otherwise every rank gets the whole sum, and keeps its part.
    bool overlaps;
    DType wire;
    DType sum_dtype;
    Device sum_device;
    bool pins_sums;
  };

  /// `traffic` has the layout's ranks. Collective.
  ShardedGradients(const ShardLayout& layout, Communicator traffic, const Options& options);
  ~ShardedGradients() override;

  /// Whether any rank has sent a gradient for this parameter.
  bool has_gradient(int slot) const { return used_[slot]; }
  /// This rank's piece of such a gradient, times `divisor`.
  Tensor sum(int slot) const;
  double divisor() const;

  /// Between steps.
  void set_loss_scale(double scale) { loss_scale_ = scale; }
  void end_micro_batch() { micro_batch_share_ = 0; }
  void clear();

  std::vector<std::vector<int>> buckets() const override;
  bool frees_buckets() const override { return options_.frees_buckets; }
  double loss_scale() const override { return loss_scale_; }
  double weigh_pass(double total_weight) override;
  void open(int bucket) override;
  void send(int bucket, double share, FunctionRef<bool(int slot)> is_used) override;
  void finish() override;

 private:
  struct Bucket {
    int number;        ///< In the layout, which has frozen buckets too.
    Tensor flat = {};  ///< This rank's own gradients.
    Tensor sum = {};   ///< It may be a part of `flat`.
    bool has_sum = false;
    bool is_open = false;
  };
  struct Transfer {
    int bucket;
    Tensor result;
    // One of these is pending.
    Request request = {};
    Pending<Tensor> whole = {};
  };

  bool keeps_flats() const { return options_.contiguous && !options_.frees_buckets; }
  /// Whether the sum of a first reduction can stay where it arises.
  bool sums_in_place() const;
  Tensor empty_flat(Index size) const;
  Tensor empty_sum(int number) const;
  void make_spares();
  Tensor borrow_flat(int number);
  void finish_oldest();

  const ShardLayout& layout_;
  Communicator traffic_;
  Options options_;
  std::vector<Bucket> buckets_;
  std::vector<int> positions_;  // In `buckets_`, of each of the layout's.
  std::vector<bool> used_;
  /// Shared memory for buckets that come and go. One is free while nothing else holds its storage.
  std::vector<Tensor> spares_;
  std::deque<Transfer> in_flight_;

  double loss_scale_ = 1;
  // Micro-batches count by their weights, over that of the step's first.
  double first_weight_ = 0;
  double micro_batch_share_ = 0;
  double total_share_ = 0;
};

}  // namespace hearth::detail
