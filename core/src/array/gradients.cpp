#include "array/gradients.hpp"

#include <hearth/core/array_functions.hpp>
#include <hearth/core/shards.hpp>

#include "array/access.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "comm/bytes.hpp"
#include "comm/group.hpp"
#include "comm/sharding.hpp"

namespace hearth {
namespace detail {
namespace {

void agree_on_nodes(const Communicator& comm, std::span<const std::uint64_t> labels) {
  if (comm.size() == 1) return;
  std::uint64_t digest = 0;
  for (const std::uint64_t label : labels) digest = mix(digest, label);
  try {
    meet_about(comm, fmt::format("a backward pass through {} operations with checksum {:016x}",
                                 labels.size(), digest));
  } catch (const CommError& error) {
    if (!is_disagreement(error)) throw;
    fail<CommError>(
        "backward: on all ranks the result must depend on the same operations between ranks, also "
        "where a shard is empty, but {}",
        error.what());
  }
}

}  // namespace

void make_collective(Node& node, const Communicator& comm) {
  node.always_runs = true;
  // The count of collectives so far tells a loop's rounds apart.
  node.peers = std::make_unique<Peers>(
      Peers{comm.group().get(), mix(digest_of(node.name), comm.group()->entered),
            [comm](std::span<const std::uint64_t> labels) { agree_on_nodes(comm, labels); }});
}

void record_together(const char* op, const std::optional<Communicator>& comm,
                     std::span<const Tensor> results, std::span<const Tensor> inputs,
                     BackwardRule rule) {
  const auto node = std::make_shared<Node>(op, inputs);
  if (comm) make_collective(*node, *comm);
  attach_all(results, node, with_zeros_for_absent(results, std::move(rule)));
}

DNDarray with_gradients(const char* op, const DNDarray& result, std::span<const DNDarray> operands,
                        ArrayRule rule) {
  if (!carries_gradient(op, result.dtype())) return result;
  std::vector<Tensor> inputs;
  std::vector<Partition> cuts;
  bool any_split = result.split().has_value();
  for (const DNDarray& x : operands) {
    inputs.push_back(x.local());
    cuts.push_back(x.partition());
    any_split = any_split || x.split();
  }
  const auto on_shards = [op, rule = std::move(rule), cuts, partition = result.partition(),
                          comm = result.comm()](BackwardContext& context) {
    const DNDarray gradient(context.gradient, partition, comm);
    for (int k = 0; k < std::ssize(cuts); ++k) {
      if (!context.needs(k)) continue;
      context.set_gradient(k, redistribute(rule(gradient, k), cuts[k], op).local());
    }
  };
  const Tensor shard = result.local().detach();
  record_together(op, any_split ? std::optional(result.comm()) : std::nullopt, {&shard, 1}, inputs,
                  on_shards);
  return {shard, result.partition(), result.comm()};
}

DNDarray with_gradient(const char* op, const DNDarray& result, const DNDarray& operand,
                       std::function<DNDarray(const DNDarray&)> rule) {
  return with_gradients(
      op, result, {&operand, 1},
      [rule = std::move(rule)](const DNDarray& gradient, int) { return rule(gradient); });
}

Tensor not_differentiable(const char* op, const Tensor& result, const Tensor& a, const Tensor& b) {
  const Tensor inputs[] = {a, b.defined() ? b : a};
  return without_derivative(op, "it has no derivative; detach() its operands", result, inputs);
}

DNDarray not_differentiable(const char* op, const DNDarray& result, const DNDarray& a,
                            const DNDarray& b) {
  if (!result.local().defined()) return result;
  return {not_differentiable(op, result.local(), a.local(), b.local()), result.partition(),
          result.comm()};
}

Tensor summing_gradients(const char* op, const Tensor& x, const Communicator& comm) {
  if (!needs_recording(x)) return x;
  Tensor alias = x.detach();
  record_together(op, comm, {&alias, 1}, {&x, 1}, [comm](BackwardContext& context) {
    Tensor total = std::move(context.gradient);
    if (!is_sole_owner(total) || !total.is_contiguous()) total = total.clone();
    comm.allreduce(total);
    context.set_gradient(0, std::move(total));
  });
  return alias;
}

DNDarray summed_to(const DNDarray& x, const Shape& shape) {
  Shape axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (shape[axis] != x.shape(axis)) axes.push_back(axis);
  }
  return axes.empty() ? x : sum(x, Axes(axes), {.keepdims = true});
}

}  // namespace detail

Tensor beside_shards(const DNDarray& x) {
  return detail::summing_gradients("beside_shards", gather(x), x.comm());
}

const DNDarray& DNDarray::requires_grad_(bool required) const {
  local_.requires_grad_(required);
  return *this;
}

DNDarray DNDarray::grad() const {
  const Tensor shard = local_.grad();
  return shard.defined() ? DNDarray(shard, partition_, comm_) : DNDarray();
}

DNDarray DNDarray::detach() const { return detail::view_of(*this, local_.detach(), partition_); }

void DNDarray::backward(const DNDarray& gradient, bool retain_graph) const {
  using detail::fail;
  if (!gradient.local().defined()) {
    if (size() != 1) {
      fail<ValueError>("backward: shape {} is not one element; reduce it, or pass a gradient",
                       shape());
    }
    return local_.backward(Tensor::ones(lshape(), {dtype(), device()}), retain_graph);
  }
  detail::check_same_ranks("backward", comm_, gradient.comm());
  if (gradient.shape() != shape()) {
    fail<ValueError>("backward: a gradient of shape {} does not fit shape {}", gradient.shape(),
                     shape());
  }
  local_.backward(detail::redistribute(gradient.detach(), partition_).local(), retain_graph);
}

}  // namespace hearth
