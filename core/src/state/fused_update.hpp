#pragma once

#include <hearth/core/communicator.hpp>

#include "backend/kernel_calls.hpp"

namespace hearth::detail {

/// Collects tensors on one device, and applies update rules to all of them together: one kernel for
/// each combination of dtypes. Autograd follows nothing.
class FusedUpdate {
 public:
  /// All have one shape. `gradient`, `states` and `copy` may be left undefined. A tensor that is
  /// laid out unlike the weight is worked on through a copy.
  struct Operands {
    Tensor weight;
    Tensor gradient = {};
    std::array<Tensor, ops::max_update_states> states = {};
    Tensor copy = {};
    ops::StepTerms terms = {};
  };

  void add(const Operands& operands);
  bool empty() const { return batches_.empty(); }

  /// A rule that reads totals gets each tensor's from the last rule that made them, or else
  /// `shared_totals`, which is float64.
  void run(const UpdateRule& rule, double gradient_factor = 1, const Tensor& shared_totals = {});

  /// Where each rank has added its part of the same tensors: makes the totals those of the whole
  /// ones. Collective, and waits for the device.
  void sum_totals(const Communicator& comm);

  /// The first total of the last rule that made them, over all tensors, as float64 of shape ().
  Tensor total() const;

 private:
  struct Batch {
    UpdateDtypes dtypes;
    std::vector<UpdateSlot> slots = {};
    std::vector<Index> numbers = {};  ///< Of the slots, among all that were added.
    Tensor totals = {};
  };

  void* place(const Tensor& x, const Shape& strides, bool written);

  Device device_;
  Index added_ = 0;
  std::vector<Batch> batches_;
  std::vector<Tensor> held_;
  std::vector<Tensor> written_;
  std::vector<std::pair<Tensor, Tensor>> write_back_;  // Tensors, and their stand-ins.
};

/// One FusedUpdate for each device, with the parameters' gradients in the place of the weights.
std::vector<FusedUpdate> fuse_gradients(const std::vector<Tensor>& parameters);

/// The sum of their totals, on the first one's device.
Tensor total_of(const std::vector<FusedUpdate>& updates);

}  // namespace hearth::detail
