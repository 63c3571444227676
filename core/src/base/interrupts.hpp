#pragma once

#include <atomic>

namespace hearth::detail {

/// An interpreter sets this, to act on Ctrl-C in the middle of a long call. It may throw.
extern std::atomic<void (*)()> interrupt_check;

/// Called wherever the host reads a value, as every iterative method does, and in long waits.
inline void allow_interrupt() {
  if (const auto check = interrupt_check.load(std::memory_order_relaxed)) check();
}

}  // namespace hearth::detail
