#include <algorithm>
#include <hearth/optim/sgd.hpp>

#include "base/check.hpp"
#include "fused_update.hpp"

namespace hearth::optim {
namespace {

void check_options(const ParamGroup& group) {
  for (const char* option : {"lr", "momentum", "dampening", "weight_decay"}) {
    detail::check_non_negative("SGD", group, option);
  }
  if (group.at("nesterov") != 0 && (group.at("momentum") == 0 || group.at("dampening") != 0)) {
    detail::fail<ValueError>("SGD: nesterov needs momentum above 0 and dampening 0");
  }
}

}  // namespace

SGD::SGD(std::vector<Tensor> parameters, const SGDOptions& options)
    : SGD(std::vector<ParamGroup>{{.params = std::move(parameters)}}, options) {}

SGD::SGD(std::vector<ParamGroup> groups, const SGDOptions& options)
    : Optimizer(std::move(groups),
                {{"lr", options.lr},
                 {"momentum", options.momentum},
                 {"dampening", options.dampening},
                 {"weight_decay", options.weight_decay},
                 {"nesterov", options.nesterov ? 1 : 0}},
                check_options) {}

void SGD::step() {
  std::for_each(param_groups().begin(), param_groups().end(), check_options);
  for (const ParamGroup& group : param_groups()) {
    const ops::SgdRule rule{group.at("lr"), group.at("momentum"), group.at("dampening"),
                            group.at("weight_decay"), group.at("nesterov") != 0};
    detail::FusedUpdate update(rule);
    for (const Tensor& parameter : group.params) {
      if (!parameter.grad().defined()) continue;
      if (rule.state_count() == 0) {
        update.add(parameter, {}, 1);
        continue;
      }
      ParameterState& state = state_of(parameter);
      Tensor* const buffer = &state.tensors["momentum_buffer"];
      // A loaded buffer may come without a count, as PyTorch's does, and step 1 would overwrite it.
      if (buffer->defined()) state.step = std::max<Index>(state.step, 1);
      update.add(parameter, {&buffer, 1}, ++state.step);
    }
    update.run();
  }
}

}  // namespace hearth::optim
