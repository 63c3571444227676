#include "comm/shared_transport.hpp"

#include <array>
#include <atomic>

#include "comm/stats.hpp"

namespace hearth::detail {
namespace {

constexpr std::size_t slot_payload_bytes = 4096;
/// The work that a rank takes at a time in a reduction in place.
constexpr Index claim_bytes = 32 << 10;
/// What a rank stages for all others in one round; it should stay in cache.
constexpr Index staged_bytes = 256 << 10;

using Counter = std::atomic<std::uint64_t>;
static_assert(Counter::is_always_lock_free, "counters are shared between processes");

}  // namespace

/// The entry and the first bytes of the payload share a cache line with `number`.
struct alignas(128) SharedTransport::Slot {
  Counter number;
  Entry entry;
  std::array<std::byte, slot_payload_bytes> payload;
  // Rank 0's count the chunks of a reduction in place.
  alignas(128) Counter claimed;
  alignas(128) Counter combined;
};

/// Roll calls take turns with the slots. A rank that writes number n + 2 has seen n + 1 from all
/// others, so they are done with n.
struct SharedTransport::Mailbox {
  std::array<Slot, 2> slots;
  alignas(128) Counter barriers;
};

SharedTransport::SharedTransport(MPI_Comm comm, const NodeLayout& layout,
                                 std::shared_ptr<Segment> control)
    : Transport(comm, layout), control_(std::move(control)) {}

Index SharedTransport::control_bytes(int size) { return size * Index{sizeof(Mailbox)}; }

SharedTransport::Mailbox& SharedTransport::mailbox(int rank) const {
  return reinterpret_cast<Mailbox*>(control_->memory().data())[rank];
}

SharedTransport::Slot& SharedTransport::slot(int rank) const {
  return mailbox(rank).slots[roll_calls_ % 2];
}

std::size_t SharedTransport::payload_limit() const { return slot_payload_bytes; }
const Entry& SharedTransport::entry(int rank) const { return slot(rank).entry; }
const std::byte* SharedTransport::payload(int rank) const { return slot(rank).payload.data(); }

Task SharedTransport::roll_call(const Entry& entry, Bytes payload) {
  ++roll_calls_;
  Slot& own = slot(rank());
  if (rank() == 0 && entry.segment != 0) {
    own.claimed.store(0, std::memory_order_relaxed);
    own.combined.store(0, std::memory_order_relaxed);
  }
  copy_bytes(own.payload, payload);
  own.entry = entry;
  own.number.store(roll_calls_, std::memory_order_release);
  stats::count_sent_in_node((size() - 1) * (Index{sizeof entry} + std::ssize(payload)));
  return await_entries();
}

Task SharedTransport::await_entries() const {
  for (int r = 0; r < size(); ++r) {
    while (slot(r).number.load(std::memory_order_acquire) != roll_calls_) co_yield Step::blocked;
  }
}

Task SharedTransport::barrier() {
  mailbox(rank()).barriers.store(++barriers_, std::memory_order_release);
  for (int r = 0; r < size(); ++r) {
    while (mailbox(r).barriers.load(std::memory_order_acquire) < barriers_) co_yield Step::blocked;
  }
}

Task SharedTransport::allgather(Bytes own, const std::vector<Bytes>& pieces) {
  const PerRank<std::byte*> mapped = Segment::map_neighbours(*this, own);
  if (mapped.empty()) {
    co_await Transport::allgather(own, pieces);
    co_return;
  }
  stats::count_sent_in_node((size() - 1) * std::ssize(own));
  for (int r = 0; r < size(); ++r) {
    co_yield Step::busy;
    copy_bytes(pieces[r], {mapped[r], pieces[r].size()});
  }
  co_await barrier();
}

Task SharedTransport::reduce(const Reduction& reduction) {
  const PerRank<std::byte*> mapped = Segment::map_neighbours(*this, reduction.data);
  if (mapped.empty()) {
    co_await reduce_staged(reduction);
  } else {
    co_await reduce_in_place(reduction, mapped);
  }
}

Task SharedTransport::reduce_in_place(const Reduction& reduction,
                                      const PerRank<std::byte*>& mapped) {
  stats::count_sent_in_node(reduction.bytes_sent(rank()));
  auto inputs = PerRank<const std::byte*>::filled(size(), nullptr);
  auto outputs = PerRank<std::byte*>::filled(size(), nullptr);
  const auto aim_at = [&](Index offset) {
    for (int r = 0; r < size(); ++r) {
      std::byte* data = mapped[r] + offset;
      inputs[r] = data;
      if (reduction.overwrites(r)) outputs[r] = data;
    }
  };
  co_yield Step::busy;
  if (reduction.scatters()) {
    aim_at(0);
    reduction.combine_alone(rank(), inputs);
    co_await barrier();
    co_return;
  }

  // Ranks claim chunks as they go, so those that wait do the work of those that still compute.
  Slot& counters = slot(0);
  const Index length = std::clamp(round_up(std::ssize(reduction.data) / 8 / size(), claim_bytes),
                                  claim_bytes, 8 * claim_bytes);
  const auto chunks = static_cast<std::uint64_t>(ceil_div(std::ssize(reduction.data), length));
  for (std::uint64_t next = counters.claimed++; next < chunks; next = counters.claimed++) {
    const auto index = static_cast<Index>(next);
    aim_at(index * length);
    reduction.combine(inputs, outputs, chunk(reduction.data, index, length).size());
    ++counters.combined;
    co_yield Step::busy;
  }
  while (counters.combined.load(std::memory_order_acquire) < chunks) co_yield Step::blocked;
}

Task SharedTransport::reduce_staged(const Reduction& reduction) {
  const Index length = round_up(staged_bytes / size(), 4096);
  if (!std::exchange(staging_tried_, true)) {
    co_await Segment::share(*this, length * size() * size(), staging_);
  }
  if (!staging_) {
    co_await Mover::reduce(reduction);
    co_return;
  }
  stats::count_sent_in_node(reduction.bytes_sent(rank()));
  const auto inbox = [&](int owner) { return chunk(staging_->memory(), owner, length * size()); };
  for (Index round = 0, rounds = reduction.rounds(length); round < rounds; ++round) {
    const auto part = [&](int owner) { return chunk(reduction.slice(owner), round, length); };
    const auto box = [&](int owner, int r) { return chunk(inbox(owner), r, length); };
    co_yield Step::busy;
    for (int owner = 0; owner < size(); ++owner) {
      if (owner != rank()) copy_bytes(box(owner, rank()), part(owner));
    }
    co_await barrier();
    reduction.combine_chunk(*this, round, length, inbox(rank()));
    co_await barrier();
    for (int owner = 0; owner < size() && reduction.overwrites(rank()); ++owner) {
      if (owner == rank()) continue;
      const Bytes result = box(owner, reduction.result_box(owner, rank()));
      copy_bytes(part(owner), result.first(part(owner).size()));
    }
  }
}

}  // namespace hearth::detail
