#pragma once

// Gradients across ranks. An array's node is that of its shard, and its gradient is cut as it is.
// So that of a replicated array is complete on every rank, and only its use beside shards needs a
// sum.

#include <hearth/core/dndarray.hpp>

#include "autograd/node.hpp"

namespace hearth::detail {

/// An array kept for the backward pass.
class SavedArray {
 public:
  explicit SavedArray(const DNDarray& x)
      : local_(x.local()), partition_(x.partition()), comm_(x.comm()) {}
  DNDarray get(const char* op) const { return {local_.get(op), partition_, comm_}; }

 private:
  SavedTensor local_;
  Partition partition_;
  Communicator comm_;
};

/// `other`, kept only if the gradient of `operand`, which needs it, will be asked for.
inline std::optional<SavedArray> saved_for(const DNDarray& operand, const DNDarray& other) {
  return operand.requires_grad() ? std::optional(SavedArray(other)) : std::nullopt;
}

/// Has all ranks of `comm` run the node together, also those at which no gradient arrives.
void make_collective(Node& node, const Communicator& comm);

/// Records that the new tensors `results` came from `inputs`, for a rule that gets a gradient for
/// each. It runs on all ranks of `comm`, or without one on this rank alone.
void record_together(const char* op, const std::optional<Communicator>& comm,
                     std::span<const Tensor> results, std::span<const Tensor> inputs,
                     BackwardRule rule);

/// An operand's gradient from that of the result. It has the operand's shape, and any cut.
using ArrayRule = std::function<DNDarray(const DNDarray& gradient, int operand)>;

/// `result` as autograd is to see it. Call it only if an operand `needs_recording`.
DNDarray with_gradients(const char* op, const DNDarray& result, std::span<const DNDarray> operands,
                        ArrayRule rule);
DNDarray with_gradient(const char* op, const DNDarray& result, const DNDarray& operand,
                       std::function<DNDarray(const DNDarray& gradient)> rule);

/// `result`, through which a backward pass fails if an operand is tracked.
Tensor not_differentiable(const char* op, const Tensor& result, const Tensor& a,
                          const Tensor& b = {});
DNDarray not_differentiable(const char* op, const DNDarray& result, const DNDarray& a,
                            const DNDarray& b = {});

/// `x`, which is the same on all ranks and is about to meet their shards. Its gradient is summed.
Tensor summing_gradients(const char* op, const Tensor& x, const Communicator& comm);

/// `x` summed over the axes along which `shape` was broadcast to its own. Both have as many axes.
DNDarray summed_to(const DNDarray& x, const Shape& shape);

}  // namespace hearth::detail
