#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace {

using detail::BackwardContext;
using detail::fail;
using detail::needs_recording;
using detail::strided_view;

/// Records a view of part of `x`, which `select` takes again from the gradient.
template <class Select>
void record_part(const char* name, const Tensor& part, const Tensor& x, const Select& select) {
  detail::record(name, part, {x}, [select](BackwardContext& context) {
    Tensor whole = context.allocate_gradient(0).zero_();
    select(whole).copy_(context.gradient);
    context.set_gradient(0, std::move(whole));
  });
}

/// The strides that show the same memory in a new shape, if there are any.
std::optional<Shape> reshaped_strides(const Tensor& x, const Shape& shape) {
  if (x.size() <= 1) return detail::row_major_strides(shape);
  Shape strides = Shape::filled(shape.size(), 1);
  int source = x.ndim();
  Index left = 1;  // What remains of the evenly spaced run of source axes being divided up.
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (left % shape[axis] != 0) {
      if (x.shape()[--source] == 1) continue;
      if (left == 1) stride = x.strides()[source];
      if (x.strides()[source] != stride * left) return std::nullopt;
      left *= x.shape()[source];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

}  // namespace

Tensor Tensor::index(const Indexers& key) const {
  using Kind = detail::AxisSelection::Kind;
  Shape new_shape;
  Shape new_strides;
  Index offset = 0;
  int axis = 0;
  for (const auto& selection : detail::resolve_key(key, shape())) {
    const Index stride = selection.kind == Kind::new_axis ? 1 : strides()[axis++];
    offset += selection.start * stride;
    if (selection.kind == Kind::single) continue;
    new_shape.push_back(selection.length);
    new_strides.push_back(selection.step * stride);
  }
  detail::checked_size("index", new_shape);
  Tensor view = strided_view(*this, new_shape, new_strides, offset);
  if (needs_recording(*this)) {
    record_part("index", view, *this, [key](const Tensor& x) { return x.index(key); });
  }
  return view;
}

Tensor Tensor::narrow(int axis, Index start, Index length) const {
  axis = detail::checked_axis("narrow", axis, ndim());
  if (start < 0 || length < 0 || length > shape()[axis] - start) {
    fail<IndexError>("narrow: {} entries from {} do not fit axis {} of shape {}", length, start,
                     axis, shape());
  }
  Shape new_shape = shape();
  new_shape[axis] = length;
  Tensor view = strided_view(*this, new_shape, strides(), start * strides()[axis]);
  if (needs_recording(*this)) {
    record_part("narrow", view, *this,
                [=](const Tensor& x) { return x.narrow(axis, start, length); });
  }
  return view;
}

Tensor Tensor::permute(const Shape& axes) const {
  const Shape order = detail::checked_permutation("permute", axes, ndim());
  Shape new_shape = order;
  Shape new_strides = order;
  Shape inverse = order;
  for (int axis = 0; axis < ndim(); ++axis) {
    new_shape[axis] = shape()[order[axis]];
    new_strides[axis] = strides()[order[axis]];
    inverse[order[axis]] = axis;
  }
  Tensor view = strided_view(*this, new_shape, new_strides);
  if (needs_recording(*this)) {
    detail::record("permute", view, {*this}, [inverse](BackwardContext& context) {
      context.set_gradient(0, context.gradient.permute(inverse));
    });
  }
  return view;
}

Tensor Tensor::transpose(int axis0, int axis1) const {
  Shape order;
  for (int axis = 0; axis < ndim(); ++axis) order.push_back(axis);
  std::swap(order[detail::checked_axis("transpose", axis0, ndim())],
            order[detail::checked_axis("transpose", axis1, ndim())]);
  return permute(order);
}

Tensor Tensor::broadcast_to(const Shape& target) const {
  detail::checked_size("broadcast_to", target);
  if (!detail::broadcasts_to(shape(), target)) {
    fail<ValueError>("broadcast_to: shape {} does not broadcast to {}", shape(), target);
  }
  Tensor view = strided_view(*this, target, detail::broadcast_strides(shape(), strides(), target));
  if (needs_recording(*this)) {
    detail::record("broadcast_to", view, {*this}, detail::pass_gradient_on);
  }
  return view;
}

Tensor Tensor::reshape(const Shape& requested) const {
  const Shape target = detail::resolve_reshape(shape(), requested);
  const std::optional<Shape> same_memory = reshaped_strides(*this, target);
  Tensor result = same_memory
                      ? strided_view(*this, target, *same_memory)
                      : strided_view(detach().clone(), target, detail::row_major_strides(target));
  if (needs_recording(*this)) {
    detail::record("reshape", result, {*this}, [original = shape()](BackwardContext& context) {
      context.set_gradient(0, context.gradient.reshape(original));
    });
  }
  return result;
}

Tensor Tensor::flatten(int first, int last) const {
  Shape target = ndim() == 0 ? Shape{1} : shape();
  first = detail::checked_axis("flatten", first, target.size());
  last = detail::checked_axis("flatten", last, target.size());
  if (first > last) fail<ValueError>("flatten: axis {} comes after axis {}", first, last);
  for (int axis = last; axis > first; --axis) {
    target[first] *= target[axis];
    target.erase_at(axis);
  }
  return reshape(target);
}

Tensor Tensor::detach() const { return strided_view(*this, shape(), strides()); }

}  // namespace hearth
