#include "linalg/operands.hpp"

#include <algorithm>

#include "array/capacity.hpp"
#include "autograd/node.hpp"
#include "tensor/promotion.hpp"

namespace hearth::detail {
namespace {

Shape stack_shape(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Tensor with_one_leading_axis(const Tensor& x) {
  return x.reshape({product(stack_shape(x.shape())), x.shape(-2), x.shape(-1)});
}

DNDarray in_whole_matrices(const char* op, const DNDarray& x) {
  if (!x.split() || *x.split() < x.ndim() - 2) return x;
  const Shape stack = stack_shape(x.shape());
  std::optional<int> axis;
  if (!stack.empty()) axis = std::max_element(stack.begin(), stack.end()) - stack.begin();
  const Partition cut(x.shape(), axis, x.comm().size());
  if (x.comm().size() == 1) return {x.local(), cut, x.comm()};
  return redistribute(x, cut, op);
}

}  // namespace

LinalgTuning& linalg_tuning() {
  static LinalgTuning tuning;
  return tuning;
}

void check_matrices(const char* op, const DNDarray& x) {
  if (x.ndim() < 2) {
    fail<ValueError>("{}: expected a matrix or a stack of them, got shape {}", op, x.shape());
  }
}

void check_square(const char* op, const DNDarray& x) {
  check_matrices(op, x);
  if (x.shape(-2) != x.shape(-1)) {
    fail<ValueError>("{}: expected square matrices, got shape {}", op, x.shape());
  }
}

void check_lone_matrix(const char* op, const DNDarray& x) {
  if (x.ndim() != 2) fail<ValueError>("{}: expected one matrix, got shape {}", op, x.shape());
}

DType common_dtype(const char* op, const DNDarray& a, const DNDarray& b) {
  check_same_device(op, a.local(), b.local());
  check_same_ranks(op, a.comm(), b.comm());
  return working_dtype(promoted(op, a.dtype(), b.dtype()));
}

DNDarray factorable(const char* op, const DNDarray& x, std::optional<DType> dtype,
                    const char* what) {
  check_dense_capacity(op, x);
  check_finite(op, what, x);
  return x.detach().astype(dtype.value_or(working_dtype(x.dtype())));
}

void check_room_for(const char* op, const DNDarray& x, Index rows, Index columns, Index copies) {
  const Shape shape{copies, rows, columns};
  try {
    checked_size(op, shape);
    check_capacity(op, Partition(shape), working_dtype(x.dtype()), x);
  } catch (const Error&) {
    fail<DeviceError>(
        "{}: out of memory for shape {}: each rank would hold {} matrices of ({}, {}); "
        "randomized_svd and lanczos find the leading directions without that",
        op, x.shape(), copies, rows, columns);
  }
}

Stack::Stack(const char* op, const DNDarray& x)
    : array_(in_whole_matrices(op, x)), local_(with_one_leading_axis(array_.local())) {}

Partition Stack::partition_of(const Shape& shape) const {
  return array_.split() ? array_.partition().same_cut(shape, *array_.split()) : Partition(shape);
}

Tensor Stack::beside(const DNDarray& other) const {
  return with_one_leading_axis(redistribute(other, partition_of(other.shape())).local());
}

DNDarray Stack::joined(const Tensor& results) const {
  Shape shape = stack_shape(array_.shape());
  for (int axis = 1; axis < results.ndim(); ++axis) shape.push_back(results.shape(axis));
  const Partition cut = partition_of(shape);
  return {results.reshape(cut.local_shape(array_.comm().rank())), cut, array_.comm()};
}

Partition cut_along(const Shape& shape, int axis, const DNDarray& x, int own_axis) {
  if (x.split() == own_axis && x.shape(own_axis) == shape[axis]) {
    return x.partition().same_cut(shape, axis);
  }
  return {shape, axis, x.comm().size()};
}

DNDarray split_like(const DNDarray& result, const DNDarray& x) {
  if (x.ndim() != 2 || !x.split()) return result;
  return redistribute(result, cut_along(result.shape(), *x.split(), x, *x.split()));
}

DNDarray adjoint(const DNDarray& x) {
  return matrix_transpose(is_complex(x.dtype()) ? conj(x) : x);
}

void refuse_failed(const char* op, const DNDarray& failed, const char* what) {
  if (!any(failed).item<bool>()) return;
  if (failed.ndim() == 0) fail<linalg::LinAlgError>("{}: the matrix {}", op, what);
  fail<linalg::LinAlgError>("{}: matrix {} of the stack {}", op, first_true(failed), what);
}

Tensor agreed(const Communicator& comm, const Tensor& own) {
  if (own.defined() && comm.size() > 1) comm.broadcast(own);
  return own;
}

}  // namespace hearth::detail
