#include "linalg/panels.hpp"

#include <utility>

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// Wide panels multiply faster, and narrow ones share the work out better.
Index panel_width(const DNDarray& x) {
  constexpr Index panels_per_rank = 8;
  constexpr Index step = 32;
  const Index even = x.shape(1) / (panels_per_rank * x.comm().size()) / step * step;
  return std::min(std::max(even, 2 * step), linalg_tuning().widest_panel);
}

}  // namespace

Panels::Panels(Communicator comm, Index columns, Index width)
    : comm_(std::move(comm)), columns_(columns), width_(width) {}

Panels::Panels(const DNDarray& x) : Panels(x.comm(), x.shape(1), panel_width(x)) {
  const DNDarray columns = matrix_transpose(x);
  const DNDarray wanted(own_columns(x.device()), dealt_cut({columns_}), comm_);
  const DNDarray dealt = take(columns.split() == 0 ? columns : columns.resplit(0), wanted);
  local_ = dense::transposed(dealt.local().contiguous());
}

Panels Panels::identity(Index columns, const Panels& like) {
  Panels result(like.comm_, columns, like.width_);
  const Device device = like.local_.device();
  const Tensor ones = result.own_columns(device)[{ellipsis, newaxis}] ==
                      Tensor::arange(like.rows(), {.device = device});
  result.local_ = dense::transposed(ones.astype(like.local_.dtype()).contiguous());
  return result;
}

DNDarray Panels::to_array(Index rows) const {
  const Partition cut({columns_}, 0, comm_.size());
  const Partition dealt = dealt_cut({columns_, rows});
  std::vector<Index> places(cut.count(comm_.rank()));
  for (Index column = cut.offset(comm_.rank()); Index & place : places) {
    const Index panel = column / width_;
    place = dealt.offset(owner(panel)) + panel / comm_.size() * width_ + column % width_;
    ++column;
  }
  const DNDarray wanted(Tensor::from_vector(places, {}, {.device = local_.device()}), cut, comm_);
  return matrix_transpose(
      take(DNDarray(dense::transposed(local_.narrow(0, 0, rows)), dealt, comm_), wanted));
}

Tensor Panels::diagonal() const {
  Tensor result = Tensor::zeros({diagonal_length()}, {local_.dtype(), local_.device()});
  for (Index panel = comm_.rank(); panel < steps(); panel += comm_.size()) {
    part_of(result, panel) = diagonal_of(rows_from(own(panel), first(panel)));
  }
  comm_.allreduce(result);
  return result;
}

Tensor Panels::own(Index begin, Index end) const {
  const Index start = held_before(begin, comm_.rank());
  return local_.narrow(1, start, held_before(end, comm_.rank()) - start);
}

Pending<Tensor> Panels::share(Index panel, bool upper) const {
  const Index top = upper ? 0 : first(panel);
  const Index height = upper ? first(panel) + extent(panel) : rows() - top;
  const Tensor copy = dense::empty_columns({height, extent(panel)}, local_);
  if (owns(panel)) copy.copy_(own(panel).narrow(0, top, height));
  return comm_.ibroadcast(dense::transposed(copy), owner(panel));
}

void Panels::sweep(FunctionRef<void(Index)> factor,
                   FunctionRef<void(Index, const Tensor&, Index, Index)> update,
                   const Tensor& values) const {
  Pending<Tensor> next;
  Pending<Tensor> next_values;
  const auto start = [&](Index step) {
    if (step >= steps()) return;
    if (owns(step)) factor(step);
    next = share(step);
    if (values.defined()) next_values = comm_.ibroadcast(part_of(values, step), owner(step));
  };
  start(0);
  for (Index step = 0; step < steps(); ++step) {
    const Tensor panel = dense::transposed(std::exchange(next, {}).wait());
    std::exchange(next_values, {}).wait();
    update(step, panel, step + 1, step + 2);
    start(step + 1);
    update(step, panel, step + 2, std::max(count(), step + 2));
  }
}

void Panels::visit(bool backwards, bool upper, FunctionRef<void(Index, const Tensor&)> use) const {
  if (steps() == 0) return;
  const auto at = [&](Index turn) { return backwards ? steps() - 1 - turn : turn; };
  Pending<Tensor> next = share(at(0), upper);
  for (Index turn = 0; turn < steps(); ++turn) {
    const Tensor panel = dense::transposed(std::exchange(next, {}).wait());
    if (turn + 1 < steps()) next = share(at(turn + 1), upper);
    use(at(turn), panel);
  }
}

Index Panels::held_before(Index panel, int rank) const {
  const Index columns = std::min(first(panel), columns_);
  const Index round = width_ * comm_.size();
  return columns / round * width_ + std::clamp<Index>(columns % round - rank * width_, 0, width_);
}

Tensor Panels::own_columns(Device device) const {
  const Tensor places = Tensor::arange(held_before(count(), comm_.rank()), {.device = device});
  return fuse(
      [&](auto place) {
        return (floor_divide(place, width_) * comm_.size() + comm_.rank()) * width_ +
               place % width_;
      },
      places);
}

Partition Panels::dealt_cut(const Shape& shape) const {
  Counts counts(comm_.size());
  for (int rank = 0; rank < comm_.size(); ++rank) counts[rank] = held_before(count(), rank);
  return {shape, 0, counts};
}

}  // namespace hearth::detail
