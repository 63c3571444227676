#include "daso/averaging.hpp"

#include "daso/assign.hpp"

namespace hearth::detail {
namespace {

/// Tensors are averaged together until they hold this many elements.
constexpr Index batch_elements = Index{1} << 20;

/// In float64 the mean of equal values is exact, so what no rank changes does not drift.
void average_together(const std::vector<const Anchored*>& batch, Index elements,
                      const Communicator& node) {
  const Tensor total = Tensor::empty({elements}, {float64, batch[0]->anchor.device()});
  std::vector<Tensor> parts;
  Index start = 0;
  for (const Anchored* x : batch) {
    parts.push_back(total.narrow(0, start, x->live.size()).reshape(x->live.shape()).copy_(x->live));
    start += x->live.size();
  }
  node.allreduce(total);
  total /= node.size();
  for (std::size_t i = 0; i < batch.size(); ++i) batch[i]->live.copy_(parts[i]);
}

}  // namespace

void average_in_node(const std::vector<Anchored>& tensors, const Communicator& node,
                     bool with_parameters) {
  if (node.size() == 1) return;
  std::vector<const Anchored*> batch;
  Index elements = 0;
  for (const Anchored& x : tensors) {
    if (!x.is_buffer && !with_parameters) continue;
    batch.push_back(&x);
    elements += x.live.size();
    if (elements >= batch_elements) {
      average_together(std::exchange(batch, {}), std::exchange(elements, 0), node);
    }
  }
  if (!batch.empty()) average_together(batch, elements, node);
}

void move_to_anchors(const std::vector<Anchored>& tensors, double share) {
  for (const Anchored& x : tensors) {
    if (share == 1) {
      x.live.copy_(x.anchor);
      continue;
    }
    assign(x.live, x.live, x.anchor.to(x.live.device()), [&](Expr own, Expr mean) {
      // This form leaves equal values exact, but would turn a mask's infinities into NaN.
      const Expr merged = own + (mean - own) * share;
      return x.is_buffer ? where(isinf(own), own, merged) : merged;
    });
  }
}

void round_into_parameters(const std::vector<Anchored>& tensors) {
  for (const Anchored& x : tensors) {
    if (x.rounded.defined()) x.rounded.copy_(x.live);
  }
}

}  // namespace hearth::detail
