#include <algorithm>
#include <hearth/core/shards.hpp>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/factory.hpp"
#include "array/layout.hpp"
#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {

using detail::fail;

namespace {

/// A copy in any case, so that whether it aliases does not depend on the number of ranks.
DNDarray copied_to(const char* op, const DNDarray& x, const Partition& target) {
  detail::check_capacity(op, target, x.dtype(), x);
  const DNDarray result = detail::redistribute(x, target);
  return !x.split() || x.partition() == target ? result.copy() : result;
}

}  // namespace

DNDarray redistribute(const DNDarray& x, const Counts& counts, std::optional<int> axis) {
  if (!axis && !x.split()) {
    fail<ValueError>("redistribute: the array is replicated; name the axis to cut");
  }
  const int along = axis ? detail::checked_axis("redistribute", *axis, x.ndim()) : *x.split();
  Index left = x.shape(along);
  for (const Index count : counts) left = count < 0 || count > left ? -1 : left - count;
  if (left != 0 || std::ssize(counts) != x.comm().size()) {
    fail<ValueError>("redistribute: the counts {} do not cut axis {} of shape {} over {} ranks",
                     Shape(counts.begin(), counts.end()), along, x.shape(), x.comm().size());
  }
  return copied_to("redistribute", x, {x.shape(), along, counts});
}

DNDarray collect(const DNDarray& x, int rank) {
  if (rank < 0 || rank >= x.comm().size()) {
    fail<ValueError>("collect: rank {} is not among 0 to {}", rank, x.comm().size() - 1);
  }
  if (!x.split()) return copied_to("collect", x, x.partition());
  Counts counts(x.comm().size());
  counts[rank] = x.shape(*x.split());
  return copied_to("collect", x, {x.shape(), *x.split(), counts});
}

namespace detail {
namespace {

constexpr const char* op = "map_blocks";

/// The part of each array that meets this rank's shard of the first.
std::vector<Tensor> aligned_blocks(const std::vector<DNDarray>& arrays) {
  const DNDarray& first = arrays[0];
  for (const DNDarray& x : arrays) {
    check_same_ranks(op, first.comm(), x.comm());
    if (!broadcasts_to(x.shape(), first.shape())) {
      fail<ValueError>("{}: shape {} does not broadcast to the first array's {}", op, x.shape(),
                       first.shape());
    }
  }
  std::vector<Tensor> blocks;
  blocks.reserve(arrays.size());
  for (const DNDarray& x : arrays) blocks.push_back(aligned_shard(op, x, first.partition()));
  return blocks;
}

/// `piece`, made from `blocks` since `start`, as autograd is to see it. It depends on every tracked
/// block, so that a kernel which passes over one on some ranks leaves none out of a collective.
Tensor recorded(const Tensor& piece, Blocks blocks, std::uint64_t start, const DNDarray& x) {
  const bool is_split = x.split().has_value();
  // So that a refusal reaches the ranks with empty shards too.
  const auto on_any_rank = [&](bool holds) {
    if (is_split && needs_recording(blocks)) {
      x.comm().allreduce(Tensor::from_memory(&holds, {}, bool_), Reduce::Or);
    }
    return holds;
  };
  if (on_any_rank(!piece.requires_grad() && piece.size() > 0)) {
    return without_derivative(op, "autograd did not see how the kernel made its result", piece,
                              blocks);
  }
  std::vector<Tensor> inputs(blocks.begin(), blocks.end());
  inputs.push_back(piece);
  if (!needs_recording(Blocks(inputs)) || !carries_gradient(op, piece.dtype())) return piece;
  const auto node = std::make_shared<Node>(op, inputs);
  bool captures_leaf = false;
  visit_border(*node, start, [&](const Node::Input& input) {
    const auto is_input = [&](const Tensor& block) { return block.is(input.leaf); };
    if (!input.node && std::none_of(blocks.begin(), blocks.end(), is_input)) captures_leaf = true;
  });
  if (on_any_rank(captures_leaf) && is_split) {
    return without_derivative(op,
                              "the kernel uses a tensor whose gradient would be this rank's part "
                              "alone; make that an operand, or use beside_shards",
                              piece, inputs);
  }
  Tensor result = piece.detach();
  attach(result, node, [count = static_cast<int>(blocks.size())](BackwardContext& context) {
    for (int block = 0; block < count; ++block) set_zero_gradient(context, block);
    context.set_gradient(count, std::move(context.gradient));
  });
  return result;
}

}  // namespace

DNDarray compute_blocks(const std::function<Tensor(Blocks)>& kernel,
                        const std::vector<DNDarray>& arrays) {
  const DNDarray& x = arrays[0];
  const std::vector<Tensor> blocks = aligned_blocks(arrays);
  const std::uint64_t start = next_sequence();
  Tensor piece;
  x.comm().fail_together([&] {
    piece = kernel(blocks);
    if (!piece.defined()) fail<ValueError>("{}: the kernel returned an undefined tensor", op);
  });
  Partition partition = x.split() ? join_pieces(op, piece.shape(), *x.split(), piece.dtype(),
                                                piece.device(), x.comm())
                                  : Partition(piece.shape());
  return {recorded(piece, blocks, start, x), std::move(partition), x.comm()};
}

void update_blocks(const std::function<void(Blocks)>& kernel, const std::vector<DNDarray>& arrays) {
  const DNDarray& x = arrays[0];
  write_in_place(op, x, Write::updates, [&] {
    std::vector<Tensor> blocks = aligned_blocks(arrays);
    // On other ranks these may have moved, and would then not show the kernel's writes.
    for (Tensor& block : std::span(blocks).subspan(1)) {
      if (may_overlap(block, x.local())) block = block.clone();
    }
    x.comm().fail_together([&] {
      if (needs_recording(Blocks(blocks))) {
        fail<ValueError>("{}: autograd cannot follow a kernel's writes; use NoGrad", op);
      }
      check_writable(op, x.local());
      mark_modified(x.local());
      kernel(blocks);
    });
  });
}

}  // namespace detail
}  // namespace hearth
