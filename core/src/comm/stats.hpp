#pragma once

// Feeds `communication_stats`. Thread-safe.

#include <chrono>
#include <hearth/core/shape.hpp>

#include "comm/node_layout.hpp"

namespace hearth::detail::stats {

/// What a rank sends to itself counts for nothing.
void count_sent(const NodeLayout& layout, int destination, Index bytes);
void count_sent_in_node(Index bytes);
/// Of the bytes counted by the others.
void count_carried_by_nccl(Index bytes);
void count_messages(Index count);
void count_wait(std::chrono::nanoseconds time);

}  // namespace hearth::detail::stats
