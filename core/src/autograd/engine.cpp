// The backward pass.

#include <algorithm>
#include <hearth/core/elementwise.hpp>
#include <unordered_map>
#include <unordered_set>

#include "autograd/node.hpp"
#include "base/check.hpp"

namespace hearth::detail {
namespace {

void add_to(Tensor& total, Tensor part) {
  total = total.defined() ? std::move(total) + std::move(part) : std::move(part);
}

void accumulate(const Tensor& leaf, AutogradMeta& meta, Tensor part) {
  if (meta.grad.defined()) {
    meta.grad += part;
  } else if (meta.grad_home.defined()) {
    if (!part.is(meta.grad_home)) meta.grad_home.copy_(part);
    meta.grad = meta.grad_home;
  } else if (is_sole_owner(part) && has_strides(part, strides_like(leaf))) {
    meta.grad = std::move(part);
  } else {
    meta.grad = empty_like(leaf).copy_(part);
  }
}

class BackwardPass {
 public:
  /// Finds all that lies behind `start`, so that a leaf is known to be done at its last use.
  explicit BackwardPass(Node& start) {
    std::unordered_set<AutogradMeta*> leaves;
    nodes_.push_back(&start);
    for (std::size_t next = 0; next < nodes_.size(); ++next) {
      const Node& node = *nodes_[next];
      if (!node.rule) {
        fail<ValueError>("backward: an earlier pass freed the graph at {}; give it retain_graph",
                         node.name);
      }
      for (const Node::Input& input : node.inputs) {
        if (input.node && gradients_.try_emplace(input.node.get()).second) {
          nodes_.push_back(input.node.get());
        }
        if (!collects(input)) continue;
        AutogradMeta& meta = autograd_meta(input.leaf);
        if (leaves.insert(&meta).second) meta.uses_left = 0;
        add_use(meta, node);
      }
    }
    std::sort(nodes_.begin(), nodes_.end(),
              [](const Node* a, const Node* b) { return a->sequence > b->sequence; });
    std::sort(observers_.begin(), observers_.end(), [](const auto& a, const auto& b) {
      return a.observer->sequence > b.observer->sequence;
    });
  }

  void run(Tensor gradient, bool retain_graph) {
    gradients_[nodes_[0]] = std::move(gradient);
    try {
      for (const auto& [observer, slots, last_use] : observers_) {
        observer->on_pass_start(slots, last_use);
      }
      run_nodes(retain_graph);
      for (const auto& watching : observers_) watching.observer->on_pass_end();
    } catch (...) {
      for (const auto& watching : observers_) watching.observer->on_pass_failed();
      throw;
    }
  }

 private:
  struct Watching {
    std::shared_ptr<LeafObserver> observer;
    std::vector<int> slots = {};
    std::uint64_t last_use = 0;
  };

  void run_nodes(bool retain_graph) {
    for (Node* node : nodes_) {
      for (Node::Input& input : node->inputs) input.delivered = false;
      if (Tensor& incoming = gradients_[node]; incoming.defined()) {
        const auto deliver_now = [&](int number) {
          deliver(node->inputs[number], std::move(node->inputs[number].gradient));
        };
        BackwardContext context(*node, std::move(incoming), deliver_now);
        node->rule(context);
      }
      if (!retain_graph) node->rule = nullptr;
      for (Node::Input& input : node->inputs) {
        if (!input.delivered) deliver(input, std::move(input.gradient));
      }
    }
  }

  static bool collects(const Node::Input& input) {
    if (!input.leaf.defined() || !input.leaf.requires_grad()) return false;
    if (input.leaf.shape() != input.shape || input.leaf.dtype() != input.dtype ||
        input.leaf.device() != input.device) {
      fail<ValueError>("backward: a parameter was moved or converted after the forward pass");
    }
    return true;
  }

  void add_use(AutogradMeta& meta, const Node& node) {
    ++meta.uses_left;
    auto observer = meta.observer.lock();
    if (!observer) return;
    auto known = std::find_if(observers_.begin(), observers_.end(),
                              [&](const Watching& entry) { return entry.observer == observer; });
    if (known == observers_.end()) known = observers_.insert(known, {std::move(observer)});
    if (meta.uses_left == 1) known->slots.push_back(meta.observer_slot);
    known->last_use = std::max(known->last_use, node.sequence);
  }

  void deliver(const Node::Input& input, Tensor gradient) {
    if (input.node && gradient.defined()) {
      return add_to(gradients_[input.node.get()], std::move(gradient));
    }
    if (!collects(input)) return;
    AutogradMeta& meta = autograd_meta(input.leaf);
    const auto observer = meta.observer.lock();
    if (gradient.defined() && (!observer || observer->accepts_gradients())) {
      accumulate(input.leaf, meta, std::move(gradient));
    }
    if (--meta.uses_left > 0) return;
    meta.hooks.call(input.leaf);
    if (observer) observer->on_leaf_done(meta.observer_slot);
  }

  std::vector<Node*> nodes_;
  std::unordered_map<Node*, Tensor> gradients_;
  std::vector<Watching> observers_;
};

}  // namespace

void run_backward(const Tensor& root, Tensor gradient, bool retain_graph) {
  const NoGrad no_grad;
  // A node of its own in front, so that a root which is a leaf is no special case.
  Node start("backward", {&root, 1});
  start.rule = pass_gradient_on;
  BackwardPass(start).run(std::move(gradient), retain_graph);
}

}  // namespace hearth::detail
