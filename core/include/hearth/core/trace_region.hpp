#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hearth {

/// Shows its own lifetime under `name` in the timeline that HEARTH_TRACE asks for, and does nothing
/// without one. It ends on the thread that made it. Not collective.
class TraceRegion {
 public:
  explicit TraceRegion(std::string_view name);
  TraceRegion(const TraceRegion&) = delete;
  TraceRegion& operator=(const TraceRegion&) = delete;
  ~TraceRegion();

 private:
  std::string name_;
  std::int64_t start_ = 0;
};

}  // namespace hearth
