#pragma once

#include <cmath>
#include <hearth/optim/lr_scheduler.hpp>
#include <numbers>

#include "option_checks.hpp"

namespace hearth::detail {

using ScheduleFormula = FormulaSchedule::Formula;

/// Checks the options of the schedule called `name`.
struct ScheduleCheck {
  void operator()(const char* option, double value, const Range& range = non_negative) const {
    check_option(name, option, value, range);
  }
  /// It is given, and as a list has a value for each group.
  void per_group(const char* option, const optim::PerGroup& values,
                 const optim::Optimizer& optimizer, const Range& range = non_negative) const;
  /// Returns the number of the choice.
  int choice(const char* option, const std::string& value,
             std::initializer_list<const char*> choices) const;

  const char* name;
};

inline double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// From `start` at 0 to `end` at 1.
inline double along_cosine(double start, double end, double progress) {
  return end + (start - end) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}
inline double along_line(double start, double end, double progress) {
  return start + (end - start) * progress;
}

// The options that schedules set, as entries of their state.
void save_scheduled_options(const optim::Optimizer& optimizer, StateDict& state);
void load_scheduled_options(optim::Optimizer& optimizer, const StateDict& state);
std::vector<double> rates_of(const optim::Optimizer& optimizer);

}  // namespace hearth::detail
