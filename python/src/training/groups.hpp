#pragma once

#include <hearth/optim/lr_scheduler.hpp>

#include "training/held.hpp"

HEARTH_OPTIONS(optim::ParamGroup, params, options)

namespace hearth::python {

using HeldOptimizer = Held<optim::Optimizer>;
using HeldSchedule = Held<optim::LRScheduler>;

inline std::vector<optim::ParamGroup> groups_of(const nb::list& given) {
  std::vector<optim::ParamGroup> groups;
  for (const nb::handle group : given) read_option("params", group, groups.emplace_back());
  return groups;
}

}  // namespace hearth::python
