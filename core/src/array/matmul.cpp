// The matmul driver. The operands' splits settle the result's cut, and then one of three things
// happens, of the last two whichever moves less:
//   within shards  each rank has, or after a redistribution gets, all that its shard needs;
//   streaming      one operand stays, and the other passes by every rank in panels;
//   summing        both are cut along the inner axis, and the ranks add up panels of the result.
// One panel travels while another is multiplied.

#include "array/matmul.hpp"

#include <algorithm>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/products.hpp>

#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/matmul.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace detail {
namespace {

/// A run of positions along one axis.
struct Run {
  Index first = 0;
  Index count = 0;
};

Run run_of(const Partition& cut, int part) { return {cut.offset(part), cut.count(part)}; }

/// The entries of `x`, which holds the run `held` of `axis`, that lie in `wanted`.
Tensor part_within(const Tensor& x, int axis, Run held, Run wanted) {
  const Index first = std::max(held.first, wanted.first);
  const Index end = std::min(held.first + held.count, wanted.first + wanted.count);
  return first < end ? x.narrow(axis, first - held.first, end - first) : Tensor();
}

/// An operand with as many axes as the result, at least two. So its axes have the result's numbers,
/// but for the inner one.
struct Factor {
  DNDarray array;
  int inner = 0;
};

/// `x` with new axes in front, up to `ndim`.
DNDarray padded(const DNDarray& x, int ndim) {
  return x.ndim() == ndim ? x : x.index(Indexers(ndim - x.ndim(), newaxis));
}

class Product {
 public:
  Product(const DNDarray& a, const DNDarray& b, std::optional<Index> panel_elements)
      : comm_(a.comm()), dtype_(matmul_dtype(a.dtype(), b.dtype())) {
    const Shape result = matmul_shape(a.shape(), b.shape());
    const int ndim = std::max({a.ndim(), b.ndim(), 2});
    a_ = {padded(a, ndim), ndim - 1};
    b_ = {padded(b.ndim() == 1 ? b[{ellipsis, newaxis}] : b, ndim), ndim - 2};
    shape_ = matmul_shape(a_.array.shape(), b_.array.shape());
    for (int axis = 0; axis < ndim; ++axis) {
      const bool added = (a.ndim() == 1 && axis == ndim - 2) || (b.ndim() == 1 && axis == ndim - 1);
      if (!added) result_axes_.push_back(axis);
    }
    cut_ = choose_cut();
    result_cut_ = Partition(result);
    for (int axis = 0; axis < result.size(); ++axis) {
      if (cut_.split() == result_axes_[axis]) result_cut_ = cut_.same_cut(result, axis);
    }
    // Smaller panels cost more in latency than they save in memory.
    constexpr Index smallest_panel = Index{1} << 18;
    const Index share = (a.size() + b.size() + product(result)) / comm_.size();
    panel_elements_ = panel_elements.value_or(std::max(share / 8, smallest_panel));
  }

  DNDarray compute(const char* op) const {
    check_capacity(op, result_cut_, dtype_, a_.array);
    for (const Factor* x : {&a_, &b_}) check_dense_capacity(op, x->array);
    return {shard().reshape(result_cut_.local_shape(comm_.rank())), result_cut_, comm_};
  }

 private:
  /// Whether `x` has this axis of the result in full.
  bool spans(const Factor& x, int axis) const {
    return axis != x.inner && x.array.shape()[axis] == shape_[axis];
  }
  bool gives_cut(const Factor& x) const { return x.array.split() && spans(x, *x.array.split()); }
  /// Whether it is split, although every shard of the result needs all of it.
  bool must_stream(const Factor& x) const {
    const int axis = *cut_.split();
    const bool is_lone_matrix = axis < shape_.size() - 2 && shape_[axis] == 1;
    return x.array.split() && (!spans(x, axis) || (is_lone_matrix && x.array.split() != axis));
  }

  /// The first of the longest axes that `eligible` accepts.
  template <class Predicate>
  int longest_axis(const Predicate& eligible) const {
    int best = -1;
    for (int axis = 0; axis < shape_.size(); ++axis) {
      if (eligible(axis) && (best < 0 || shape_[axis] > shape_[best])) best = axis;
    }
    return best;
  }

  Partition choose_cut() const {
    for (const Factor* x : {&a_, &b_}) {
      if (gives_cut(*x)) return x->array.partition().same_cut(shape_, *x->array.split());
    }
    if (result_axes_.size() < 2 || !(a_.array.split() || b_.array.split()))
      return Partition(shape_);
    const auto is_kept = [&](int axis) {
      return std::count(result_axes_.begin(), result_axes_.end(), axis) > 0;
    };
    return {shape_, longest_axis(is_kept), comm_.size()};
  }

  /// The cut of the inner axis for summing: that of the larger operand that has one.
  Partition inner_cut() const {
    const bool b_first = b_.array.size() > a_.array.size();
    for (const Factor* x : {b_first ? &b_ : &a_, b_first ? &a_ : &b_}) {
      if (x->array.split() == x->inner) return x->array.partition();
    }
    return {a_.array.shape(), a_.inner, comm_.size()};
  }

  /// The elements that a rank receives when `x` is cut like `cut` along `axis`.
  Index cost_of_cutting(const Factor& x, const Partition& cut, int axis) const {
    const bool stays =
        !x.array.split() || x.array.partition() == cut.same_cut(x.array.shape(), axis);
    return stays ? 0 : x.array.size() / comm_.size();
  }

  bool summing_moves_less() const {
    Index summing = product(shape_);
    Index otherwise = 0;
    for (const Factor* x : {&a_, &b_}) {
      summing += cost_of_cutting(*x, inner_cut(), x->inner);
      if (must_stream(*x)) {
        otherwise += x->array.size();
      } else if (spans(*x, *cut_.split())) {
        otherwise += cost_of_cutting(*x, cut_, *cut_.split());
      }
    }
    return summing < otherwise;
  }

  Tensor shard() const {
    if (!a_.array.split() && !b_.array.split()) {
      return matmul_as(dtype_, a_.array.local(), b_.array.local());
    }
    const bool streams = cut_.split() && (must_stream(a_) || must_stream(b_));
    const bool both_stream = streams && must_stream(a_) && must_stream(b_);
    const bool may_sum = streams || !(gives_cut(a_) || gives_cut(b_));
    const bool sums = !cut_.split() || both_stream || (may_sum && summing_moves_less());
    if (!sums && !streams) return matmul_as(dtype_, aligned(a_), aligned(b_));
    Tensor result;
    {
      const NoGrad no_grad;
      result = sums ? summed() : streamed(must_stream(a_) ? a_ : b_);
    }
    if (!needs_recording(a_.array.local(), b_.array.local())) return result;
    return with_product_gradients({result, cut_, comm_}, a_.array, b_.array).local();
  }

  static Tensor cut_like(const Factor& x, const Partition& cut, int axis) {
    return redistribute(x.array, cut.same_cut(x.array.shape(), axis)).local();
  }

  /// What this rank's shard of the result needs of an operand that does not stream.
  Tensor aligned(const Factor& x) const {
    if (spans(x, *cut_.split())) return cut_like(x, cut_, *cut_.split());
    return summing_gradients("matmul", x.array.local(), comm_);
  }

  /// Cuts an axis so that an array of `elements` falls into panels along it.
  Partition panels_of(Index extent, Index elements) const {
    const Index count = std::min(ceil_div(elements, panel_elements_), extent);
    return {Shape{extent}, 0, static_cast<int>(std::max<Index>(count, 1))};
  }

  /// The part of an operand's `shard` that a run of the result's `axis` needs.
  Tensor part_for(const Factor& x, const Tensor& shard, int axis, Run run) const {
    return spans(x, axis) ? shard.narrow(axis, run.first, run.count) : shard;
  }

  Tensor empty_shard() const {
    return Tensor::empty(cut_.local_shape(comm_.rank()), {dtype_, a_.array.device()});
  }

  /// Starts to bring each rank the run `wanted[rank]` of `axis`, whole along all other axes.
  Pending<Tensor> fetch(const DNDarray& x, int axis, const std::vector<Run>& wanted) const {
    const int own = comm_.rank();
    const int split = *x.split();
    const auto held_by = [&](int rank) {
      return split == axis ? run_of(x.partition(), rank) : Run{0, x.shape()[axis]};
    };
    Shape shape = x.shape();
    shape[axis] = wanted[own].count;
    // A panel that this rank holds is used where it is.
    Tensor panel = part_within(x.local(), axis, held_by(own), wanted[own]);
    const bool is_held = panel.defined() && panel.shape() == shape;
    if (!is_held) panel = Tensor::empty(shape, {x.dtype(), x.device()});
    std::vector<Tensor> outgoing;
    std::vector<Tensor> incoming;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      const Run band = run_of(x.partition(), rank);
      const Tensor place = split == axis ? panel : panel.narrow(split, band.first, band.count);
      outgoing.push_back(part_within(x.local(), axis, held_by(own), wanted[rank]));
      incoming.push_back(part_within(place, axis, wanted[own], held_by(rank)));
    }
    if (is_held) outgoing[own] = incoming[own] = panel.narrow(axis, 0, 0);
    return {comm_.iexchange(std::move(outgoing), std::move(incoming)), std::move(panel)};
  }

  /// Whether the panels should cut the axis that is split. Each then comes from a rank or two, and
  /// not in crumbs from all, whose number would grow with the square of the ranks.
  bool follows_cut(const Factor& moving, int axis) const {
    constexpr int few_ranks = 4;
    return comm_.size() > few_ranks && moving.array.split() == axis;
  }

  /// Whether the panels should cut the inner axis, and their products be added up. A matrix library
  /// goes through that axis in such steps anyway, but repacks the other operand for any other
  /// panel.
  bool streams_inner_axis(const Factor& moving) const {
    const Index shortest_step = follows_cut(moving, moving.inner) ? 16 : 128;
    const Index inner = moving.array.shape()[moving.inner];
    return shape_.size() == 2 && kind_of(dtype_) >= ops::kind::floating &&
           !is_16_bit_float(dtype_) &&
           inner >= shortest_step * panels_of(inner, moving.array.size()).ranks();
  }

  Tensor streamed(const Factor& moving) const {
    const Factor& staying = &moving == &a_ ? b_ : a_;
    const auto is_free = [&](int other) { return spans(moving, other) && other != cut_.split(); };
    int axis = *moving.array.split();
    if (!is_free(axis) || !follows_cut(moving, axis)) {
      axis = streams_inner_axis(moving) ? moving.inner : longest_axis(is_free);
    }
    const bool adds_up = axis == moving.inner;
    const Partition panels = panels_of(moving.array.shape()[axis], moving.array.size());
    const int steps = panels.ranks();
    // Each rank starts at another panel, so that they do not all ask the same rank at once.
    const auto runs_at = [&](int step) {
      std::vector<Run> runs(comm_.size());
      for (int rank = 0; rank < comm_.size(); ++rank) {
        const auto panel = static_cast<int>((Index{rank} * steps / comm_.size() + step) % steps);
        if (cut_.count(rank) > 0) runs[rank] = run_of(panels, panel);
      }
      return runs;
    };
    const Tensor resident = aligned(staying).astype(dtype_);
    Tensor result = empty_shard();
    Pending<Tensor> next = fetch(moving.array, axis, runs_at(0));
    for (int step = 0; step < steps; ++step) {
      const Tensor panel = std::exchange(next, {}).wait();
      if (step + 1 < steps) next = fetch(moving.array, axis, runs_at(step + 1));
      const Run run = runs_at(step)[comm_.rank()];
      if (result.size() == 0) continue;
      Tensor left = panel.astype(dtype_);
      Tensor right = adds_up ? resident.narrow(staying.inner, run.first, run.count)
                             : part_for(staying, resident, axis, run);
      if (&moving == &b_) std::swap(left, right);
      if (!adds_up) {
        result.narrow(axis, run.first, run.count) = matmul_as(dtype_, left, right);
      } else if (step == 0) {
        matmul_into(result, left, right);
      } else {
        add_matmul_to(result, left, right);
      }
    }
    return result;
  }

  Tensor summed() const {
    // A 16-bit result is rounded once, and not each rank's part of it.
    const DType wide = compute_dtype(dtype_);
    const Partition inner = inner_cut();
    const Tensor left = cut_like(a_, inner, a_.inner).astype(dtype_).astype(wide);
    const Tensor right = cut_like(b_, inner, b_.inner).astype(dtype_).astype(wide);
    const Reduce sum = dtype_ == bool_ ? Reduce::Or : Reduce::Sum;
    if (!cut_.split()) {
      const Tensor whole = matmul_as(wide, left, right);
      comm_.allreduce(whole, sum);
      return whole.astype(dtype_);
    }
    // Panels lie across the cut, so that all ranks receive a part of each.
    const int split = *cut_.split();
    const int axis = longest_axis([&](int candidate) { return candidate != split; });
    const Partition panels = panels_of(shape_[axis], product(shape_));
    Tensor result = empty_shard();
    Pending<Tensor> total;
    const auto store = [&](int panel) {
      result.narrow(axis, panels.offset(panel), panels.count(panel)) =
          total.wait().transpose(0, split);
    };
    for (int panel = 0; panel < panels.ranks(); ++panel) {
      const Run run = run_of(panels, panel);
      const Tensor term =
          matmul_as(wide, part_for(a_, left, axis, run), part_for(b_, right, axis, run));
      if (panel > 0) store(panel - 1);
      total = comm_.ireduce_scatter(term.transpose(0, split), sum, cut_.counts());
    }
    store(panels.ranks() - 1);
    return result;
  }

  Communicator comm_;
  DType dtype_;
  Factor a_, b_;
  Shape shape_;        ///< Of the result, with an axis of length 1 for each vector.
  Shape result_axes_;  ///< Those of `shape_` that the result keeps.
  Partition cut_;      ///< Of `shape_`.
  Partition result_cut_;
  Index panel_elements_ = 0;
};

}  // namespace

DNDarray matmul_in_panels(const DNDarray& a, const DNDarray& b, std::optional<Index> panel_elements,
                          const char* op) {
  check_same_device(op, a.local(), b.local());
  check_same_ranks(op, a.comm(), b.comm());
  return Product(a, b, panel_elements).compute(op);
}

}  // namespace detail

DNDarray matmul(const DNDarray& a, const DNDarray& b) { return detail::matmul_in_panels(a, b); }

}  // namespace hearth
