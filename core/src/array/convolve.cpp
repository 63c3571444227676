// Distributed convolutions. The smaller operand is the kernel, and comes to each rank in panels of
// about a shard's length. For each, the rank fetches what its results need of the signal.

#include "tensor/convolve.hpp"

#include <algorithm>
#include <array>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/signal.hpp>

#include "array/axes.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::Block;
using detail::fail;

Index area_of(const DNDarray& x) { return x.shape(-2) * x.shape(-1); }

/// Along the last two axes, of operands that have equally many.
class Convolution {
 public:
  /// `part` is where the result lies in the full convolution.
  Convolution(const char* op, const DNDarray& a, const DNDarray& b, Block part)
      : op_(op),
        signal_(area_of(b) > area_of(a) ? b : a),
        kernel_(area_of(b) > area_of(a) ? a : b),
        part_(std::move(part)),
        rows_(a.ndim() - 2),
        dtype_(result_type(a.dtype(), b.dtype())),
        cut_(choose_cut()) {}

  DNDarray compute() const {
    const Communicator& comm = signal_.comm();
    const Tensor out = Tensor::zeros(cut_.local_shape(comm.rank()), working());
    if (detail::product(part_.shape) > 0) {
      for (const Block& panel : panels()) add_panel(out, panel);
    }
    return {out.astype(dtype_), cut_, comm};
  }

 private:
  TensorOptions working() const { return {detail::compute_dtype(dtype_), signal_.device()}; }

  Partition choose_cut() const {
    const DNDarray& model = signal_.split() ? signal_ : kernel_;
    const auto split = model.split();
    if (split && model.shape(*split) == part_.shape[*split]) {
      return model.partition().same_cut(part_.shape, *split);
    }
    return {part_.shape, split, model.comm().size()};
  }

  /// The taps that reach the result, in blocks. A rank's window grows with the block, so along the
  /// split axis that is no longer than a rank's share.
  std::vector<Block> panels() const {
    Block taps{Shape::filled(kernel_.ndim(), 0), kernel_.shape()};
    for (const int axis : {rows_, rows_ + 1}) {
      taps.origin[axis] = std::max<Index>(part_.origin[axis] - signal_.shape(axis) + 1, 0);
      taps.shape[axis] =
          std::min(part_.origin[axis] + part_.shape[axis], kernel_.shape(axis)) - taps.origin[axis];
    }
    if (cut_.split() < rows_) return {taps};
    const int axis = *cut_.split();
    const Index share =
        detail::ceil_div(std::max(part_.shape[axis], signal_.shape(axis)), cut_.ranks());
    std::vector<Block> blocks;
    for (Index first = 0; first < taps.shape[axis]; first += share) {
      Block& block = blocks.emplace_back(taps);
      block.origin[axis] += first;
      block.shape[axis] = std::min(share, taps.shape[axis] - first);
    }
    return blocks;
  }

  /// A rank's block of the result, or with one entry along the leading axes that `x` broadcasts
  /// over. Empty along all axes if the rank has no results.
  Block block_within(const DNDarray& x, int rank) const {
    Block block = detail::placement_of(cut_)(rank);
    if (detail::product(block.shape) == 0) return {block.origin, Shape::filled(x.ndim(), 0)};
    for (int axis = 0; axis < rows_; ++axis) {
      if (x.shape(axis) > 1) continue;
      block.origin[axis] = 0;
      block.shape[axis] = 1;
    }
    return block;
  }

  /// What a rank needs of the signal for a panel. It may reach past the ends.
  Block window_for(const Block& panel, int rank) const {
    Block block = block_within(signal_, rank);
    if (detail::product(block.shape) == 0) return block;
    for (const int axis : {rows_, rows_ + 1}) {
      block.origin[axis] += part_.origin[axis] - (panel.origin[axis] + panel.shape[axis] - 1);
      block.shape[axis] += panel.shape[axis] - 1;
    }
    return block;
  }

  Block taps_for(const Block& panel, int rank) const {
    Block block = block_within(kernel_, rank);
    if (detail::product(block.shape) == 0) return block;
    for (const int axis : {rows_, rows_ + 1}) {
      block.origin[axis] = panel.origin[axis];
      block.shape[axis] = panel.shape[axis];
    }
    return block;
  }

  Tensor fetch(const DNDarray& x, const detail::Placement& wanted) const {
    Tensor block = Tensor::empty(wanted(x.comm().rank()).shape, working());
    detail::fetch_block(x, block, wanted);
    return block;
  }

  /// Sets what lies past the signal's ends along `axis` to 0, and returns the bounds of the rest.
  std::pair<Index, Index> clear_margins(const Tensor& window, const Shape& origin, int axis) const {
    const Index extent = window.shape(axis);
    const Index first = std::clamp<Index>(-origin[axis], 0, extent);
    const Index end = std::clamp(signal_.shape(axis) - origin[axis], first, extent);
    window.narrow(axis, 0, first).zero_();
    window.narrow(axis, end, extent - end).zero_();
    return {first, end};
  }

  void add_panel(const Tensor& out, const Block& panel) const {
    const Tensor taps = fetch(kernel_, [&](int rank) { return taps_for(panel, rank); });
    const Tensor window = fetch(signal_, [&](int rank) { return window_for(panel, rank); });
    const Shape origin = window_for(panel, signal_.comm().rank()).origin;
    const auto [top, bottom] = clear_margins(window, origin, rows_);
    const auto [left, right] = clear_margins(window, origin, rows_ + 1);
    if (top == bottom || left == right) return;
    const Slice reversed{.step = -1};
    detail::add_correlation(out, window, {top, bottom, left, right},
                            taps[{ellipsis, reversed, reversed}].contiguous());
  }

  const char* op_;
  const DNDarray& signal_;
  const DNDarray& kernel_;
  Block part_;
  int rows_;  ///< The first of the two axes.
  DType dtype_;
  Partition cut_;
};

/// Refuses operands that cannot be convolved along their last `count` axes.
void check_operands(const char* op, const DNDarray& a, const DNDarray& b, int count) {
  detail::check_same_ranks(op, a.comm(), b.comm());
  detail::check_same_device(op, a.local(), b.local());
  detail::check_has_axes(op, a, count);
  detail::check_has_axes(op, b, count);
  for (int axis = -1; axis >= -std::min(a.ndim(), b.ndim()); --axis) {
    const Index shorter = std::min(a.shape(axis), b.shape(axis));
    if (axis >= -count && shorter == 0) {
      fail<ValueError>("{}: cannot convolve along an empty axis of shapes {} and {}", op, a.shape(),
                       b.shape());
    }
    if (axis < -count && a.shape(axis) != b.shape(axis) && a.shape(axis) != 1 &&
        b.shape(axis) != 1) {
      fail<ValueError>("{}: the leading axes of shapes {} and {} do not broadcast", op, a.shape(),
                       b.shape());
    }
  }
}

/// An operand's gradient is part of the convolution of the result's with the other one, reversed.
DNDarray recorded(const char* op, const DNDarray& result, const DNDarray& a, const DNDarray& b,
                  const Block& part) {
  const auto rule = [op, part,
                     others = std::array{detail::saved_for(a, b), detail::saved_for(b, a)},
                     shapes = std::array{a.shape(), b.shape()}](const DNDarray& dy, int k) {
    const DNDarray other = flip(others[k]->get(op), {-2, -1});
    Block own = part;
    for (const int axis : {dy.ndim() - 2, dy.ndim() - 1}) {
      own.origin[axis] = other.shape(axis) - 1 - part.origin[axis];
      own.shape[axis] = shapes[k][axis];
    }
    return detail::summed_to(Convolution(op, dy, other, own).compute(), shapes[k]);
  };
  const DNDarray operands[] = {a, b};
  return detail::with_gradients(op, result, operands, rule);
}

DNDarray convolve_matrices(const char* op, const DNDarray& first, const DNDarray& second,
                           ConvolveMode mode) {
  const int ndim = std::max(first.ndim(), second.ndim());
  const DNDarray a = detail::with_new_axes(first, ndim - first.ndim(), 0);
  const DNDarray b = detail::with_new_axes(second, ndim - second.ndim(), 0);
  Block part{Shape::filled(ndim, 0), a.shape()};
  for (int axis = 0; axis < ndim; ++axis) {
    const Index n = a.shape(axis);
    const Index m = b.shape(axis);
    if (axis < ndim - 2) {
      part.shape[axis] = n == 1 ? m : n;
    } else if (mode == ConvolveMode::full) {
      part.shape[axis] = n + m - 1;
    } else if (mode == ConvolveMode::same) {
      part.origin[axis] = (m - 1) / 2;
    } else {
      part.origin[axis] = std::min(n, m) - 1;
      part.shape[axis] = std::abs(n - m) + 1;
    }
  }
  detail::checked_size(op, part.shape);
  DNDarray result = Convolution(op, a, b, part).compute();
  if (!detail::needs_recording(a.local(), b.local())) return result;
  return recorded(op, result, a, b, part);
}

}  // namespace

DNDarray convolve(const DNDarray& a, const DNDarray& b, const ConvolveOptions& options) {
  check_operands("convolve", a, b, 1);
  const bool swaps = b.shape(-1) > a.shape(-1);
  return squeeze(convolve_matrices("convolve", expand_dims(swaps ? b : a, -2),
                                   expand_dims(swaps ? a : b, -2), options.mode),
                 -2);
}

DNDarray convolve2d(const DNDarray& a, const DNDarray& b, const ConvolveOptions& options) {
  check_operands("convolve2d", a, b, 2);
  const auto covers = [](const DNDarray& x, const DNDarray& y) {
    return x.shape(-2) >= y.shape(-2) && x.shape(-1) >= y.shape(-1);
  };
  if (options.mode == ConvolveMode::valid && !covers(a, b) && !covers(b, a)) {
    fail<ValueError>(
        "convolve2d: in mode valid, one of shapes {} and {} must be at least as long along both "
        "axes",
        a.shape(), b.shape());
  }
  return convolve_matrices("convolve2d", a, b, options.mode);
}

}  // namespace hearth
