#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <numeric>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {

using detail::fail;

DNDarray::DNDarray(Tensor local, Partition partition, Communicator comm)
    : local_(std::move(local)), partition_(std::move(partition)), comm_(std::move(comm)) {
  detail::check_cut_over("DNDarray", partition_, comm_);
  if (const Shape expected = partition_.local_shape(comm_.rank()); local_.shape() != expected) {
    fail<ValueError>(
        "DNDarray: rank {} has a shard of shape {}, but its part of {} is {}; use is_split to join "
        "pieces",
        comm_.rank(), local_.shape(), shape(), expected);
  }
}

Index DNDarray::shape(int axis) const {
  return shape()[detail::checked_axis("shape", axis, ndim())];
}

std::vector<Shape> DNDarray::lshape_map() const {
  std::vector<Shape> shapes(comm_.size());
  for (int rank = 0; rank < comm_.size(); ++rank) shapes[rank] = partition_.local_shape(rank);
  return shapes;
}

Index DNDarray::size() const { return detail::product(shape()); }

DNDarray DNDarray::astype(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  detail::check_capacity("astype", partition_, dtype, *this);
  return {local_.astype(dtype), partition_, comm_};
}

DNDarray DNDarray::to(Device device) const {
  if (device == this->device()) return *this;
  detail::check_capacity("to", partition_, dtype(), device, comm_);
  return {local_.to(device), partition_, comm_};
}

DNDarray DNDarray::copy() const {
  detail::check_capacity("copy", partition_, dtype(), *this);
  return {local_.clone(), partition_, comm_};
}

Scalar DNDarray::item() const {
  if (size() != 1) {
    fail<ValueError>("item: expected one element, got shape {}; reduce or index it first", shape());
  }
  return gather(*this).item();
}

DNDarray DNDarray::permute(const Shape& axes) const {
  const Shape order = detail::checked_permutation("permute", axes, ndim());
  Shape permuted;
  for (const Index axis : order) permuted.push_back(shape()[axis]);
  const auto axis = split();
  if (!axis) return detail::view_of(*this, local_.permute(order), Partition(permuted));
  const auto moved = static_cast<int>(std::find(order.begin(), order.end(), *axis) - order.begin());
  return detail::view_of(*this, local_.permute(order), partition_.same_cut(permuted, moved));
}

DNDarray DNDarray::transpose(int axis0, int axis1) const {
  Shape order = Shape::filled(ndim(), 0);
  std::iota(order.begin(), order.end(), 0);
  const int first = detail::checked_axis("transpose", axis0, ndim());
  const int second = detail::checked_axis("transpose", axis1, ndim());
  std::swap(order[first], order[second]);
  return permute(order);
}

DNDarray DNDarray::resplit(std::optional<int> axis) const {
  DNDarray result = *this;
  result.resplit_(axis);
  // A copy in any case, so that whether it aliases does not depend on the number of ranks.
  return result.partition_ == partition_ ? copy() : result;
}

DNDarray& DNDarray::resplit_(std::optional<int> axis) {
  if (axis) detail::checked_axis("resplit", *axis, ndim());
  const Partition target(shape(), axis, comm_.size());
  if (target != partition_) detail::check_capacity("resplit", target, dtype(), *this);
  const DNDarray moved = detail::redistribute(*this, target);
  // The view of a replicated array would keep all of it alive.
  return *this = !split() && axis ? moved.copy() : moved;
}

DNDarray resplit(const DNDarray& x, std::optional<int> axis) { return x.resplit(axis); }

DNDarray balance(const DNDarray& x) { return x.balance(); }

Tensor gather(const DNDarray& x) {
  return x.split() ? detail::redistribute(x, Partition(x.shape()), "gather").local() : x.local();
}

}  // namespace hearth
