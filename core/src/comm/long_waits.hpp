#pragma once

// Reports a wait that outlasts the user's limits, with what the other ranks are doing. Unlike those
// of watch.hpp, such a wait might still end.

#include <functional>
#include <string>

#include "comm/operation.hpp"

namespace hearth::detail {

/// Whether a wait is so long that the other ranks should hear of it, ahead of any report.
bool nears_a_limit(Clock::duration stall);

/// Follows one wait. The ranks that wait leave the report to the lowest of them.
class LongWait {
 public:
  /// Warns once, and ends the job at the timeout. This rank has announced its wait. `missing` lists
  /// the ranks of the world that have yet to make their call.
  void check(Clock::duration stall, const std::function<std::vector<int>()>& missing);

 private:
  bool warned_ = false;
};

}  // namespace hearth::detail
