#include "support/ordering.hpp"

#include <cmath>

namespace hearth::test {

bool comes_before(double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; }

Serial awkward_values(DType dtype) {
  Values values{1, 0, 1, 0};
  if (is_floating(dtype)) {
    values = {1, NAN, -INFINITY, 0.0, -2.5, -NAN, INFINITY, -0.0, 0x1p-20, -0x1p-20, 1, 0.0, NAN};
  } else if (is_integer(dtype)) {
    const double half = std::ldexp(1, 8 * itemsize(dtype) - 1);
    // A double cannot hold the very largest 64-bit integers.
    const double gap = itemsize(dtype) == 8 ? 2048 : 1;
    values = is_signed_integer(dtype) ? Values{1, half - gap, -1, 0, -half, 1, -2}
                                      : Values{1, 2 * half - gap, half, 0, half - gap, 1};
  }
  return {{std::ssize(values)}, values};
}

std::vector<Serial> hard_patterns(Index length) {
  std::vector<Serial> patterns(6, Serial{{length}, random_values(length, 9)});
  for (Index i = 0; i < length; ++i) {
    patterns[1].values[i] = static_cast<double>(i);
    patterns[2].values[i] = static_cast<double>(-i);
    patterns[3].values[i] = 7;
    if (std::abs(patterns[4].values[i]) < 0.9) patterns[4].values[i] = 0;
    patterns[5].values[i] = static_cast<double>(i % 4);
  }
  return patterns;
}

}  // namespace hearth::test
