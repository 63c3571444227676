#include "state/gradient_reducer.hpp"

#include <algorithm>
#include <hearth/core/elementwise.hpp>

namespace hearth::detail {
namespace {

// The entries of a roll call, each summed over ranks.
constexpr int total_weight = 0;
constexpr int ranks_syncing = 1;
constexpr int first_parameter = 2;

}  // namespace

GradientReducer::GradientReducer(std::vector<Tensor> parameters, const Communicator& comm,
                                 const Options& options)
    : parameters_(std::move(parameters)),
      comm_(comm.duplicate()),
      options_(options),
      roll_call_(Tensor::empty({first_parameter + std::ssize(parameters_)}, {float64, cpu})) {}

void GradientReducer::observe(bool steal) {
  if (comm_.size() == 1) return;
  for (int slot = 0; slot < std::ssize(parameters_); ++slot) {
    AutogradMeta& meta = autograd_meta(parameters_[slot]);
    if (!steal && !meta.observer.expired()) continue;
    meta.observer = weak_from_this();
    meta.observer_slot = slot;
  }
}

void GradientReducer::start_batch(double weight) {
  weight_ = weight;
  batch_is_new_ = true;
}

void GradientReducer::catch_up(Index seen) {
  const bool observing = std::any_of(parameters_.begin(), parameters_.end(), [&](const Tensor& x) {
    return autograd_meta(x).observer.lock().get() == this;
  });
  if (!observing || (reductions_ != seen && !share_ && !answer_)) return;
  const NoGrad no_grad;
  start_pass({}, std::exchange(next_weight_, {}).value_or(batch_is_new_ ? weight_ : 0), true);
  on_pass_end();
}

void GradientReducer::on_pass_start(std::span<const int> slots) {
  weight_ = std::exchange(next_weight_, {}).value_or(weight_);
  start_pass(slots, weight_, syncs_);
}

void GradientReducer::start_pass(std::span<const int> slots, double weight, bool syncs) {
  receive_roll_call(true);
  in_flight_.clear();  // Left by a pass that threw.
  if (!buckets_.fit(parameters_)) {
    buckets_ = GradientBuckets(parameters_, comm_, options_.bucket_bytes);
  }

  batch_is_new_ = false;
  pass_syncs_ = syncs;
  pass_has_gradients_ = !slots.empty();
  accepts_ = true;
  next_bucket_ = 0;
  outstanding_.assign(buckets_.all().size(), 0);
  has_gradient_.clear();
  for (const Tensor& x : parameters_) has_gradient_.push_back(x.grad().defined() ? 1 : 0);
  for (const int slot : slots) {
    has_gradient_[slot] = 1;
    ++outstanding_[buckets_.bucket_of(slot)];
  }
  unanswered_weight_ = weight;
  send_roll_call(weight);
  // Gradients can be added to unreduced ones only once both count for the same.
  if (share_) receive_roll_call(true);
}

void GradientReducer::send_roll_call(double weight) {
  auto* entries = roll_call_.data<double>();
  entries[total_weight] = weight;
  entries[ranks_syncing] = pass_syncs_ ? 1 : 0;
  std::copy(has_gradient_.begin(), has_gradient_.end(), entries + first_parameter);
  answer_ = comm_.iallreduce(roll_call_);
}

bool GradientReducer::receive_roll_call(bool block) {
  while (answer_) {
    if (!block && !answer_->test()) return false;
    const double* entries = std::exchange(answer_, {})->wait().data<double>();
    if (const auto weight = std::exchange(unanswered_weight_, {})) {
      const double total = entries[total_weight];
      adopt_share(total > 0 ? *weight / total : 1.0 / comm_.size());
    }
    // Ranks with more micro-batches than this one still need an answer for each.
    if (pass_syncs_ && entries[ranks_syncing] < comm_.size()) send_roll_call(0);
  }
  return true;
}

void GradientReducer::adopt_share(double share) {
  if (share_ && (share == 0 || !pass_has_gradients_)) {
    accepts_ = false;
    return;
  }
  if (share_ && share != *share_) {
    for (const GradientBuckets::Bucket& bucket : buckets_.all()) {
      *share_ == 0 ? bucket.flat.zero_() : bucket.flat *= *share_ / share;
    }
  }
  share_ = share;
}

bool GradientReducer::is_used(int slot) const {
  return roll_call_.data<double>()[first_parameter + slot] > 0;
}

void GradientReducer::on_leaf_done(int slot) {
  if (--outstanding_[buckets_.bucket_of(slot)] > 0 || !pass_syncs_ || !options_.overlap) return;
  if (receive_roll_call(false)) launch_ready_buckets();
}

void GradientReducer::launch_ready_buckets() {
  for (; next_bucket_ < outstanding_.size() && outstanding_[next_bucket_] == 0; ++next_bucket_) {
    const GradientBuckets::Bucket& bucket = buckets_.all()[next_bucket_];
    bool any_used = false;
    for (const int slot : bucket.slots) {
      if (!is_used(slot)) continue;
      any_used = true;
      AutogradMeta& meta = autograd_meta(parameters_[slot]);
      if (!meta.grad.defined()) meta.grad = meta.grad_home.zero_();
    }
    if (!any_used) continue;
    if (options_.overlap) {
      in_flight_.push_back(comm_.iweighted_sum(bucket.flat, share_.value_or(0)));
    } else {
      comm_.weighted_sum(bucket.flat, share_.value_or(0));
    }
  }
}

void GradientReducer::on_pass_end() {
  if (!pass_syncs_) return;
  receive_roll_call(true);
  launch_ready_buckets();
  for (Pending<Tensor>& bucket : in_flight_) bucket.wait();
  in_flight_.clear();
  share_.reset();
  ++reductions_;
}

}  // namespace hearth::detail
