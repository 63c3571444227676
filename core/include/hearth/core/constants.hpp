#pragma once

// The constants of the array API standard. indexing.hpp has `newaxis`.

#include <limits>
#include <numbers>

namespace hearth {

using std::numbers::e;
using std::numbers::pi;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

}  // namespace hearth
