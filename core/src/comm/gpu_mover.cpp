#include "comm/gpu_mover.hpp"

#include <set>

#include "base/dispatch.hpp"
#include "comm/reduction.hpp"
#include "comm/stats.hpp"

namespace hearth::detail {
namespace {

std::shared_ptr<GpuJob> new_job(std::shared_ptr<LinkEnd> end, const Group& group,
                                std::shared_ptr<GpuScratch> scratch) {
  auto job = std::make_shared<GpuJob>();
  job->end = std::move(end);
  job->group = group.id;
  job->scratch = std::move(scratch);
  return job;
}

}  // namespace

GpuMover::Offer GpuMover::make_offer(Group& group, Backend& backend, std::shared_ptr<Event> ready,
                                     Index scratch_bytes) {
  if (scratch_bytes == 0) return {&backend, std::move(ready), nullptr};
  std::shared_ptr<GpuScratch>& kept = group.gpu_scratch;
  if (!kept || kept->backend != &backend || kept->bytes < scratch_bytes) {
    Buffer memory(backend.memory(), scratch_bytes);
    kept = std::make_shared<GpuScratch>(
        GpuScratch{&backend, std::move(memory), scratch_bytes, backend.stream().record()});
  }
  return {&backend, std::move(ready), kept};
}

// NCCL knows the links inside a node best, but would round 16-bit sums after every term.
bool GpuMover::leaves_to_nccl(const Reduction& reduction, const NodeLayout& layout) {
  return layout.node_count() == 1 && !reduction.scatters() && !reduction.root &&
         !is_16_bit_float(reduction.rule.dtype);
}

GpuMover::GpuMover(Group& group, std::shared_ptr<LinkEnd> end, const Offer& offer)
    : Mover(group.layout), group_(group), job_(new_job(std::move(end), group, offer.scratch)) {
  if (!offer.ready) return;
  job_->steps.emplace_back([ready = offer.ready](GpuLink& link) { link.stream().wait(*ready); });
}

Task GpuMover::open(Group& group, const Offer& offer, std::unique_ptr<GpuMover>& result) {
  Backend& backend = *offer.backend;
  Transport& transport = *group.transport;
  std::uint64_t key = 0;
  for (int r = 0; r < group.size; ++r) {
    if (transport.entry(r).gpu == 0) co_return;
    key = mix(mix(key, group.world_ranks[r]), transport.entry(r).gpu);
  }
  if (key != group.gpu_link) {
    std::set<std::uint64_t> gpus;
    for (int r = 0; r < group.size; ++r) gpus.insert(transport.entry(r).gpu);
    if (std::ssize(gpus) < group.size) {
      group.shares_gpus = true;
      co_return;
    }
  }
  const std::shared_ptr<LinkEnd> end = gpu_queue::link_end(key);
  // Another group may be opening the same link, in another order on each rank. So each sends the
  // one ticket that rank 0 ever makes for it.
  if (std::exchange(group.gpu_link, key) != key) {
    if (group.rank == 0 && end->ticket.empty()) end->ticket = backend.network()->make_ticket();
    std::string ticket = end->ticket;
    ticket.resize(GpuNetwork::ticket_bytes);
    const Bytes characters = std::as_writable_bytes(std::span(ticket));
    co_await transport.broadcast(characters, 0);
    if (end->backend == nullptr) *end = {&backend, group.rank, group.size, ticket, {}};
  }
  result = std::make_unique<GpuMover>(group, end, offer);
}

Task GpuMover::carry(const Parcels& outgoing, const Parcels& incoming) {
  for (const Parcel& parcel : outgoing) stats::count_carried_by_nccl(std::ssize(parcel.data));
  job_->steps.emplace_back([=](GpuLink& link) { link.transfer(outgoing, incoming); });
  return {};
}

void GpuMover::copy(Bytes target, Bytes source) {
  if (source.empty() || source.data() == target.data()) return;
  job_->steps.emplace_back(
      [=](GpuLink& link) { link.stream().copy(target.data(), source.data(), source.size()); });
}

void GpuMover::combine(const CombineRule& rule, const PerRank<const std::byte*>& inputs,
                       const PerRank<double>& weights, const PerRank<std::byte*>& outputs,
                       Index count) {
  if (count == 0) return;
  WeightedSumCall call{rule.dtype,
                       rule.result.value_or(rule.dtype),
                       std::vector<const void*>(inputs.begin(), inputs.end()),
                       {weights.begin(), weights.end()},
                       std::vector<void*>(outputs.begin(), outputs.end()),
                       count};
  std::erase(call.outputs, nullptr);
  job_->steps.emplace_back([call = std::move(call)](GpuLink& link) { link.weighted_sum(call); });
}

Scratch GpuMover::scratch(Index bytes) {
  return {Bytes(job_->scratch->memory.data<std::byte>(), bytes), nullptr};
}

// A kernel that is queued behind a slow one would hold up all that are launched after it.
Task GpuMover::pace() {
  co_await submit();
  while (!completion() || !completion()->done()) co_yield Step::blocked;
  job_ = new_job(job_->end, group_, job_->scratch);
}

Task GpuMover::reduce(const Reduction& reduction) {
  if (!leaves_to_nccl(reduction, layout())) return Mover::reduce(reduction);
  const DType dtype = reduction.rule.dtype;
  std::byte* data = reduction.data.data();
  const Index count = std::ssize(reduction.data) / itemsize(dtype);
  if (const double weight = reduction.weights[rank()]; weight != 1) {
    combine(reduction.rule, {data}, {weight}, {data}, count);
  }
  stats::count_sent_in_node(reduction.bytes_sent(rank()));
  stats::count_carried_by_nccl(reduction.bytes_sent(rank()));
  stats::count_messages(1);
  job_->steps.emplace_back([=](GpuLink& link) { link.sum_over_ranks(data, count, dtype); });
  return {};
}

Task GpuMover::submit() {
  Transport& transport = *group_.transport;
  Entry proposal;
  proposal.value = gpu_queue::propose(job_);
  co_await transport.roll_call(proposal, Bytes());
  std::uint64_t time = 0;
  for (int r = 0; r < size(); ++r) time = std::max(time, transport.entry(r).value);
  gpu_queue::settle(*job_, time);
}

std::shared_ptr<Event> GpuMover::completion() const {
  return job_->launched.load(std::memory_order_acquire) ? job_->done : nullptr;
}

}  // namespace hearth::detail
