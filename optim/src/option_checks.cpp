#include "option_checks.hpp"

#include "base/check.hpp"

namespace hearth::detail {

void check_option(const char* owner, const char* option, double value, const Range& range) {
  const bool above = range.closed_low ? value >= range.low : value > range.low;
  const bool below = range.closed_high ? value <= range.high : value < range.high;
  if (above && below) return;
  fail<ValueError>("{}: {} must be in {}{}, {}{}, not {}", owner, option,
                   range.closed_low ? '[' : '(', range.low, range.high,
                   range.closed_high ? ']' : ')', value);
}

}  // namespace hearth::detail
