// The backward pass.

#include <algorithm>
#include <hearth/core/elementwise.hpp>
#include <unordered_map>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/timeline.hpp"
#include "capture/recording.hpp"

namespace hearth::detail {
namespace {

void add_to(Tensor& total, Tensor part) {
  total = total.defined() ? std::move(total) + std::move(part) : std::move(part);
}

void accumulate(const Tensor& leaf, AutogradMeta& meta, Tensor part) {
  note_gradient_read(leaf);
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
  note_gradient_written(leaf);
}

class BackwardPass final : public PassServices {
 public:
  /// Finds all that lies behind `start`, so that a leaf is known to be done at its last use.
  BackwardPass(Node& start, bool retain_graph) : retains_graph_(retain_graph) {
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
        if (collects(input)) autograd_meta(input.leaf).uses_left = 0;
      }
    }
    std::sort(nodes_.begin(), nodes_.end(),
              [](const Node* a, const Node* b) { return a->sequence > b->sequence; });
    // Backwards, so that a leaf is first met where it will be done.
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (const Node::Input& input : (*node)->inputs) {
        if (collects(input)) add_use(autograd_meta(input.leaf), **node);
      }
    }
    for (Watching& watching : observers_)
      std::reverse(watching.slots.begin(), watching.slots.end());
    std::sort(observers_.begin(), observers_.end(), [](const auto& a, const auto& b) {
      return a.observer->sequence > b.observer->sequence;
    });
  }

  void run(Tensor gradient) {
    const double scale = choose_loss_scale();
    gradients_[nodes_[0]].first = scale == 1 ? std::move(gradient) : gradient * scale;
    meet_peers();
    announce_loans();
    try {
      for (const auto& [observer, slots, last_use] : observers_) {
        observer->on_pass_start(slots, last_use);
      }
      run_nodes();
      for (const auto& watching : observers_) watching.observer->on_pass_end();
    } catch (...) {
      for (const auto& watching : observers_) watching.observer->on_pass_failed();
      throw;
    }
  }

  void deliver_early(Node& node, int input) override {
    deliver(node.inputs[input], std::move(node.inputs[input].gradient));
  }

  Tensor take_partial_gradient(const Node& node, int input) override {
    const Node::Input& source = node.inputs[input];
    return source.node ? std::exchange(gradients_[source.node.get()][source.output], {}) : Tensor();
  }

  bool retains_graph() const override { return retains_graph_; }

 private:
  struct Watching {
    std::shared_ptr<LeafObserver> observer;
    std::vector<int> slots = {};
    std::uint64_t last_use = 0;
  };

  /// The least that an observer asks for. Leaves that want another get it as their gradients
  /// arrive.
  double choose_loss_scale() const {
    double scale = 1;
    for (const Watching& watching : observers_) {
      const double wanted = watching.observer->loss_scale();
      if (wanted != 1 && (scale == 1 || wanted < scale)) scale = wanted;
    }
    for (AutogradMeta* leaf : leaves_) {
      const auto observer = scale == 1 ? nullptr : leaf->observer.lock();
      leaf->rescale = (observer ? observer->loss_scale() : 1) / scale;
    }
    return scale;
  }

  /// Ranks that ran different nodes could pair collectives that only look alike.
  void meet_peers() const {
    std::vector<std::pair<const Peers*, std::vector<std::uint64_t>>> groups;
    for (const Node* node : nodes_) {
      const Peers* peers = node->peers.get();
      if (peers == nullptr) continue;
      auto group = std::find_if(groups.begin(), groups.end(), [&](const auto& known) {
        return known.first->group == peers->group;
      });
      if (group == groups.end()) group = groups.insert(group, {peers, {}});
      group->second.push_back(peers->label);
    }
    for (const auto& [peers, labels] : groups) peers->agree(labels);
  }

  void announce_loans() const {
    std::vector<std::pair<std::shared_ptr<Lender>, std::vector<int>>> plans;
    const auto add = [&](const Loan& loan) {
      const std::shared_ptr<Lender> lender = lender_of(loan);
      auto plan = std::find_if(plans.begin(), plans.end(),
                               [&](const auto& known) { return known.first == lender; });
      if (plan == plans.end()) plan = plans.insert(plan, {lender, {}});
      plan->second.push_back(loan.block);
    };
    for (const Node* node : nodes_) {
      for (const auto& loan : node->loans) add(*loan);
      for (const Loan& loan : node->borrowed_by_rule) add(loan);
    }
    for (const auto& [lender, blocks] : plans) lender->on_pass_start(blocks);
  }

  void run_rule(Node& node, ResultGradients gradients) {
    for (const Node::Input& input : node.inputs) {
      if (observers_.empty() || !collects(input)) continue;
      const AutogradMeta& meta = autograd_meta(input.leaf);
      if (const auto observer = meta.observer.lock()) observer->on_gradient_due(meta.observer_slot);
    }
    BackwardContext context(node, gradients, *this);
    node.rule(context);
  }

  void run_nodes() {
    for (Node* node : nodes_) {
      for (Node::Input& input : node->inputs) input.delivered = false;
      for (const auto& loan : node->loans) lender_of(*loan)->acquire(loan->block);
      ResultGradients& incoming = gradients_[node];
      if (incoming.first.defined() || !incoming.others.empty() || node->always_runs) {
        run_rule(*node, std::move(incoming));
      }
      for (const auto& loan : node->loans) lender_of(*loan)->release(loan->block);
      if (!retains_graph_) node->rule = nullptr;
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
    if (++meta.uses_left == 1) leaves_.push_back(&meta);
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
      return add_to(gradients_[input.node.get()][input.output], std::move(gradient));
    }
    if (!collects(input)) return;
    AutogradMeta& meta = autograd_meta(input.leaf);
    const auto observer = meta.observer.lock();
    if (gradient.defined() && (!observer || observer->accepts_gradients())) {
      if (const double scale = meta.rescale * input.scale; scale != 1) gradient = gradient * scale;
      accumulate(input.leaf, meta, std::move(gradient));
    }
    if (--meta.uses_left > 0) return;
    meta.hooks.call(input.leaf);
    if (observer) observer->on_leaf_done(meta.observer_slot);
  }

  bool retains_graph_;
  std::vector<Node*> nodes_;
  std::vector<AutogradMeta*> leaves_;
  std::unordered_map<Node*, ResultGradients> gradients_;
  std::vector<Watching> observers_;
};

}  // namespace

void run_backward(const Tensor& root, Tensor gradient, bool retain_graph) {
  const timeline::Span span("backward", timeline::Category::region);
  const NoGrad no_grad;
  // A node of its own in front, so that a root which is a leaf is no special case.
  Node start("backward", {&root, 1});
  start.rule = pass_gradient_on;
  BackwardPass(start, retain_graph).run(std::move(gradient));
}

}  // namespace hearth::detail
