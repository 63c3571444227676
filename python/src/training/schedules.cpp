// Schedules of the learning rate, and the detector of plateaus.

#include <hearth/optim/deepspeed_schedules.hpp>

#include "training/groups.hpp"

template <>
struct nanobind::detail::type_caster<hearth::optim::PerGroup> {
  NB_TYPE_CASTER(hearth::optim::PerGroup, const_name("float | list[float]"))
  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*list*/) {
    if (double one = 0; try_cast(source, one)) {
      value = one;
    } else if (std::vector<double> each; try_cast(source, each)) {
      value = std::move(each);
    } else {
      return source.is_none();
    }
    return true;
  }
};

HEARTH_OPTIONS(optim::StepLROptions, step_size, gamma)
HEARTH_OPTIONS(optim::MultiStepLROptions, milestones, gamma)
HEARTH_OPTIONS(optim::ExponentialLROptions, gamma)
HEARTH_OPTIONS(optim::LinearLROptions, start_factor, end_factor, total_iters)
HEARTH_OPTIONS(optim::PolynomialLROptions, total_iters, power)
HEARTH_OPTIONS(optim::CosineAnnealingLROptions, T_max, eta_min)
HEARTH_OPTIONS(optim::CosineAnnealingWarmRestartsOptions, T_0, T_mult, eta_min)
HEARTH_OPTIONS(optim::CyclicLROptions, base_lr, max_lr, step_size_up, step_size_down, mode, gamma,
               cycle_momentum, base_momentum, max_momentum)
HEARTH_OPTIONS(optim::OneCycleLROptions, max_lr, total_steps, pct_start, anneal_strategy,
               cycle_momentum, base_momentum, max_momentum, div_factor, final_div_factor,
               three_phase)
HEARTH_OPTIONS(optim::ReduceLROnPlateauOptions, mode, factor, patience, threshold, threshold_mode,
               cooldown, min_lr, eps)
HEARTH_OPTIONS(optim::OneCycleOptions, cycle_min_lr, cycle_max_lr, decay_lr_rate,
               cycle_first_step_size, cycle_second_step_size, cycle_first_stair_count,
               cycle_second_stair_count, decay_step_size, cycle_momentum, cycle_min_mom,
               cycle_max_mom, decay_mom_rate, beta2)
HEARTH_OPTIONS(optim::WarmupLROptions, warmup_min_lr, warmup_max_lr, warmup_num_steps, warmup_type)
HEARTH_OPTIONS(optim::WarmupDecayLROptions, total_num_steps, warmup_min_lr, warmup_max_lr,
               warmup_num_steps, warmup_type)
HEARTH_OPTIONS(optim::WarmupCosineLROptions, total_num_steps, warmup_min_ratio, warmup_num_steps,
               cos_min_ratio, warmup_type)
HEARTH_OPTIONS(optim::DetectMetricPlateauOptions, mode, patience, threshold, threshold_mode,
               cooldown)

namespace hearth::python {
namespace {

using namespace optim;
using O = const HeldOptimizer&;

/// One whose rates come from Python, for a group's number and an epoch.
struct PythonSchedule : detail::FormulaSchedule {
  PythonSchedule(Optimizer& optimizer, const std::function<double(std::size_t, Index)>& rate)
      : FormulaSchedule(optimizer, [rate](ParamGroup& group, std::size_t number, Index epoch) {
          group.at("lr") = rate(number, epoch);
        }) {}
};

template <class Made, class Options>
void define_schedule(nb::module_& m, const char* name) {
  m.def(name, [](O optimizer, const Options& options) {
    return HeldSchedule(std::make_shared<Made>(*optimizer, options), optimizer);
  });
}

HeldSchedule lambda_schedule(O optimizer, const nb::object& given) {
  const auto factor = [](nb::handle function) -> LambdaLR::Factor {
    return callback<double>(nb::borrow(function), "the result of lr_lambda");
  };
  if (!nb::isinstance<nb::list>(given)) {
    return HeldSchedule(std::make_shared<LambdaLR>(*optimizer, factor(given)), optimizer);
  }
  std::vector<LambdaLR::Factor> factors;
  for (const nb::handle function : given) factors.push_back(factor(function));
  return HeldSchedule(std::make_shared<LambdaLR>(*optimizer, factors), optimizer);
}

HeldSchedule sequential_schedule(O optimizer, const std::vector<const HeldSchedule*>& parts,
                                 nb::handle given_milestones) {
  std::vector<Index> milestones;
  read_option("milestones", given_milestones, milestones);
  SequentialLR::Schedulers schedulers;
  for (const HeldSchedule* part : parts) schedulers.emplace_back(**part);
  HeldSchedule whole(std::make_shared<SequentialLR>(*optimizer, schedulers, milestones), optimizer);
  for (const HeldSchedule* part : parts) whole.keep(part);
  return whole;
}

HEARTH_BINDINGS(schedules, "training", m) {
  stateful_class<LRScheduler>(m, "LRScheduler")
      .def("step", held(&LRScheduler::step), unlocked)
      .def("last_epoch", held(&LRScheduler::last_epoch))
      .def("get_last_lr", held(&LRScheduler::get_last_lr));
  define_schedule<StepLR, StepLROptions>(m, "StepLR");
  define_schedule<MultiStepLR, MultiStepLROptions>(m, "MultiStepLR");
  define_schedule<ExponentialLR, ExponentialLROptions>(m, "ExponentialLR");
  define_schedule<LinearLR, LinearLROptions>(m, "LinearLR");
  define_schedule<PolynomialLR, PolynomialLROptions>(m, "PolynomialLR");
  define_schedule<CosineAnnealingLR, CosineAnnealingLROptions>(m, "CosineAnnealingLR");
  define_schedule<CosineAnnealingWarmRestarts, CosineAnnealingWarmRestartsOptions>(
      m, "CosineAnnealingWarmRestarts");
  define_schedule<CyclicLR, CyclicLROptions>(m, "CyclicLR");
  define_schedule<OneCycleLR, OneCycleLROptions>(m, "OneCycleLR");
  define_schedule<OneCycle, OneCycleOptions>(m, "OneCycle");
  define_schedule<WarmupLR, WarmupLROptions>(m, "WarmupLR");
  define_schedule<WarmupDecayLR, WarmupDecayLROptions>(m, "WarmupDecayLR");
  define_schedule<WarmupCosineLR, WarmupCosineLROptions>(m, "WarmupCosineLR");
  m.def("LambdaLR", lambda_schedule);
  m.def("SequentialLR", sequential_schedule);
  m.def("python_schedule", [](O optimizer, nb::object rate) {
    return HeldSchedule(std::make_shared<PythonSchedule>(
                            *optimizer, callback<double>(std::move(rate), "a rate from get_lr")),
                        optimizer);
  });

  stateful_class<ReduceLROnPlateau>(m, "PlateauSchedule")
      .def("step", held(&ReduceLROnPlateau::step))
      .def("get_last_lr", held(&ReduceLROnPlateau::get_last_lr));
  m.def("ReduceLROnPlateau", [](O optimizer, const ReduceLROnPlateauOptions& options) {
    return Held<ReduceLROnPlateau>(std::make_shared<ReduceLROnPlateau>(*optimizer, options),
                                   optimizer);
  });

  stateful_class<DetectMetricPlateau>(m, "PlateauDetector")
      .def("step", held(&DetectMetricPlateau::step))
      .def("is_better", held(&DetectMetricPlateau::is_better))
      .def("best", held(&DetectMetricPlateau::best))
      .def("reset", held(&DetectMetricPlateau::reset));
  m.def("new_plateau_detector", [](const DetectMetricPlateauOptions& options) {
    return Held<DetectMetricPlateau>(std::make_shared<DetectMetricPlateau>(options));
  });
}

}  // namespace
}  // namespace hearth::python
