#pragma once

#include <hearth/core/state_dict.hpp>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace hearth::detail {

class ShardedOptimizer;
struct GroupPlan;

/// Tells whether a tensor has been written, or given other memory, between two looks at it.
struct TensorStamp {
  std::weak_ptr<const void> memory;
  std::uint64_t version = 0;

  bool operator==(const TensorStamp& other) const {
    return version == other.version && memory.lock() == other.memory.lock();
  }
};

}  // namespace hearth::detail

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

struct ParameterState {
  Index step = 0;                                      ///< The updates that this parameter has had.
  std::map<std::string, Tensor, std::less<>> tensors;  ///< Each has the parameter's shape.

 private:
  friend struct detail::GroupPlan;

  detail::TensorStamp stamp_;  // Of the parameter, when it was last written from a master copy.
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

  /// Those of all groups, in order.
  std::vector<Tensor> parameters() const;

  /// The float32 copy that is updated in a 16-bit parameter's place; undefined if it has none yet.
  Tensor master_of(const Tensor& parameter) const;

  /// Empty until a parameter has state. Then "param_groups.G.OPTION" and "state.P.NAME", where P
  /// counts parameters through all groups.
  StateDict state_dict() const;
  /// Copies the state onto the parameters' devices. A state that does not fit changes nothing.
  void load_state_dict(const StateDict& state);

 protected:
  /// Throws for options that the optimizer cannot take.
  using OptionCheck = std::function<void(const ParamGroup&)>;

  Optimizer(std::vector<ParamGroup> groups, GroupOptions defaults, OptionCheck check = nullptr);

  /// Empty at first.
  ParameterState& state_of(const Tensor& parameter);
  /// Null until `state_of` has been called.
  ParameterState* find_state(const Tensor& parameter);

 private:
  friend class detail::ShardedOptimizer;

  struct OwnedState {
    Tensor parameter;  ///< Held even if it leaves its group, so that no other gets its identity.
    ParameterState state;
  };

  /// Where each of `parameters()` keeps its state: by default, beside it.
  virtual std::vector<Device> state_devices() const;

  GroupOptions defaults_;
  OptionCheck check_;
  std::vector<ParamGroup> groups_;
  std::unordered_map<const void*, OwnedState> states_;  // By the parameter's identity.
};

}  // namespace hearth::optim
