#pragma once

#include <hearth/core/state_dict.hpp>
#include <map>
#include <string>
#include <vector>

namespace hearth::optim {

/// Options by PyTorch's names. A flag is 0 or 1.
using GroupOptions = std::map<std::string, double, std::less<>>;

/// Parameters that share options. Those left out take the optimizer's; unknown ones are kept.
struct ParamGroup {
  std::vector<Tensor> params = {};
  GroupOptions options = {};

  /// A missing option is a ValueError.
  double& at(std::string_view option);
  double at(std::string_view option) const;
};

/// The base of all optimizers. A subclass implements `step`.
class Optimizer {
 public:
  virtual ~Optimizer();
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  /// Updates each parameter that has a gradient. The others, and their state, stay as they are.
  virtual void step() = 0;

  /// Drops the gradients, or without `set_to_none` fills them with zeros.
  void zero_grad(bool set_to_none = true);

  void add_param_group(ParamGroup group);
  std::vector<ParamGroup>& param_groups() { return groups_; }
  const std::vector<ParamGroup>& param_groups() const { return groups_; }

  /// "param_groups.G.OPTION", and once a parameter has been updated, "state.P.NAME", where P counts
  /// parameters through all groups.
  StateDict state_dict() const;
  /// Copies the state onto the parameters' devices. A state that does not fit changes nothing.
  void load_state_dict(const StateDict& state);

 protected:
  struct ParameterState {
    Index step = 0;
    std::map<std::string, Tensor, std::less<>> tensors;  ///< Each has the parameter's shape.
  };

  /// Throws for options that the optimizer cannot take.
  using OptionCheck = void (*)(const ParamGroup&);

  Optimizer(std::vector<ParamGroup> groups, GroupOptions defaults, OptionCheck check = nullptr);

  /// Empty at first.
  ParameterState& state_of(const Tensor& parameter);

 private:
  GroupOptions defaults_;
  OptionCheck check_;
  std::vector<ParamGroup> groups_;
  std::map<const void*, ParameterState> states_;  // By the parameter's identity.
};

}  // namespace hearth::optim
