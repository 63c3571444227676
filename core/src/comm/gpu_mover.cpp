#include "comm/gpu_mover.hpp"

#include <set>

#include "base/dispatch.hpp"
#include "comm/reduction.hpp"
#include "comm/stats.hpp"

namespace hearth::detail {

GpuMover::GpuMover(Group& group, std::shared_ptr<LinkEnd> end)
    : Mover(group.layout), group_(group), job_(std::make_shared<GpuJob>()) {
  job_->end = std::move(end);
  job_->group = group.id;
}

Task GpuMover::open(Group& group, Backend& backend, std::shared_ptr<Event> ready,
                    std::unique_ptr<GpuMover>& result) {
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
    if (end->backend == nullptr) *end = {&backend, group.rank, group.size, ticket, {}, {}};
  }
  result = std::make_unique<GpuMover>(group, end);
  if (ready)
    result->job_->steps.emplace_back([ready](GpuLink& link) { link.stream().wait(*ready); });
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
  LinkEnd& end = *job_->end;
  if (!end.scratch || end.scratch->bytes < bytes) {
    Buffer memory(end.backend->memory(), bytes);
    end.scratch = std::make_shared<LinkScratch>(
        LinkScratch{std::move(memory), bytes, end.backend->stream().record()});
  }
  // The step also holds the memory for as long as the job lives.
  job_->steps.emplace_back(
      [held = end.scratch](GpuLink& link) { link.stream().wait(*held->free); });
  return {Bytes(end.scratch->memory.data<std::byte>(), bytes), nullptr};
}

Task GpuMover::reduce(const Reduction& reduction) {
  const DType dtype = reduction.rule.dtype;
  // NCCL knows the links inside a node best, but would round 16-bit sums after every term.
  if (layout().node_count() > 1 || reduction.scatters() || reduction.root ||
      is_16_bit_float(dtype)) {
    return Mover::reduce(reduction);
  }
  std::byte* data = reduction.data.data();
  const Index count = std::ssize(reduction.data) / itemsize(dtype);
  if (const double weight = reduction.weights[rank()]; weight != 1) {
    combine(reduction.rule, {data}, {weight}, {data}, count);
  }
  stats::count_sent_in_node(reduction.bytes_sent(rank()));
  stats::count_carried_by_nccl(reduction.bytes_sent(rank()));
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
