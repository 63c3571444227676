#include "comm/stats.hpp"

#include <atomic>
#include <hearth/core/communicator.hpp>

namespace hearth {
namespace {

constinit std::atomic<Index> intranode_bytes = 0;
constinit std::atomic<Index> internode_bytes = 0;
constinit std::atomic<Index> nccl_bytes = 0;
constinit std::atomic<Index> wait_nanoseconds = 0;
constinit std::atomic<Index> messages = 0;

}  // namespace

CommunicationStats operator-(const CommunicationStats& a, const CommunicationStats& b) {
  return {a.intranode_bytes - b.intranode_bytes, a.internode_bytes - b.internode_bytes,
          a.nccl_bytes - b.nccl_bytes, a.wait_seconds - b.wait_seconds, a.messages - b.messages};
}

CommunicationStats communication_stats() {
  return {intranode_bytes, internode_bytes, nccl_bytes,
          1e-9 * static_cast<double>(wait_nanoseconds), messages};
}

namespace detail::stats {

void count_sent(const NodeLayout& layout, int destination, Index bytes) {
  if (destination == layout.rank()) return;
  (layout.node_of(destination) == layout.node() ? intranode_bytes : internode_bytes) += bytes;
}

void count_sent_in_node(Index bytes) { intranode_bytes += bytes; }
void count_carried_by_nccl(Index bytes) { nccl_bytes += bytes; }
void count_messages(Index count) { messages += count; }
void count_wait(std::chrono::nanoseconds time) { wait_nanoseconds += time.count(); }

}  // namespace detail::stats
}  // namespace hearth
