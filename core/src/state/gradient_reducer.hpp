#pragma once

#include <deque>
#include <hearth/core/communicator.hpp>

#include "autograd/node.hpp"
#include "state/gradient_buckets.hpp"
#include "state/gradient_carrier.hpp"

namespace hearth::detail {

/// Makes every rank's gradients the weighted mean of all ranks', by the end of each backward pass.
///
/// A pass starts with one small exchange, of each rank's weight and of the parameters that it will
/// reach. So no bucket waits for a gradient that will not come, and each rank knows its share of
/// the batch, which the reduction applies on the fly. Buckets then go out in a fixed order.
class GradientReducer final : public LeafObserver,
                              public std::enable_shared_from_this<GradientReducer> {
 public:
  struct Options {
    bool overlap;  ///< Send each bucket when it is complete, and not all at the end of the pass.
    Index bucket_bytes;
    std::optional<DType> wire;
  };

  /// Collective. The ranks pass the same parameters, frozen ones included.
  GradientReducer(std::vector<Tensor> parameters, const Communicator& comm, const Options& options);
  /// Leaves the buckets to `carrier`, which sends on `comm` too. Not collective.
  GradientReducer(std::vector<Tensor> parameters, Communicator comm, bool overlap,
                  std::shared_ptr<GradientCarrier> carrier);

  /// Takes the parameters over, with `steal` also from another reducer. Stealing from one with a
  /// carrier is a ValueError.
  void observe(bool steal);

  /// The weight of passes through what is recorded from now on, unless `override_weight` names
  /// one for the next pass.
  void start_batch(double weight);
  void override_weight(double weight);
  /// The forward pass since `start` has a loss that is global already, so all ranks count equally,
  /// each with this weight, whatever has been named.
  void make_batch_global(std::uint64_t start, double weight);

  /// Without sync, gradients add up locally, and the next pass with sync reduces them all.
  bool syncs() const { return syncs_; }
  void set_sync(bool syncs);

  /// Each reduction is to end by giving all ranks the values that rank 0 has in these.
  void follow_first_rank(std::vector<Tensor> statistics) { statistics_ = std::move(statistics); }

  /// While paused, each rank keeps its own gradients, and nothing is sent. All ranks set the same,
  /// between steps.
  void set_paused(bool paused) { paused_ = paused; }

  /// Makes sure that the reducers of these parameters have run since `expect_new_gradients`, and
  /// have left nothing unreduced. This is how a rank that ran no backward pass joins the others.
  static void complete_gradients(std::span<const Tensor> parameters);
  /// The gradients that these parameters have now are used up. Not collective.
  static void expect_new_gradients(std::span<const Tensor> parameters);

  /// With a carrier: stands in for a pass if this rank has run none since the last call, and waits
  /// until all passes have been weighed. Collective.
  void join();
  /// The same within a micro-batch: if no rank has run a pass, its weight is still to be used.
  void join_passes_so_far();
  /// With a carrier: drops the gradients that have not been sent. Collective.
  void discard();
  /// What those are to be multiplied by.
  double unreduced_share() const { return share_.value_or(0); }

  double loss_scale() const override { return carrier_ ? carrier_->loss_scale() : 1; }
  void on_pass_start(std::span<const int> slots, std::uint64_t last_use) override;
  void on_gradient_due(int slot) override;
  bool accepts_gradients() const override { return accepts_; }
  Index panel_rows(int slot) const override;
  void on_panel_done(int slot) override;
  void on_leaf_done(int slot) override;
  void on_pass_end() override;
  void on_pass_failed() override;

 private:
  struct Batch {
    std::uint64_t start;  ///< The sequence number at which its forward pass began.
    double weight;
    bool is_global = false;
  };
  enum class Reduction : std::uint8_t { idle, running, interrupted };

  /// Alone it has nothing to send, but still keeps its parameters from other reducers.
  bool rests() const { return paused_ || (comm_.size() == 1 && !carrier_); }
  void catch_up(bool reduced);
  void run_empty_pass(bool syncs);
  void finish_interrupted_reduction();
  void drop_gradients();
  /// `age` counts the forward passes since that of this batch.
  void start_batch_pass(std::span<const int> slots, Index age);
  void finish_recorded_pass();
  void start_pass(std::span<const int> slots, double weight, bool syncs);
  void send_roll_call(double weight);
  /// Takes in the answer to the roll call. Returns false if there is none yet and `block` is not
  /// set.
  bool receive_roll_call(bool block);
  void adopt_share(double share);
  void order_by_completion();
  void launch_during_pass();
  void launch_ready_buckets();
  /// How many of the next bucket's pieces are complete.
  std::size_t ready_pieces() const;
  /// Gives zeros to the used parameters that lack a gradient here. Returns whether any is used.
  bool fill_gaps(const GradientBuckets::Bucket& bucket);
  void send(int number, std::size_t piece);
  bool is_used(int slot) const;

  std::vector<Tensor> parameters_;
  Communicator comm_;
  Options options_;
  std::shared_ptr<GradientCarrier> carrier_;
  GradientBuckets buckets_;
  std::vector<Tensor> statistics_;

  std::deque<Batch> batches_{{0, 1}};
  std::optional<double> next_weight_;
  bool batch_is_new_ = false;
  bool has_passed_ = false;
  bool syncs_ = true;
  bool paused_ = false;
  std::vector<bool> reduced_;  // For each parameter, since its gradient was last used up.
  /// What the unreduced gradients, if there are any, count for: they are to be multiplied by it.
  std::optional<double> share_;

  // The current pass.
  Reduction reduction_ = Reduction::idle;
  bool pass_syncs_ = false;
  bool pass_has_gradients_ = false;
  bool only_joins_ = false;  // The pass counts only if another rank's does.
  bool accepts_ = true;
  std::optional<double> unanswered_weight_;
  std::vector<double> has_gradient_;  // For each parameter, above 0, and more if it comes later.
  Tensor roll_call_;
  std::optional<Pending<Tensor>> answer_;
  std::vector<int> outstanding_;          // For each bucket, the gradients still to come.
  std::vector<std::size_t> panels_done_;  // For each bucket.
  std::vector<int> order_;                // Of the buckets.
  std::size_t next_bucket_ = 0;           // A place in it.
  std::size_t next_piece_ = 0;
  std::vector<Pending<Tensor>> in_flight_;
};

}  // namespace hearth::detail
