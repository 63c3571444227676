#pragma once

#include <hearth/optim/optimizer.hpp>

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// Refuses an option that is negative or not finite.
void check_non_negative(const char* optimizer, const optim::ParamGroup& group, const char* option);

/// Collects the parameters that one rule updates, and runs it once for each device and dtype.
class FusedUpdate {
 public:
  explicit FusedUpdate(const UpdateRule& rule) : rule_(rule) {}

  /// The parameter has a gradient. Undefined `states` start at zero, and others follow the
  /// parameter to its device, dtype and layout.
  void add(const Tensor& parameter, std::span<Tensor* const> states, Index step);
  void run();

 private:
  struct Batch {
    Device device;
    DType dtype;
    std::vector<UpdateSlot> slots;
  };

  UpdateRule rule_;
  std::vector<Batch> batches_;
  std::vector<Tensor> gradient_copies_;
  std::vector<std::pair<Tensor, Tensor>> write_back_;  // Parameters with gaps, and their copies.
};

}  // namespace hearth::detail
