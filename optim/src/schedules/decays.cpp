// PyTorch's schedules of the rate alone.

#include <algorithm>

#include "base/check.hpp"
#include "schedules/schedule_tools.hpp"

namespace hearth::optim {
namespace {

using namespace detail;

/// Multiplies the current rate by a function of the epoch.
template <class Factor>
ScheduleFormula multiplying(const Factor& factor) {
  return [factor](ParamGroup& group, std::size_t /*number*/, Index epoch) {
    group.at("lr") *= factor(epoch);
  };
}

ScheduleFormula formula_of(const StepLROptions& o) {
  const ScheduleCheck check{"StepLR"};
  check("step_size", o.step_size, above_zero);
  check("gamma", o.gamma);
  return multiplying(
      [o](Index epoch) { return epoch > 0 && epoch % o.step_size == 0 ? o.gamma : 1; });
}

ScheduleFormula formula_of(const MultiStepLROptions& o) {
  const ScheduleCheck check{"MultiStepLR"};
  for (const Index milestone : o.milestones) check("milestones", milestone);
  check("gamma", o.gamma);
  return multiplying([o](Index epoch) {
    return std::pow(o.gamma, std::count(o.milestones.begin(), o.milestones.end(), epoch));
  });
}

ScheduleFormula formula_of(const ExponentialLROptions& o) {
  ScheduleCheck{"ExponentialLR"}("gamma", o.gamma, above_zero);
  return multiplying([o](Index epoch) { return epoch > 0 ? o.gamma : 1; });
}

ScheduleFormula formula_of(const LinearLROptions& o) {
  const ScheduleCheck check{"LinearLR"};
  check("start_factor", o.start_factor, {0, 1, false, true});
  check("end_factor", o.end_factor, fraction);
  check("total_iters", o.total_iters, above_zero);
  const auto level = [o](Index epoch) {
    return epoch < 0 ? 1 : along_line(o.start_factor, o.end_factor, ratio(epoch, o.total_iters));
  };
  return multiplying([o, level](Index epoch) {
    return epoch > o.total_iters ? 1 : level(epoch) / level(epoch - 1);
  });
}

ScheduleFormula formula_of(const PolynomialLROptions& o) {
  const ScheduleCheck check{"PolynomialLR"};
  check("total_iters", o.total_iters, above_zero);
  check("power", o.power);
  return multiplying([o](Index epoch) {
    const Index left = o.total_iters - epoch;
    return epoch == 0 || left < 0 ? 1 : std::pow(ratio(left, left + 1), o.power);
  });
}

ScheduleFormula formula_of(const CosineAnnealingLROptions& o) {
  const ScheduleCheck check{"CosineAnnealingLR"};
  check("T_max", o.T_max, above_zero);
  check("eta_min", o.eta_min);
  return [o](ParamGroup& group, std::size_t /*number*/, Index epoch) {
    if (epoch == 0) return;
    const auto level = [&](Index at) { return along_cosine(1, 0, ratio(at, o.T_max)); };
    double& lr = group.at("lr");
    // No factor leads up from the bottom of the curve.
    if ((epoch - 1) % (2 * o.T_max) == o.T_max) {
      lr += (group.at("initial_lr") - o.eta_min) * level(epoch);
    } else {
      lr = o.eta_min + (lr - o.eta_min) * level(epoch) / level(epoch - 1);
    }
  };
}

ScheduleFormula formula_of(const CosineAnnealingWarmRestartsOptions& o) {
  const ScheduleCheck check{"CosineAnnealingWarmRestarts"};
  check("T_0", o.T_0, above_zero);
  check("T_mult", o.T_mult, above_zero);
  check("eta_min", o.eta_min);
  return [o](ParamGroup& group, std::size_t /*number*/, Index epoch) {
    Index period = o.T_0;
    if (o.T_mult == 1) epoch %= period;
    for (; epoch >= period; period *= o.T_mult) epoch -= period;
    group.at("lr") = along_cosine(group.at("initial_lr"), o.eta_min, ratio(epoch, period));
  };
}

ScheduleFormula formula_of(const std::vector<LambdaLR::Factor>& factors, bool is_list) {
  if (std::count(factors.begin(), factors.end(), nullptr) > 0)
    fail<ValueError>("LambdaLR: lr_lambda is empty");
  return [factors, is_list](ParamGroup& group, std::size_t number, Index epoch) {
    if (is_list && number >= factors.size())
      fail<ValueError>("LambdaLR: lr_lambdas has none for group {}", number);
    const double factor = factors[is_list ? number : 0](epoch);
    ScheduleCheck{"LambdaLR"}("the result of lr_lambda", factor);
    group.at("lr") = group.at("initial_lr") * factor;
  };
}

ScheduleFormula formula_of(const Optimizer& optimizer,
                           const std::vector<LambdaLR::Factor>& factors) {
  ScheduleCheck{"LambdaLR"}.per_group("lr_lambdas", std::vector<double>(factors.size()), optimizer);
  return formula_of(factors, true);
}

}  // namespace

StepLR::StepLR(Optimizer& optimizer, const StepLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, const MultiStepLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, const ExponentialLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

PolynomialLR::PolynomialLR(Optimizer& optimizer, const PolynomialLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingLROptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

CosineAnnealingWarmRestarts::CosineAnnealingWarmRestarts(
    Optimizer& optimizer, const CosineAnnealingWarmRestartsOptions& options)
    : FormulaSchedule(optimizer, formula_of(options)) {}

LambdaLR::LambdaLR(Optimizer& optimizer, const Factor& lr_lambda)
    : FormulaSchedule(optimizer, formula_of({lr_lambda}, false)) {}

LambdaLR::LambdaLR(Optimizer& optimizer, const std::vector<Factor>& lr_lambdas)
    : FormulaSchedule(optimizer, formula_of(optimizer, lr_lambdas)) {}

}  // namespace hearth::optim
