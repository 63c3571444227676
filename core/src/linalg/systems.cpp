#include "linalg/systems.hpp"

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

constexpr Triangle l_factor{.upper = false, .unit_diagonal = true};
constexpr Triangle u_factor{.upper = true};

/// Solves for the `count` rows of `b` from `first` on, and takes them out of the rows still to
/// come. `panel` is as `Panels::share` gives it.
void eliminate(const Tensor& panel, Triangle triangle, const Tensor& b, Index first, Index count) {
  const Tensor columns = panel.narrow(1, 0, count);
  const Tensor solved = b.narrow(0, first, count);
  dense::divide_left(columns.narrow(0, triangle.upper ? first : 0, count), triangle, solved);
  if (triangle.upper) {
    dense::subtract_product(b.narrow(0, 0, first), columns.narrow(0, 0, first), solved);
  } else {
    dense::subtract_product(rows_from(b, first + count), rows_from(columns, count), solved);
  }
}

void factor_panels(const Panels& a, const Tensor& pivots) {
  const auto pivots_through = [&](Index step) {
    return pivots.narrow(0, 0, std::min(a.first(step + 1), pivots.size()));
  };
  a.sweep(
      [&](Index step) {
        dense::lu(rows_from(a.own(step), a.first(step)), a.part_of(pivots, step));
        a.part_of(pivots, step) += a.first(step);
      },
      [&](Index step, const Tensor& panel, Index begin, Index end) {
        dense::swap_rows(a.own(begin, end), pivots_through(step), a.first(step));
        eliminate(panel, l_factor, a.own(begin, end), a.first(step),
                  a.part_of(pivots, step).size());
      },
      pivots);
  for (Index step = 0; step < a.steps(); ++step) {
    dense::swap_rows(a.own(step), pivots, a.first(step + 1));
  }
}

}  // namespace

Systems::Systems(const char* op, const DNDarray& a) : like_(a) {
  if (is_spread(a)) {
    panels_.emplace(a);
  } else {
    local_ = dense::column_copy(stack_.emplace(op, a).local());
  }
}

void Systems::factor() {
  const Shape each{std::min(like_.shape(-2), like_.shape(-1))};
  pivots_ =
      Tensor::empty(panels_ ? each : dense::per_matrix(local_, each), {int32, like_.device()});
  panels_ ? factor_panels(*panels_, pivots_) : dense::lu(local_, pivots_);
}

DNDarray Systems::spread(const Tensor& values) const {
  return panels_ ? DNDarray(values, Partition(values.shape()), like_.comm())
                 : stack_->joined(values);
}

DNDarray Systems::matrices() const {
  return panels_ ? panels_->to_array(like_.shape(0)) : stack_->joined(local_);
}

DNDarray Systems::diagonal() const {
  return spread(panels_ ? panels_->diagonal() : diagonal_of(local_));
}

DNDarray Systems::permutation() const {
  Shape shape = pivots_.shape();
  shape.back() = like_.shape(-2);
  const Tensor order =
      Tensor::arange(shape.back(), {.device = like_.device()}).broadcast_to(shape).clone();
  dense::swap_rows(order[{ellipsis, newaxis}], pivots_);
  return spread(order);
}

DNDarray Systems::flips_sign() const {
  const Tensor unmoved = Tensor::arange(pivots_.shape(-1), {.device = like_.device()}) + 1;
  return spread(sum(pivots_ != unmoved, -1) % 2 == 1);
}

DNDarray Systems::solve(const DNDarray& b) const {
  return solve_by(b, [&](const Tensor& columns, bool is_shared) {
    dense::swap_rows(columns, pivots_);
    substitute(l_factor, columns, is_shared);
    substitute(u_factor, columns, is_shared);
  });
}

DNDarray Systems::solve(const DNDarray& b, Triangle triangle) const {
  return solve_by(
      b, [&](const Tensor& columns, bool is_shared) { substitute(triangle, columns, is_shared); });
}

DNDarray Systems::solve_by(const DNDarray& b, Solver solver) const {
  if (b.ndim() > 2) {
    const Tensor columns = dense::column_copy(stack_->beside(b));
    solver(columns, false);
    return stack_->joined(columns);
  }
  // A few columns visit the panels. Many are shared out, and the panels visit them.
  const Index few = std::max<Index>(linalg_tuning().widest_panel / 16, 2);
  const bool is_shared = b.shape(1) <= few || (!panels_ && !b.split());
  const Partition cut = is_shared ? Partition(b.shape()) : cut_along(b.shape(), 1, b, 1);
  const Tensor columns = dense::column_copy(redistribute(b, cut).local());
  solver(columns, is_shared);
  return {columns, cut, b.comm()};
}

void Systems::substitute(Triangle triangle, const Tensor& columns, bool is_shared) const {
  if (!panels_) return dense::divide_left(local_, triangle, columns);
  const Panels& a = *panels_;
  const auto use = [&](Index step, const Tensor& panel) {
    eliminate(panel, triangle, columns, a.first(step), a.extent(step));
  };
  if (!is_shared) return a.visit(triangle.upper, triangle.upper, use);
  for (Index turn = 0; turn < a.steps(); ++turn) {
    const Index step = triangle.upper ? a.steps() - 1 - turn : turn;
    const Slice rows = triangle.upper ? Slice{0, a.first(step + 1)} : Slice{a.first(step)};
    if (a.owns(step)) use(step, a.own(step)[rows]);
    a.comm().broadcast(dense::transposed(columns[rows]), a.owner(step));
  }
}

}  // namespace hearth::detail
