// A module knows nothing of the other ranks, so its graph is changed once it has been recorded:
// each use of a parameter is led to a sum over ranks, which is a node of its own or a wrapper's
// reducer.

#include "parallel/split_batch.hpp"

#include <unordered_map>

#include "array/gradients.hpp"
#include "autograd/recomputation.hpp"
#include "parallel/rank_weight.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::detail {
namespace {

constexpr const char* op = "a module on a split array";

/// A node with a result for each parameter. One that no rank has used gets no gradient.
std::shared_ptr<Node> summing_node(const std::vector<Tensor>& parameters,
                                   const Communicator& comm) {
  auto node = std::make_shared<Node>(op, parameters);
  make_collective(*node, comm);
  node->rule = [comm, count = std::ssize(parameters)](BackwardContext& context) {
    const Tensor flags = Tensor::empty({count}, {bool_, cpu});
    bool* used = flags.data<bool>();
    for (int k = 0; k < count; ++k) used[k] = context.gradients[k].defined();
    comm.allreduce(flags, Reduce::Or);
    std::vector<Pending<Tensor>> totals(count);
    for (int k = 0; k < count; ++k) {
      if (!used[k]) continue;
      Tensor own = std::move(context.gradients[k]);
      if (!own.defined()) own = context.allocate_gradient(k).zero_();
      totals[k] = comm.iallreduce(is_sole_owner(own) && is_dense(own) ? own : own.clone());
    }
    for (int k = 0; k < count; ++k) {
      if (used[k]) context.set_gradient(k, totals[k].wait());
    }
  };
  return node;
}

/// A module's trainable parameters, by who sums their gradients.
class Parameters {
 public:
  static constexpr int reducer_sums = -1;

  Parameters(nn::Module& module, const DNDarray& x, std::uint64_t start) {
    // The reducer takes a mean, and a second run is part of a pass that has been weighed.
    const bool weighs = !Recomputation::is_repeating();
    const double weight = static_cast<double>(x.shape(0)) / x.comm().size();
    if (weighs) RankWeight::make_batch_global(module);
    for (const Tensor& parameter : module.parameters()) {
      if (!parameter.requires_grad()) continue;
      const AutogradMeta& meta = autograd_meta(parameter);
      const auto reducer = std::dynamic_pointer_cast<GradientReducer>(meta.observer.lock());
      places_[&meta] = reducer ? reducer_sums : static_cast<int>(unwrapped_.size());
      if (!reducer) unwrapped_.push_back(parameter);
      if (reducer && weighs) reducer->make_batch_global(start, weight);
    }
  }

  bool empty() const { return places_.empty(); }
  const std::vector<Tensor>& unwrapped() const { return unwrapped_; }

  /// Among the unwrapped ones, or `reducer_sums`, or none for what is no parameter.
  std::optional<int> place_of(const Node::Input& input) const {
    if (!input.leaf.defined()) return std::nullopt;
    const auto found = places_.find(&autograd_meta(input.leaf));
    return found != places_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::unordered_map<const AutogradMeta*, int> places_;
  std::vector<Tensor> unwrapped_;
};

}  // namespace

Tensor call_on_shard(nn::Module& module, const DNDarray& x) {
  if (!is_grad_enabled()) return module(x.local());
  // A view, whose node tells the uses of the shard from those of other tensors.
  const Tensor shard = x.requires_grad() ? x.local().reshape(x.lshape()) : x.local();
  const std::shared_ptr<Node> entrance = x.requires_grad() ? autograd_meta(shard).node : nullptr;
  const std::uint64_t start = next_sequence();
  Tensor output = module(shard);
  const Parameters parameters(module, x, start);
  if (!is_floating(output.dtype())) return output;
  if (parameters.empty() && !needs_recording(output, shard)) return output;

  std::shared_ptr<Node> sum;
  if (!parameters.unwrapped().empty()) {
    sum = summing_node(parameters.unwrapped(), x.comm());
    sum->sequence = start;
  }
  const auto node = std::make_shared<Node>(op, std::span<const Tensor>(&output, 1));
  bool reaches_shard = false;
  bool reaches_others = false;
  const bool communicates = visit_border(*node, start, [&](Node::Input& input) {
    const std::optional<int> place = parameters.place_of(input);
    if (!place) {
      (entrance && input.node == entrance ? reaches_shard : reaches_others) = true;
    } else if (*place == Parameters::reducer_sums) {
      input.scale = x.comm().size();
    } else {
      input.leaf = Tensor();
      input.node = sum;
      input.output = *place;
    }
  });
  if (reaches_others || communicates) {
    return without_derivative(op,
                              "it uses split arrays itself, or a tracked tensor that is none of "
                              "its parameters, so what to sum over the ranks is not known",
                              output, {&output, 1});
  }

  // Whatever this rank's branch has used, its pass must reach all that the other ranks' do.
  node->inputs.push_back({entrance, {}, shard.shape(), shard.dtype(), shard.device(), {}});
  node->inputs.push_back({sum, {}, {}, float32, cpu, {}});
  Tensor result = output.detach();
  attach(result, node, [reaches_shard](BackwardContext& context) {
    context.set_gradient(0, std::move(context.gradient));
    if (!reaches_shard) set_zero_gradient(context, 1);
  });
  return result;
}

}  // namespace hearth::detail
