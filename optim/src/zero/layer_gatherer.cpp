#include "zero/layer_gatherer.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "comm/bytes.hpp"
#include "comm/sharding.hpp"

namespace hearth::detail {
namespace {

/// More elements ahead would hide no more of the traffic, and only take memory.
constexpr Index ample_prefetch = Index{1} << 21;
constexpr std::size_t farthest_lookahead = 64;

std::string describe(std::span<const int> order) {
  std::uint64_t digest = 0;
  for (const int block : order) digest = mix(digest, block);
  return fmt::format("{} uses of layers in the order with checksum {:016x}", order.size(), digest);
}

}  // namespace

// Views that outlive the loan keep the memory, and are ordinary tensors from then on.
LayerGatherer::Gathered::~Gathered() {
  if (whole.defined()) impl(whole).storage->loan = nullptr;
}

LayerGatherer::LayerGatherer(const ShardLayout& layout, const ShardedWeights& weights,
                             const Options& options)
    : layout_(layout), weights_(weights), options_(options), comm_(layout.comm().duplicate()) {}

void LayerGatherer::follow(std::vector<int> plan) {
  plan_ = std::move(plan);
  next_ = horizon_ = 0;
}

void LayerGatherer::start_forward() {
  guarded([&] {
    for (auto& entry : gathered_) entry.second.arrival.wait();
  });
  gathered_.clear();
  in_forward_ = true;
  follow(std::exchange(forward_order_, {}));
  guarded([&] { prefetch(); });
}

void LayerGatherer::end_forward() {
  settle("the end of a forward pass with " + describe(forward_order_));
}

void LayerGatherer::settle(const std::string& activity) {
  in_forward_ = false;
  follow({});
  guarded([&] {
    for (auto& entry : gathered_) entry.second.arrival.wait();
    meet_about(comm_, activity);
  });
  gathered_.clear();
}

void LayerGatherer::on_pass_start(std::span<const int> blocks) {
  settle("a backward pass with " + describe(blocks));
  follow({blocks.begin(), blocks.end()});
  guarded([&] { prefetch(); });
}

void LayerGatherer::start_gather(int block) {
  const ShardLayout::Bucket& bucket = layout_.bucket(block);
  const ShardedWeights::Options& kind = weights_.options();
  const Tensor whole = Tensor::empty({bucket.size}, {kind.dtype, kind.device});
  Tensor own = weights_.owned(block);
  if (own.device() != whole.device()) own = layout_.owned_part(block, whole).copy_(own);
  Request arrival = iallgather_into(comm_, own, whole, bucket.counts,
                                    fmt::format("\"{}\"", layout_.name(bucket.slots.back())));
  Gathered& gathered = gathered_[block];
  gathered.whole = whole;
  gathered.arrival = std::move(arrival);
}

void LayerGatherer::prefetch() {
  Index live = 0;
  Index ahead = 0;
  for (const auto& [block, gathered] : gathered_) {
    live += gathered.whole.size();
    ahead += gathered.users == 0 ? gathered.whole.size() : 0;
  }
  const std::size_t end = std::min(plan_.size(), next_ + farthest_lookahead);
  for (horizon_ = next_; horizon_ < end; ++horizon_) {
    const int block = plan_[horizon_];
    if (gathered_.contains(block)) continue;
    const Index size = layout_.bucket(block).size;
    if (ahead >= std::min(options_.prefetch, ample_prefetch) || live + size > options_.max_live)
      break;
    start_gather(block);
    live += size;
    ahead += size;
  }
}

void LayerGatherer::acquire(int block) {
  if (in_forward_) forward_order_.push_back(block);
  if (next_ < plan_.size() && plan_[next_] == block) {
    ++next_;
  } else {
    follow({});
  }
  guarded([&] {
    if (!gathered_.contains(block)) start_gather(block);
    Gathered& gathered = gathered_[block];
    ++gathered.users;
    prefetch();
    gathered.arrival.wait();
  });
  Gathered& gathered = gathered_[block];
  if (gathered.users > 1) return;
  Storage& storage = *impl(gathered.whole).storage;
  storage.loan = std::make_shared<Loan>(Loan{weak_from_this(), block, impl(gathered.whole).data});
  for (const int slot : layout_.bucket(block).slots) {
    const Tensor& x = layout_.parameter(slot);
    if (shards_of(x) != nullptr) {
      gathered.parameters.emplace_back(x, layout_.in_whole(slot, gathered.whole));
    }
  }
}

void LayerGatherer::release(int block) {
  const auto found = gathered_.find(block);
  if (found == gathered_.end() || --found->second.users > 0) return;
  found->second.parameters.clear();
  const auto soon = std::span(plan_).subspan(next_, horizon_ - next_);
  if (std::find(soon.begin(), soon.end(), block) == soon.end()) gathered_.erase(found);
}

const Tensor& LayerGatherer::values(int block) const { return gathered_.at(block).whole; }

void LayerGatherer::guarded(const std::function<void()>& communicate) {
  try {
    communicate();
  } catch (const CommError& error) {
    if (!is_disagreement(error)) throw;
    get_back_in_step();
    fail<CommError>(
        "at ZeRO stage 3 all ranks must call the same layers in the same order, and run the same "
        "backward passes, but {}",
        error.what());
  }
}

// Some ranks have started more gathers than others. Each meets those with barriers, one at a time,
// until a barrier meets only barriers.
void LayerGatherer::get_back_in_step() {
  const auto succeeds = [](const auto& wait) {
    try {
      wait();
    } catch (const CommError& error) {
      if (!is_disagreement(error)) throw;
      return false;
    }
    return true;
  };
  while (!succeeds([&] { meet_about(comm_, "giving up on a pass"); })) {
  }
  for (auto& entry : gathered_) succeeds([&] { entry.second.arrival.wait(); });
  gathered_.clear();
  in_forward_ = false;
  forward_order_.clear();
  follow({});
}

}  // namespace hearth::detail
