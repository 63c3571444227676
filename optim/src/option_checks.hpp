#pragma once

#include <limits>

namespace hearth::detail {

/// The values that an option may take. Each end is left out unless it is `closed`.
struct Range {
  double low, high;
  bool closed_low, closed_high;
};

inline constexpr double unbounded = std::numeric_limits<double>::infinity();
inline constexpr Range non_negative{0, unbounded, true, false};
inline constexpr Range above_zero{0, unbounded, false, false};
/// Leaves room to count on.
inline constexpr Range saved_count{0, 0x1p62, true, true};
inline constexpr Range fraction{0, 1, true, true};
inline constexpr Range below_one{0, 1, true, false};

/// Throws a ValueError that names the option, unless the value is in the range. NaN is in none.
void check_option(const char* owner, const char* option, double value, const Range& range);

}  // namespace hearth::detail
