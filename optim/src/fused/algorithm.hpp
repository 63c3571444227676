#pragma once

#include <hearth/optim/adagrad.hpp>
#include <hearth/optim/adam.hpp>
#include <hearth/optim/lamb.hpp>
#include <hearth/optim/lion.hpp>
#include <hearth/optim/sgd.hpp>

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// What an algorithm does to the parameters of one group, on any device.
struct Recipe {
  std::vector<UpdateRule> passes;
  std::vector<const char*> state_names;
  double initial_state = 0;
  /// From the number of this update, and whether the state is new.
  std::function<ops::StepTerms(Index step, bool fresh)> terms = [](Index, bool) {
    return ops::StepTerms{};
  };

  /// Whether the update of an element depends on the rest of its tensor.
  bool needs_whole_tensors() const { return passes.size() > 1; }
};

/// An optimizer's mathematics, apart from where its tensors lie.
class Algorithm {
 public:
  const char* name;
  optim::GroupOptions defaults;
  /// Checks the group's options too.
  Recipe (*recipe)(const char* name, const optim::ParamGroup& group);
  bool master_weights;
  std::optional<DType> state_dtype;
  std::optional<Device> device;
  /// Set where each parameter is this rank's part of a tensor that these ranks share.
  std::optional<Communicator> sharded_over = std::nullopt;
  /// Set while an Engine has the gradients, and passes them to each step.
  bool is_an_engines = false;
};

using AlgorithmPointer = std::shared_ptr<const Algorithm>;

AlgorithmPointer make_algorithm(const optim::SGDOptions& options);
AlgorithmPointer make_algorithm(const optim::AdamOptions& options);
AlgorithmPointer make_algorithm(const optim::AdamWOptions& options);
AlgorithmPointer make_algorithm(const optim::AdagradOptions& options);
AlgorithmPointer make_algorithm(const optim::LionOptions& options);
AlgorithmPointer make_algorithm(const optim::LAMBOptions& options);

}  // namespace hearth::detail
