#include <algorithm>
#include <hearth/optim/optimizer.hpp>
#include <set>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "masters.hpp"
#include "option_checks.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::optim {
namespace {

using detail::fail;

const void* identity_of(const Tensor& parameter) { return &detail::impl(parameter); }

template <class Options>
auto& find_option(Options& options, std::string_view name) {
  const auto found = options.find(name);
  if (found == options.end()) fail<ValueError>("the parameter group has no option \"{}\"", name);
  return found->second;
}

/// The number and name in "SECTION.NUMBER.NAME", if the entry is of that section.
std::optional<std::pair<std::size_t, std::string>> parse_entry(const std::string& entry,
                                                               const std::string& section,
                                                               std::size_t count) {
  if (!entry.starts_with(section + ".")) return std::nullopt;
  const char* digits = entry.c_str() + section.size() + 1;
  char* end = nullptr;
  const std::size_t number = std::strtoull(digits, &end, 10);
  if (end == digits || *end != '.' || number >= count) {
    fail<ValueError>("load_state_dict: entry \"{}\" does not fit; this optimizer has {} of those",
                     entry, count);
  }
  return std::pair(number, std::string(end + 1));
}

/// A state that has options at all has every one for every group. Another optimizer's would
/// otherwise lend its rate and some of its moments.
void check_kind(const StateDict& state, std::size_t groups, const GroupOptions& defaults) {
  const auto is_option = [](const auto& entry) { return entry.name.starts_with("param_groups."); };
  if (std::none_of(state.begin(), state.end(), is_option)) return;
  for (std::size_t number = 0; number < groups; ++number) {
    for (const auto& option : defaults) {
      const std::string entry = fmt::format("param_groups.{}.{}", number, option.first);
      if (state.contains(entry)) continue;
      fail<ValueError>(
          "load_state_dict: \"{}\" is missing; the state is that of another kind of optimizer, or "
          "of fewer groups",
          entry);
    }
  }
}

constexpr const char* use_of_options =
    "use an optimizer's options, which a replay would not follow; use outside_capture";

}  // namespace

double& ParamGroup::at(std::string_view option) {
  detail::refuse_recording(use_of_options);
  return find_option(options, option);
}

double ParamGroup::at(std::string_view option) const {
  detail::refuse_recording(use_of_options);
  return find_option(options, option);
}

Optimizer::Optimizer(std::vector<ParamGroup> groups, GroupOptions defaults, OptionCheck check)
    : defaults_(std::move(defaults)), check_(std::move(check)) {
  for (ParamGroup& group : groups) add_param_group(std::move(group));
  if (parameters().empty()) fail<ValueError>("optimizer: there are no parameters");
}

Optimizer::~Optimizer() = default;

void Optimizer::add_param_group(ParamGroup group) {
  group.options.insert(defaults_.begin(), defaults_.end());
  if (check_ != nullptr) check_(group);
  std::set<const void*> known;
  for (const Tensor& parameter : parameters()) known.insert(identity_of(parameter));
  for (const Tensor& parameter : group.params) {
    if (!parameter.is_leaf() || !is_floating(parameter.dtype())) {
      fail<ValueError>("optimizer: a {} tensor of shape {} is not a floating leaf",
                       parameter.dtype(), parameter.shape());
    }
    if (!known.insert(identity_of(parameter)).second) {
      fail<ValueError>("optimizer: a parameter of shape {} is listed twice", parameter.shape());
    }
  }
  groups_.push_back(std::move(group));
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const ParamGroup& group : groups_) {
    for (const Tensor& parameter : group.params) {
      if (set_to_none) {
        parameter.set_grad({});
      } else if (const Tensor gradient = parameter.grad(); gradient.defined()) {
        gradient.zero_();
      }
    }
  }
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  for (const ParamGroup& group : groups_)
    all.insert(all.end(), group.params.begin(), group.params.end());
  return all;
}

Tensor Optimizer::master_of(const Tensor& parameter) const {
  const auto found = states_.find(identity_of(parameter));
  if (found == states_.end()) return {};
  const auto& tensors = found->second.state.tensors;
  const auto master = tensors.find(detail::master_name);
  return master == tensors.end() ? Tensor() : master->second;
}

std::vector<Device> Optimizer::state_devices() const {
  std::vector<Device> devices;
  for (const Tensor& parameter : parameters()) devices.push_back(parameter.device());
  return devices;
}

ParameterState* Optimizer::find_state(const Tensor& parameter) {
  const auto found = states_.find(identity_of(parameter));
  return found != states_.end() ? &found->second.state : nullptr;
}

ParameterState& Optimizer::state_of(const Tensor& parameter) {
  return states_.try_emplace(identity_of(parameter), OwnedState{parameter, {}}).first->second.state;
}

StateDict Optimizer::state_dict() const {
  StateDict state;
  if (states_.empty()) return state;
  for (std::size_t number = 0; number < groups_.size(); ++number) {
    for (const auto& [name, value] : groups_[number].options) {
      state.set(fmt::format("param_groups.{}.{}", number, name), Scalar(value));
    }
  }
  const std::vector<Tensor> parameters = this->parameters();
  for (std::size_t number = 0; number < parameters.size(); ++number) {
    const auto found = states_.find(identity_of(parameters[number]));
    if (found == states_.end()) continue;
    state.set(fmt::format("state.{}.step", number), Scalar(found->second.state.step));
    for (const auto& [name, tensor] : found->second.state.tensors) {
      state.set(fmt::format("state.{}.{}", number, name), tensor);
    }
  }
  return state;
}

void Optimizer::load_state_dict(const StateDict& state) {
  check_kind(state, groups_.size(), defaults_);
  const std::vector<Tensor> parameters = this->parameters();
  std::vector<ParamGroup> groups = groups_;
  const std::vector<Device> devices = state_devices();
  std::unordered_map<const void*, OwnedState> states;
  for (const auto& [entry, value] : state) {
    if (const auto option = parse_entry(entry, "param_groups", groups.size())) {
      groups[option->first].options[option->second] = state.scalar(entry).to<double>();
      continue;
    }
    const auto item = parse_entry(entry, "state", parameters.size());
    if (!item) fail<ValueError>("load_state_dict: \"{}\" is no entry of an optimizer", entry);
    const Tensor& parameter = parameters[item->first];
    auto& [owner, target] = states[identity_of(parameter)];
    owner = parameter;
    if (item->second == "step") {
      target.step = state.scalar(entry).to<Index>();
      detail::check_option("load_state_dict", entry.c_str(), static_cast<double>(target.step),
                           detail::non_negative);
    } else if (const Tensor& saved = state.tensor(entry); saved.shape() == parameter.shape()) {
      target.tensors[item->second] = saved.detach().to(devices[item->first]).clone();
    } else {
      fail<ValueError>("load_state_dict: \"{}\" has shape {}, and its parameter {}", entry,
                       saved.shape(), parameter.shape());
    }
  }
  if (check_ != nullptr) std::for_each(groups.begin(), groups.end(), check_);
  for (std::size_t number = 0; number < groups.size(); ++number) {
    groups_[number].options = std::move(groups[number].options);
  }
  states_ = std::move(states);
}

}  // namespace hearth::optim
