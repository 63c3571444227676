// What all schedules share.

#include <algorithm>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "schedules/schedule_tools.hpp"

namespace hearth {
namespace detail {
namespace {

constexpr const char* scheduled_options[] = {"lr", "initial_lr", "momentum", "beta1", "beta2"};

std::string entry_name(std::size_t group, const char* option) {
  return fmt::format("param_groups.{}.{}", group, option);
}

}  // namespace

void ScheduleCheck::per_group(const char* option, const optim::PerGroup& values,
                              const optim::Optimizer& optimizer, const Range& range) const {
  if (values.is_list() && values.values().size() != optimizer.param_groups().size()) {
    fail<ValueError>("{}: {} has {} values for {} groups", name, option, values.values().size(),
                     optimizer.param_groups().size());
  }
  if (values.values().empty()) fail<ValueError>("{}: {} must be given", name, option);
  for (const double value : values.values()) check_option(name, option, value, range);
}

int ScheduleCheck::choice(const char* option, const std::string& value,
                          std::initializer_list<const char*> choices) const {
  const auto* found = std::find(choices.begin(), choices.end(), value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string list;
  for (const char* choice : choices)
    list += fmt::format("{}\"{}\"", list.empty() ? "" : ", ", choice);
  fail<ValueError>("{}: {} must be one of {}, not \"{}\"", name, option, list, value);
}

void save_scheduled_options(const optim::Optimizer& optimizer, StateDict& state) {
  for (std::size_t number = 0; number < optimizer.param_groups().size(); ++number) {
    const optim::ParamGroup& group = optimizer.param_groups()[number];
    for (const char* option : scheduled_options) {
      if (group.options.contains(option))
        state.set(entry_name(number, option), Scalar(group.at(option)));
    }
  }
}

void load_scheduled_options(optim::Optimizer& optimizer, const StateDict& state) {
  std::vector<optim::ParamGroup> groups = optimizer.param_groups();
  if (!state.contains(entry_name(groups.size() - 1, "lr")) ||
      state.contains(entry_name(groups.size(), "lr"))) {
    fail<ValueError>("load_state_dict: the state is not that of a schedule for {} group(s)",
                     groups.size());
  }
  for (std::size_t number = 0; number < groups.size(); ++number) {
    for (const char* option : scheduled_options) {
      const std::string entry = entry_name(number, option);
      if (state.contains(entry)) groups[number].options[option] = state.scalar(entry).to<double>();
    }
  }
  std::move(groups.begin(), groups.end(), optimizer.param_groups().begin());
}

std::vector<double> rates_of(const optim::Optimizer& optimizer) {
  std::vector<double> rates;
  for (const optim::ParamGroup& group : optimizer.param_groups()) rates.push_back(group.at("lr"));
  return rates;
}

FormulaSchedule::FormulaSchedule(optim::Optimizer& optimizer, Formula formula)
    : LRScheduler(optimizer), formula_(std::move(formula)) {
  start();
}

}  // namespace detail

namespace optim {

double PerGroup::operator[](std::size_t group) const {
  const std::size_t position = is_list_ ? group : 0;
  if (position >= values_.size())
    detail::fail<ValueError>("the schedule has no value for group {}", group);
  return values_[position];
}

void LRScheduler::go_to(Index epoch) {
  // On copies, so that a schedule that refuses changes nothing.
  std::vector<ParamGroup>& groups = optimizer_.param_groups();
  std::vector<ParamGroup> updated = groups;
  for (std::size_t number = 0; number < updated.size(); ++number) {
    updated[number].options.try_emplace("initial_lr", updated[number].at("lr"));
    update(updated[number], number, epoch);
  }
  for (std::size_t number = 0; number < groups.size(); ++number) {
    for (const auto& [option, value] : updated[number].options)
      groups[number].options[option] = value;
  }
  last_epoch_ = epoch;
}

void LRScheduler::start() { go_to(0); }
void LRScheduler::step() {
  detail::repeat_in_replays([this] { step(); });
  detail::run_ahead([this] { go_to(last_epoch_ + 1); });
}

std::vector<double> LRScheduler::get_last_lr() const { return detail::rates_of(optimizer_); }

StateDict LRScheduler::state_dict() const {
  StateDict state;
  state.set("last_epoch", Scalar(last_epoch_));
  detail::save_scheduled_options(optimizer_, state);
  return state;
}

void LRScheduler::load_state_dict(const StateDict& state) {
  const auto epoch = state.scalar("last_epoch").to<Index>();
  detail::check_option("load_state_dict", "last_epoch", static_cast<double>(epoch),
                       detail::non_negative);
  detail::load_scheduled_options(optimizer_, state);
  last_epoch_ = epoch;
}

detail::ScheduleFormula SequentialLR::in_turn(Optimizer& optimizer, const Schedulers& schedulers,
                                              const std::vector<Index>& milestones) {
  if (schedulers.size() != milestones.size() + 1) {
    detail::fail<ValueError>("SequentialLR: {} milestones do not lie between {} schedulers",
                             milestones.size(), schedulers.size());
  }
  std::vector<Index> starts{0};
  starts.insert(starts.end(), milestones.begin(), milestones.end());
  if (!std::is_sorted(starts.begin(), starts.end())) {
    detail::fail<ValueError>("SequentialLR: milestones must rise from 0");
  }
  for (const LRScheduler& scheduler : schedulers) {
    if (&scheduler.optimizer_ != &optimizer) {
      detail::fail<ValueError>("SequentialLR: schedulers must all be of its own optimizer");
    }
  }
  return [schedulers, starts](ParamGroup& group, std::size_t number, Index epoch) {
    const auto turn = std::upper_bound(starts.begin(), starts.end(), epoch) - starts.begin() - 1;
    if (epoch == starts[turn]) group.at("lr") = group.at("initial_lr");
    schedulers[turn].get().update(group, number, epoch - starts[turn]);
  };
}

SequentialLR::SequentialLR(Optimizer& optimizer, const Schedulers& schedulers,
                           const std::vector<Index>& milestones)
    : FormulaSchedule(optimizer, in_turn(optimizer, schedulers, milestones)) {}

}  // namespace optim
}  // namespace hearth
