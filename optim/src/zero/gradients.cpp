#include "zero/gradients.hpp"

#include <algorithm>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "comm/sharding.hpp"
#include "zero/weights.hpp"

namespace hearth::detail {
namespace {

/// Of those that are freed: one fills while the other is sent.
constexpr std::size_t buckets_at_once = 2;

}  // namespace

ShardedGradients::ShardedGradients(const ShardLayout& layout, Communicator traffic,
                                   const Options& options)
    : layout_(layout), traffic_(std::move(traffic)), options_(options), used_(layout.slot_count()) {
  for (int number = 0; number < layout.bucket_count(); ++number) {
    positions_.push_back(static_cast<int>(buckets_.size()));
    if (!layout.bucket(number).trainable) continue;
    Bucket& bucket = buckets_.emplace_back(Bucket{number});
    if (keeps_flats()) bucket.flat = empty_flat(layout.bucket(number).size);
    if (!sums_in_place()) bucket.sum = empty_sum(number);
  }
  if (!keeps_flats()) make_spares();
}

ShardedGradients::~ShardedGradients() {
  for (int slot = 0; slot < layout_.slot_count(); ++slot) {
    AutogradMeta& meta = autograd_meta(layout_.parameter(slot));
    meta.grad = Tensor();
    meta.grad_home = Tensor();
  }
}

bool ShardedGradients::sums_in_place() const {
  return keeps_flats() && options_.sum_dtype == options_.dtype &&
         options_.sum_device == options_.device;
}

Tensor ShardedGradients::empty_flat(Index size) const {
  if (options_.device.is_gpu() || !is_worth_sharing(size)) {
    return Tensor::empty({size}, {options_.dtype, options_.device});
  }
  return traffic_.empty_shared({size}, options_.dtype);
}

Tensor ShardedGradients::empty_sum(int number) const {
  const Shape shape{layout_.owned(number).length};
  if (options_.pins_sums && options_.sum_device != options_.device) {
    return empty_staging(shape, options_.sum_dtype, options_.device);
  }
  return Tensor::empty(shape, {options_.sum_dtype, options_.sum_device});
}

void ShardedGradients::make_spares() {
  if (options_.device.is_gpu() || traffic_.node_count() == traffic_.size()) return;
  std::vector<Index> sizes;
  sizes.reserve(buckets_.size());
  for (const Bucket& bucket : buckets_) sizes.push_back(layout_.bucket(bucket.number).size);
  std::sort(sizes.begin(), sizes.end(), std::greater<>());
  while (sizes.size() > buckets_at_once) sizes.pop_back();
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    if (is_worth_sharing(*size)) spares_.push_back(empty_flat(*size));
  }
}

Tensor ShardedGradients::borrow_flat(int number) {
  const ShardLayout::Bucket& bucket = layout_.bucket(number);
  while (in_flight_.size() >= buckets_at_once) finish_oldest();
  // Among layers, a resident bucket holds small tensors of many, so it is open for long.
  const bool lingers = bucket.resident && layout_.has_layers();
  while (!lingers && is_worth_sharing(bucket.size) && !spares_.empty()) {
    for (const Tensor& spare : spares_) {
      const bool is_free = impl(spare).storage.use_count() == 1;
      if (is_free && spare.size() >= bucket.size) return spare.narrow(0, 0, bucket.size);
    }
    if (in_flight_.empty()) break;
    finish_oldest();
  }
  return Tensor::empty({bucket.size}, {options_.dtype, options_.device});
}

std::vector<std::vector<int>> ShardedGradients::buckets() const {
  std::vector<std::vector<int>> slots;
  slots.reserve(buckets_.size());
  for (const Bucket& bucket : buckets_) slots.push_back(layout_.bucket(bucket.number).slots);
  return slots;
}

// Further passes of one micro-batch add to it, as the terms of one loss would.
double ShardedGradients::weigh_pass(double total_weight) {
  if (total_weight == 0) return 0;
  if (first_weight_ == 0) first_weight_ = total_weight;
  if (micro_batch_share_ == 0) {
    micro_batch_share_ = total_weight / first_weight_;
    total_share_ += micro_batch_share_;
  }
  return micro_batch_share_;
}

double ShardedGradients::divisor() const {
  return loss_scale_ * (total_share_ > 0 ? total_share_ : 1);
}

Tensor ShardedGradients::sum(int slot) const {
  return layout_.in_owned(slot, buckets_[positions_[layout_.bucket_of(slot)]].sum);
}

void ShardedGradients::open(int position) {
  Bucket& bucket = buckets_[position];
  if (!options_.contiguous || std::exchange(bucket.is_open, true)) return;
  if (bucket.has_sum && sums_in_place() && may_overlap(bucket.sum, bucket.flat)) {
    bucket.sum = bucket.sum.clone();
  }
  if (!bucket.flat.defined()) bucket.flat = borrow_flat(bucket.number);
  for (const int slot : layout_.bucket(bucket.number).slots) {
    const Tensor& x = layout_.parameter(slot);
    autograd_meta(x).grad_home = layout_.in_whole(slot, bucket.flat);
    x.set_grad(x.grad());
  }
}

void ShardedGradients::send(int position, double share, FunctionRef<bool(int slot)> is_used) {
  Bucket& bucket = buckets_[position];
  open(position);
  if (!bucket.flat.defined()) bucket.flat = borrow_flat(bucket.number);
  for (const int slot : layout_.bucket(bucket.number).slots) {
    AutogradMeta& meta = autograd_meta(layout_.parameter(slot));
    const Tensor place = layout_.in_whole(slot, bucket.flat);
    meta.grad.defined() ? place.copy_(meta.grad) : place.zero_();
    meta.grad = Tensor();
    meta.grad_home = Tensor();
    if (is_used(slot)) used_[slot] = true;
  }
  bucket.is_open = false;

  const Tensor sent = bucket.flat.astype(options_.wire);
  if (!keeps_flats()) bucket.flat = Tensor();
  Transfer transfer{position, layout_.owned_part(bucket.number, sent)};
  if (options_.scatters) {
    const bool lands_in_sum = !bucket.has_sum && !sums_in_place() &&
                              options_.sum_dtype == options_.wire &&
                              options_.sum_device == options_.device;
    if (lands_in_sum) transfer.result = bucket.sum;
    transfer.request = iweighted_scatter(traffic_, sent, share,
                                         layout_.bucket(bucket.number).counts, transfer.result);
  } else {
    transfer.whole = traffic_.iweighted_sum(sent, share);
  }
  in_flight_.push_back(std::move(transfer));
  if (!options_.overlaps) finish();
}

void ShardedGradients::finish_oldest() {
  Transfer transfer = std::move(in_flight_.front());
  in_flight_.pop_front();
  transfer.request.wait();
  transfer.whole.wait();
  Bucket& bucket = buckets_[transfer.bucket];
  if (!std::exchange(bucket.has_sum, true)) {
    if (sums_in_place()) bucket.sum = layout_.owned_part(bucket.number, bucket.flat);
    bucket.sum.copy_(transfer.result);
    return;
  }
  fuse_into(
      bucket.sum,
      [dtype = options_.sum_dtype](Expr sum, Expr more) {
        return (sum.astype(compute_dtype(dtype)) + more.astype(compute_dtype(dtype))).astype(dtype);
      },
      bucket.sum, transfer.result.to(options_.sum_device));
}

void ShardedGradients::finish() {
  while (!in_flight_.empty()) finish_oldest();
}

void ShardedGradients::clear() {
  finish();
  for (Bucket& bucket : buckets_) bucket.has_sum = false;
  used_.assign(used_.size(), false);
  first_weight_ = micro_batch_share_ = total_share_ = 0;
}

}  // namespace hearth::detail
