#include "zero/weights.hpp"

#include <hearth/core/grad_mode.hpp>

#include "base/check.hpp"
#include "comm/sharding.hpp"
#include "masters.hpp"
#include "zero/absent_parameter.hpp"

namespace hearth::detail {

ShardedWeights::ShardedWeights(const ShardLayout& layout, Communicator traffic,
                               const Options& options)
    : layout_(layout),
      traffic_(std::move(traffic)),
      options_(options),
      homes_(layout.slot_count()) {
  // A bucket at a time, so that the model is never held twice.
  for (int number = 0; number < layout.bucket_count(); ++number) {
    const Store& store = stores_.emplace_back(make_store(number));
    for (const int slot : layout.bucket(number).slots) {
      const Tensor& x = layout.parameter(slot);
      const DNDarray* shards = shards_of(x);
      assign(slot, shards != nullptr ? StateDict::Value(*shards) : x);
      x.set_grad({});
      if (store.whole.defined()) {
        x.set_data(layout.in_whole(slot, store.whole));
      } else {
        make_absent(x, layout.name(slot), layout.spread(slot, layout.in_owned(slot, store.owned)),
                    options.device);
      }
      homes_[slot] = impl(x).storage;
    }
    empty_cache(options.device);
  }
  publish(std::vector(layout.bucket_count(), true));
}

Tensor ShardedWeights::empty_on(Device device, Index size, DType dtype, bool pinned) const {
  if (pinned && device != options_.device) return empty_staging({size}, dtype, options_.device);
  return Tensor::empty({size}, {dtype, device});
}

Tensor ShardedWeights::empty_weights(Index size, Index bucket_size) const {
  const bool shares = options_.device.is_cpu() && layout_.is_sharded() &&
                      traffic_.node_count() == 1 && is_worth_sharing(bucket_size);
  return shares ? traffic_.empty_shared({size}, options_.dtype)
                : Tensor::empty({size}, {options_.dtype, options_.device});
}

ShardedWeights::Store ShardedWeights::make_store(int number) const {
  const ShardLayout::Bucket& bucket = layout_.bucket(number);
  const Index length = layout_.owned(number).length;
  Store store;
  if (bucket.resident) {
    store.whole = empty_weights(bucket.size, bucket.size);
    store.owned = layout_.owned_part(number, store.whole);
  } else if (options_.offloads && options_.device.is_gpu()) {
    store.owned = empty_on(cpu, length, options_.dtype, options_.pins_weights);
  } else {
    store.owned = empty_weights(length, bucket.size);
  }
  store.master = store.output = store.owned;
  if (!bucket.trainable) return store;

  const bool converts = options_.master_dtype != options_.dtype;
  const bool moves = options_.master_device != store.owned.device();
  // Only what is copied between devices gains from being pinned.
  if (moves) {
    store.master = store.output =
        empty_on(options_.master_device, length, options_.dtype, options_.pins_masters);
  }
  if (converts)
    store.master = empty_on(options_.master_device, length, options_.master_dtype, false);
  return store;
}

Tensor ShardedWeights::master(int slot) const {
  return layout_.in_owned(slot, stores_[layout_.bucket_of(slot)].master);
}

Tensor ShardedWeights::output(int slot) const {
  const Store& store = stores_[layout_.bucket_of(slot)];
  return store.output.is(store.master) ? Tensor() : layout_.in_owned(slot, store.output);
}

void ShardedWeights::check_in_place(const char* op) const {
  for (int slot = 0; slot < layout_.slot_count(); ++slot) {
    if (homes_[slot].lock() == impl(layout_.parameter(slot)).storage) continue;
    fail<ValueError>(
        "{}: the parameter \"{}\" has been moved or converted since the Engine was made, or is "
        "still held by GatheredParameters",
        op, layout_.name(slot));
  }
}

void ShardedWeights::follow_edits() {
  for (Store& store : stores_) {
    const std::uint64_t version = impl(store.owned).storage->version;
    if (store.master.is(store.owned) || std::exchange(store.seen, version) == version) continue;
    if (!store.output.is(store.owned)) store.output.copy_(store.owned);
    if (!store.output.is(store.master)) {
      fuse_into(store.master, newest_of, store.master, store.output);
    }
  }
}

void ShardedWeights::assign(int slot, const StateDict::Value& values) {
  const NoGrad no_grad;
  const Tensor best = master(slot).copy_(layout_.piece_of(slot, values));
  if (const Tensor rounded = output(slot); rounded.defined()) rounded.copy_(best);
}

void ShardedWeights::publish(const std::vector<bool>& changed_buckets) {
  // Each may need staging memory of its size.
  constexpr std::size_t most_in_flight = 4;
  std::vector<Request> gathers;
  for (int number = 0; number < layout_.bucket_count(); ++number) {
    if (!changed_buckets[number]) continue;
    const Store& store = stores_[number];
    if (!store.output.is(store.owned)) store.owned.copy_(store.output);
    if (!store.whole.defined() || !layout_.is_sharded()) continue;
    if (gathers.size() >= most_in_flight) gathers[gathers.size() - most_in_flight].wait();
    gathers.push_back(iallgather_into(traffic_, store.owned, store.whole,
                                      layout_.bucket(number).counts, "new weights"));
  }
  for (Request& gather : gathers) gather.wait();
  for (int number = 0; number < layout_.bucket_count(); ++number) {
    Store& store = stores_[number];
    if (changed_buckets[number]) store.seen = impl(store.owned).storage->version;
  }
  ++version_;
}

void ShardedWeights::hand_back() {
  for (int number = 0; number < layout_.bucket_count(); ++number) {
    for (const int slot : layout_.bucket(number).slots) {
      const Tensor& x = layout_.parameter(slot);
      const DNDarray* shards = shards_of(x);
      x.set_data(shards != nullptr ? gather(*shards).reshape(x.shape()).to(x.device())
                                   : x.detach().clone());
    }
    stores_[number] = {};
  }
}

}  // namespace hearth::detail
