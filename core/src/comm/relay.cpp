#include "comm/relay.hpp"

#include "comm/limits.hpp"

namespace hearth::detail {

bool is_worth_relaying(const Mover& mover, Index ranks, Index longest) {
  constexpr Index most_bytes = 1024;
  return mover.is_on_host() && ranks > Index{2} * comm_limits().relay_radix &&
         longest <= most_bytes;
}

// Slot k holds a block that travels k places in all, and each round moves it by one digit of k.
Task relay(Mover& mover, const std::vector<int>& team, const std::vector<Bytes>& outgoing,
           const std::vector<Bytes>& incoming, Index longest) {
  const Index size = std::ssize(team);
  const Index own = std::ranges::find(team, mover.rank()) - team.begin();
  const Index radix = comm_limits().relay_radix;
  std::vector<std::byte> memory(3 * size * longest);
  const Bytes slots = chunk(memory, 0, size * longest);
  const Bytes packed = chunk(memory, 1, size * longest);
  const Bytes arrived = chunk(memory, 2, size * longest);
  for (Index k = 1; k < size; ++k) copy_bytes(chunk(slots, k, longest), outgoing[(own + k) % size]);

  for (Index place = 1; place < size; place *= radix) {
    std::vector<Index> moving;
    Parcels sent;
    Parcels received;
    for (Index step = place; step < std::min(size, place * radix); step += place) {
      const Index start = std::ssize(moving) * longest;
      for (Index k = step; k < size; ++k) {
        if (k / place % radix != step / place) continue;
        copy_bytes(chunk(packed, std::ssize(moving), longest), chunk(slots, k, longest));
        moving.push_back(k);
      }
      const Index length = std::ssize(moving) * longest - start;
      sent.push_back({team[(own + step) % size], packed.subspan(start, length)});
      received.push_back({team[(own + size - step) % size], arrived.subspan(start, length)});
    }
    co_await mover.transfer(std::move(sent), std::move(received));
    for (Index i = 0; i < std::ssize(moving); ++i) {
      copy_bytes(chunk(slots, moving[i], longest), chunk(arrived, i, longest));
    }
  }

  for (Index k = 1; k < size; ++k) {
    const Bytes target = incoming[(own + size - k) % size];
    copy_bytes(target, chunk(slots, k, longest).first(target.size()));
  }
}

}  // namespace hearth::detail
