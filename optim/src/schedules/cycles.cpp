// PyTorch's schedules that move the momentum too.

#include "base/check.hpp"
#include "schedules/schedule_tools.hpp"

namespace hearth::optim {
namespace {

using namespace detail;

double& momentum_of(const char* schedule, ParamGroup& group) {
  for (const char* option : {"beta1", "momentum"}) {
    if (group.options.contains(option)) return group.at(option);
  }
  fail<ValueError>("{}: cycle_momentum needs an optimizer with momentum or betas; switch it off",
                   schedule);
}

template <class Options>
void check_shared_options(const ScheduleCheck& check, const Optimizer& optimizer,
                          const Options& o) {
  check.per_group("max_lr", o.max_lr, optimizer);
  check.per_group("base_momentum", o.base_momentum, optimizer, below_one);
  check.per_group("max_momentum", o.max_momentum, optimizer, below_one);
}

ScheduleFormula formula_of(const Optimizer& optimizer, const CyclicLROptions& o) {
  const ScheduleCheck check{"CyclicLR"};
  check.per_group("base_lr", o.base_lr, optimizer);
  check_shared_options(check, optimizer, o);
  const Index down = o.step_size_down.value_or(o.step_size_up);
  check("step_size_up", o.step_size_up, above_zero);
  check("step_size_down", down);
  check("gamma", o.gamma, above_zero);
  const int mode = check.choice("mode", o.mode, {"triangular", "triangular2", "exp_range"});
  return [=](ParamGroup& group, std::size_t number, Index epoch) {
    const Index period = o.step_size_up + down;
    const Index cycle = epoch / period;
    const Index within = epoch % period;
    double height =
        within <= o.step_size_up ? ratio(within, o.step_size_up) : ratio(period - within, down);
    if (mode > 0) height *= mode == 1 ? std::pow(0.5, cycle) : std::pow(o.gamma, epoch);
    group.at("lr") = along_line(o.base_lr[number], o.max_lr[number], height);
    if (o.cycle_momentum) {
      momentum_of(check.name, group) =
          along_line(o.max_momentum[number], o.base_momentum[number], height);
    }
  };
}

ScheduleFormula formula_of(const Optimizer& optimizer, const OneCycleLROptions& o) {
  const ScheduleCheck check{"OneCycleLR"};
  check_shared_options(check, optimizer, o);
  check("total_steps", o.total_steps, above_zero);
  check("pct_start", o.pct_start, fraction);
  check("div_factor", o.div_factor, above_zero);
  check("final_div_factor", o.final_div_factor, above_zero);
  const auto anneal = check.choice("anneal_strategy", o.anneal_strategy, {"cos", "linear"}) == 0
                          ? along_cosine
                          : along_line;
  return [=](ParamGroup& group, std::size_t number, Index epoch) {
    if (epoch > o.total_steps)
      fail<ValueError>("OneCycleLR: step {} is past total_steps, {}", epoch, o.total_steps);
    struct Corner {
      double step, lr, momentum;
    };
    const auto total = static_cast<double>(o.total_steps);
    const double low = o.max_lr[number] / o.div_factor;
    std::vector<Corner> corners{
        {0, low, o.max_momentum[number]},
        {o.pct_start * total - 1, o.max_lr[number], o.base_momentum[number]}};
    if (o.three_phase)
      corners.push_back({2 * o.pct_start * total - 2, low, o.max_momentum[number]});
    corners.push_back({total - 1, low / o.final_div_factor, o.max_momentum[number]});

    const auto step = static_cast<double>(epoch);
    const Corner* to = &corners[1];
    while (step > to->step && to != &corners.back()) ++to;
    const Corner* from = to - 1;
    const double progress =
        to->step > from->step ? (step - from->step) / (to->step - from->step) : 1;
    // A line runs on below 0 at the one step that is allowed past the end.
    group.at("lr") = std::fmax(anneal(from->lr, to->lr, progress), 0);
    if (o.cycle_momentum)
      momentum_of(check.name, group) = anneal(from->momentum, to->momentum, progress);
  };
}

}  // namespace

CyclicLR::CyclicLR(Optimizer& optimizer, const CyclicLROptions& options)
    : FormulaSchedule(optimizer, formula_of(optimizer, options)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, const OneCycleLROptions& options)
    : FormulaSchedule(optimizer, formula_of(optimizer, options)) {}

}  // namespace hearth::optim
