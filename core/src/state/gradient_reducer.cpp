#include "state/gradient_reducer.hpp"

#include <algorithm>
#include <cmath>
#include <hearth/core/capture.hpp>
#include <hearth/core/elementwise.hpp>
#include <map>
#include <numeric>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "state/replicas.hpp"

namespace hearth::detail {
namespace {

// The entries of a roll call, each summed over ranks.
constexpr int total_weight = 0;
constexpr int ranks_syncing = 1;
constexpr int ranks_passing = 1;  // In its place with a carrier, where all sync alike.
constexpr int first_parameter = 2;

/// How many forward passes may lie between a batch's own and its backward pass.
constexpr std::size_t batches_remembered = 4096;

std::shared_ptr<GradientReducer> reducer_of(const Tensor& parameter) {
  return std::dynamic_pointer_cast<GradientReducer>(autograd_meta(parameter).observer.lock());
}

}  // namespace

GradientReducer::GradientReducer(std::vector<Tensor> parameters, const Communicator& comm,
                                 const Options& options)
    : parameters_(std::move(parameters)),
      comm_(comm.duplicate()),
      options_(options),
      reduced_(parameters_.size()),
      roll_call_(Tensor::empty({first_parameter + std::ssize(parameters_)}, {float64, cpu})) {}

GradientReducer::GradientReducer(std::vector<Tensor> parameters, Communicator comm, bool overlap,
                                 std::shared_ptr<GradientCarrier> carrier)
    : parameters_(std::move(parameters)),
      comm_(std::move(comm)),
      options_{overlap || carrier->frees_buckets(), 0, std::nullopt},
      carrier_(std::move(carrier)),
      buckets_(carrier_->buckets(), parameters_.size()),
      reduced_(parameters_.size()),
      roll_call_(Tensor::empty({first_parameter + std::ssize(parameters_)}, {float64, cpu})) {}

void GradientReducer::observe(bool steal) {
  const auto is_an_engines = [&](const Tensor& x) {
    const auto owner = reducer_of(x);
    return owner && owner.get() != this && owner->carrier_;
  };
  if (steal && std::any_of(parameters_.begin(), parameters_.end(), is_an_engines)) {
    fail<ValueError>("DataParallel: a parameter belongs to an Engine; destroy that first");
  }
  for (int slot = 0; slot < std::ssize(parameters_); ++slot) {
    AutogradMeta& meta = autograd_meta(parameters_[slot]);
    if (!steal && !meta.observer.expired()) continue;
    meta.observer = weak_from_this();
    meta.observer_slot = slot;
  }
}

void GradientReducer::start_batch(double weight) {
  if (is_being_recorded()) {
    repeat_in_replays([self = shared_from_this(), weight] { self->start_batch(weight); });
  }
  if (batches_.size() == batches_remembered) batches_.pop_front();
  batches_.push_back({next_sequence(), weight});
  batch_is_new_ = true;
}

void GradientReducer::override_weight(double weight) {
  if (!std::isfinite(weight) || weight < 0) {
    fail<ValueError>("set_batch_weight: the weight must be finite and at least 0, not {}", weight);
  }
  repeat_in_replays([self = shared_from_this(), weight] { self->next_weight_ = weight; });
  next_weight_ = weight;
}

void GradientReducer::set_sync(bool syncs) {
  repeat_in_replays([self = shared_from_this(), syncs] { self->syncs_ = syncs; });
  syncs_ = syncs;
}

void GradientReducer::make_batch_global(std::uint64_t start, double weight) {
  refuse_recording("train a wrapped module on a DNDarray");
  // A child that is called on its own starts no batch.
  if (batches_.back().start < start) {
    start_batch(weight);
    batches_.back().start = start;
  }
  for (auto batch = batches_.rbegin(); batch != batches_.rend() && batch->start >= start; ++batch) {
    *batch = {batch->start, weight, true};
  }
}

void GradientReducer::complete_gradients(std::span<const Tensor> parameters) {
  struct Owner {
    std::shared_ptr<GradientReducer> reducer;
    bool reduced = false;
  };
  std::map<std::uint64_t, Owner, std::greater<>> owners;  // In the order of a backward pass.
  for (const Tensor& x : parameters) {
    const auto reducer = reducer_of(x);
    if (!reducer) continue;
    if (reducer->carrier_) {
      fail<ValueError>(
          "these parameters' gradients are in an Engine's care: call its step(), and set "
          "gradient_clipping to clip them");
    }
    Owner& owner = owners[reducer->sequence];
    owner = {reducer, owner.reduced || reducer->reduced_[autograd_meta(x).observer_slot]};
  }
  for (const auto& entry : owners) entry.second.reducer->catch_up(entry.second.reduced);
}

void GradientReducer::expect_new_gradients(std::span<const Tensor> parameters) {
  if (is_being_recorded()) {
    repeat_in_replays(
        [all = std::vector(parameters.begin(), parameters.end())] { expect_new_gradients(all); });
  }
  for (const Tensor& x : parameters) {
    if (const auto reducer = reducer_of(x))
      reducer->reduced_[autograd_meta(x).observer_slot] = false;
  }
}

void GradientReducer::catch_up(bool reduced) {
  const NoGrad no_grad;
  if (reduction_ == Reduction::interrupted) return finish_interrupted_reduction();
  if (rests()) {
    next_weight_.reset();
    batch_is_new_ = false;
    return;
  }
  if (reduction_ == Reduction::running || (reduced && !share_ && !answer_)) return;
  run_empty_pass(true);
}

void GradientReducer::run_empty_pass(bool syncs) {
  const double weight = batch_is_new_ ? batches_.back().weight : 0;
  if (batch_is_new_ && batches_.back().is_global) next_weight_.reset();
  start_pass({}, std::exchange(next_weight_, {}).value_or(weight), syncs);
  on_pass_end();
}

void GradientReducer::join() {
  const NoGrad no_grad;
  if (reduction_ == Reduction::interrupted) finish_interrupted_reduction();
  if (!has_passed_) run_empty_pass(syncs_);
  receive_roll_call(true);
  has_passed_ = batch_is_new_ = false;
}

void GradientReducer::join_passes_so_far() {
  if (has_passed_) return join();
  const std::optional<double> next_weight = next_weight_;
  const bool batch_is_new = batch_is_new_;
  only_joins_ = true;
  join();
  if (roll_call_.data<double>()[ranks_passing] > 0) return;
  next_weight_ = next_weight;
  batch_is_new_ = batch_is_new;
}

void GradientReducer::discard() {
  join_passes_so_far();
  drop_gradients();
  share_.reset();
}

void GradientReducer::on_pass_start(std::span<const int> slots, std::uint64_t last_use) {
  const auto batch = std::find_if(batches_.rbegin(), batches_.rend() - 1,
                                  [&](const Batch& known) { return known.start < last_use; });
  const Index age = batch - batches_.rbegin();
  if (!is_being_recorded()) return start_batch_pass(slots, age);

  if (carrier_) refuse_recording("use an Engine");
  const auto accepted = std::make_shared<std::optional<bool>>();
  const auto start = [self = shared_from_this(), all = std::vector(slots.begin(), slots.end()), age,
                      accepted] {
    self->start_batch_pass(all, age);
    if (std::exchange(*accepted, self->accepts_).value_or(self->accepts_) != self->accepts_) {
      fail<ValueError>("capture: the step's batch weight changed to or from 0 within no_sync");
    }
  };
  if (comm_.size() > 1) return outside_capture(start);
  // Alone it has no work for the GPU, so one graph can hold the forward and the backward pass.
  run_ahead(start);
  repeat_in_replays(start);
}

void GradientReducer::start_batch_pass(std::span<const int> slots, Index age) {
  if (reduction_ == Reduction::interrupted) {
    finish_interrupted_reduction();
    drop_gradients();
  }
  Batch& batch = batches_.rbegin()[age];
  if (batch.is_global) next_weight_.reset();
  batch.weight = std::exchange(next_weight_, {}).value_or(batch.weight);
  if (rests()) {
    pass_syncs_ = false;
    accepts_ = true;
    batch_is_new_ = false;
    return;
  }
  start_pass(slots, batch.weight, syncs_);
}

void GradientReducer::start_pass(std::span<const int> slots, double weight, bool syncs) {
  receive_roll_call(true);
  if (!carrier_ && !buckets_.fit(parameters_)) {
    buckets_ = GradientBuckets(parameters_, comm_, options_.bucket_bytes, buckets_);
  }
  if (std::any_of(slots.begin(), slots.end(),
                  [&](int slot) { return buckets_.bucket_of(slot) < 0; })) {
    fail<ValueError>("backward: a parameter was thawed after its Engine was made; make a new one");
  }

  if (syncs) reduction_ = Reduction::running;
  batch_is_new_ = false;
  has_passed_ = true;
  pass_syncs_ = syncs;
  pass_has_gradients_ = !slots.empty();
  accepts_ = true;
  next_bucket_ = next_piece_ = 0;
  panels_done_.assign(buckets_.all().size(), 0);
  outstanding_.assign(buckets_.all().size(), 0);
  order_.resize(buckets_.all().size());
  std::iota(order_.begin(), order_.end(), 0);
  has_gradient_.clear();
  for (const Tensor& x : parameters_) has_gradient_.push_back(x.grad().defined() ? 1 : 0);
  double turn = 0;
  for (const int slot : slots) {
    has_gradient_[slot] = ++turn;
    ++outstanding_[buckets_.bucket_of(slot)];
  }
  unanswered_weight_ = weight;
  send_roll_call(weight);
  // Gradients can be added to unreduced ones only once both count for the same.
  if (share_) receive_roll_call(true);
  if (carrier_ && carrier_->frees_buckets()) order_by_completion();
}

// A bucket that is complete late would otherwise keep all those behind it in memory.
void GradientReducer::order_by_completion() {
  receive_roll_call(true);
  const double* turns = roll_call_.data<double>() + first_parameter;
  std::vector<double> last(order_.size());
  for (const int number : order_) {
    for (const int slot : buckets_.all()[number].slots) {
      last[number] = std::max(last[number], turns[slot]);
    }
  }
  std::stable_sort(order_.begin(), order_.end(), [&](int a, int b) { return last[a] < last[b]; });
}

void GradientReducer::on_gradient_due(int slot) {
  if (carrier_) carrier_->open(buckets_.bucket_of(slot));
}

void GradientReducer::send_roll_call(double weight) {
  auto* entries = roll_call_.data<double>();
  entries[total_weight] = weight;
  entries[ranks_syncing] = pass_syncs_ ? 1 : 0;
  if (carrier_) entries[ranks_passing] = std::exchange(only_joins_, false) ? 0 : 1;
  std::copy(has_gradient_.begin(), has_gradient_.end(), entries + first_parameter);
  answer_ = comm_.iallreduce(roll_call_);
}

bool GradientReducer::receive_roll_call(bool block) {
  while (answer_) {
    if (!block && !answer_->test()) return false;
    const double* entries = std::exchange(answer_, {})->wait().data<double>();
    if (const auto weight = std::exchange(unanswered_weight_, {})) {
      const double total = carrier_ && entries[ranks_passing] == 0 ? 0 : entries[total_weight];
      const double share = total > 0 ? *weight / total : 1.0 / comm_.size();
      adopt_share(carrier_ ? share * carrier_->weigh_pass(total) : share);
    }
    // Ranks with more micro-batches than this one still need an answer for each.
    if (!carrier_ && pass_syncs_ && entries[ranks_syncing] < comm_.size()) send_roll_call(0);
  }
  return true;
}

void GradientReducer::adopt_share(double share) {
  if (share_ && (share == 0 || !pass_has_gradients_)) {
    accepts_ = false;
    return;
  }
  if (share_ && share != *share_) {
    for (const Tensor& x : parameters_) {
      if (Tensor gradient = x.grad(); gradient.defined()) {
        *share_ == 0 ? gradient.zero_() : gradient *= *share_ / share;
      }
    }
  }
  share_ = share;
}

bool GradientReducer::is_used(int slot) const {
  return roll_call_.data<double>()[first_parameter + slot] > 0;
}

// The same in both modes, since a matrix product's bits may depend on its shape.
Index GradientReducer::panel_rows(int slot) const {
  if (!pass_syncs_ || !accepts_) return 0;
  const GradientBuckets::Bucket& bucket = buckets_.all()[buckets_.bucket_of(slot)];
  return slot == bucket.slots.back() ? bucket.panel_rows : 0;
}

void GradientReducer::on_panel_done(int slot) {
  ++panels_done_[buckets_.bucket_of(slot)];
  launch_during_pass();
}

void GradientReducer::on_leaf_done(int slot) {
  if (!pass_syncs_) return;
  --outstanding_[buckets_.bucket_of(slot)];
  launch_during_pass();
}

void GradientReducer::launch_during_pass() {
  if (is_being_recorded()) return;
  if (options_.overlap && ready_pieces() > next_piece_ && receive_roll_call(false)) {
    launch_ready_buckets();
  }
}

std::size_t GradientReducer::ready_pieces() const {
  if (next_bucket_ == outstanding_.size()) return 0;
  const int number = order_[next_bucket_];
  const GradientBuckets::Bucket& bucket = buckets_.all()[number];
  if (outstanding_[number] == 0) return bucket.pieces.size();
  // Panels count while their matrix is all that the bucket waits for.
  const bool matrix_is_due = autograd_meta(parameters_[bucket.slots.back()]).uses_left > 0;
  return outstanding_[number] == 1 && matrix_is_due ? panels_done_[number] : 0;
}

bool GradientReducer::fill_gaps(const GradientBuckets::Bucket& bucket) {
  bool any_used = false;
  for (const int slot : bucket.slots) {
    if (!is_used(slot)) continue;
    any_used = true;
    if (carrier_ || (slot == bucket.slots.back() && outstanding_[order_[next_bucket_]] > 0))
      continue;
    AutogradMeta& meta = autograd_meta(parameters_[slot]);
    if (!meta.grad.defined() && meta.grad_home.defined()) meta.grad = meta.grad_home.zero_();
  }
  return any_used;
}

void GradientReducer::send(int number, std::size_t piece) {
  const Tensor& values = buckets_.all()[number].pieces[piece];
  if (carrier_) {
    carrier_->send(number, unreduced_share(), [&](int slot) { return is_used(slot); });
  } else if (options_.overlap) {
    in_flight_.push_back(comm_.iweighted_sum(values, unreduced_share(), options_.wire));
  } else {
    comm_.weighted_sum(values, unreduced_share(), options_.wire);
  }
}

void GradientReducer::launch_ready_buckets() {
  for (std::size_t ready = ready_pieces(); ready > next_piece_; ready = ready_pieces()) {
    const GradientBuckets::Bucket& bucket = buckets_.all()[order_[next_bucket_]];
    if (next_piece_ == 0 && !fill_gaps(bucket)) next_piece_ = bucket.pieces.size();
    for (; next_piece_ < ready; ++next_piece_) send(order_[next_bucket_], next_piece_);
    if (next_piece_ < bucket.pieces.size()) return;
    ++next_bucket_;
    next_piece_ = 0;
  }
}

// A graph cannot stop for a bucket, so all of them go out after it.
void GradientReducer::finish_recorded_pass() {
  if (!pass_syncs_) return;
  for (const Tensor& x : parameters_) {
    // The homes may be younger than the graph.
    AutogradMeta& meta = autograd_meta(x);
    if (meta.grad.defined() && meta.grad_home.defined() && !meta.grad.is(meta.grad_home)) {
      meta.grad = meta.grad_home.copy_(meta.grad);
    }
  }
  std::fill(outstanding_.begin(), outstanding_.end(), 0);
  on_pass_end();
}

void GradientReducer::on_pass_end() {
  if (is_being_recorded() && comm_.size() > 1) {
    return outside_capture([self = shared_from_this()] { self->finish_recorded_pass(); });
  }
  if (!pass_syncs_) return;
  receive_roll_call(true);
  launch_ready_buckets();
  for (Pending<Tensor>& bucket : in_flight_) bucket.wait();
  in_flight_.clear();
  if (carrier_) carrier_->finish();
  copy_small_from_first_rank(statistics_, comm_);
  share_.reset();
  reduced_.assign(parameters_.size(), true);
  reduction_ = Reduction::idle;
}

void GradientReducer::on_pass_failed() {
  if (reduction_ != Reduction::running) return;
  reduction_ = Reduction::interrupted;
  drop_gradients();  // Some are in flight, and nothing may write to those.
}

// The other ranks may have sent any number of buckets, so only sending all puts them back in step.
void GradientReducer::finish_interrupted_reduction() {
  std::fill(outstanding_.begin(), outstanding_.end(), 0);
  if (next_piece_ > 0) {
    const std::vector<Tensor>& pieces = buckets_.all()[order_[next_bucket_]].pieces;
    for (std::size_t piece = next_piece_; piece < pieces.size(); ++piece) pieces[piece].zero_();
  }
  on_pass_end();
  for (int slot = 0; slot < std::ssize(parameters_); ++slot) {
    AutogradMeta& meta = autograd_meta(parameters_[slot]);
    if (buckets_.holds(slot) && is_used(slot)) meta.grad = meta.grad_home;
  }
}

void GradientReducer::drop_gradients() {
  for (const Tensor& x : parameters_) x.set_grad({});
}

}  // namespace hearth::detail
