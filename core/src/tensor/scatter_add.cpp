#include "tensor/scatter_add.hpp"

#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {

// Sorting brings equal indices together. Sums over runs that double in length then leave each total
// in the last entry of its index, which is the one that a put keeps.
void add_unchecked(const Tensor& target, const Tensor& indices, const Tensor& values, int axis) {
  if (values.size() == 0) return;
  const Index count = indices.size();
  const Tensor keys = indices.astype(uint64).reshape({count}).contiguous();
  const Tensor order = Tensor::empty({count}, {int64, keys.device()});
  backend_of(keys).sort({keys.raw_data(), uint64, 1, count, order.data<Index>()});

  const Tensor sums = take_unchecked(values, order, axis).astype(compute_dtype(target.dtype()));
  Shape along = Shape::filled(values.ndim(), 1);
  for (Index reach = 1; reach < count; reach *= 2) {
    const Index length = along[axis] = count - reach;
    const Tensor same = keys.narrow(0, reach, length) == keys.narrow(0, 0, length);
    if (!any(same)) break;
    const Tensor later = sums.narrow(axis, reach, length);
    later.copy_(fuse([](Expr joins, Expr a, Expr b) { return where(joins, a + b, b); },
                     same.reshape(along), sums.narrow(axis, 0, length), later));
  }
  const Tensor places = keys.astype(int64);
  put_unchecked(target, places,
                (take_unchecked(target, places, axis) + sums).astype(target.dtype()), axis,
                Repeats::possible);
}

Tensor take_followed(const char* op, const Tensor& x, const Tensor& indices, int axis,
                     Repeats repeats) {
  Tensor result = take_unchecked(x, indices, axis);
  if (!needs_recording(x)) return result;
  record(op, result, {x}, [saved = SavedTensor(indices), axis, repeats](BackwardContext& context) {
    Tensor total = context.allocate_gradient(0).zero_();
    if (repeats == Repeats::none) {
      put_unchecked(total, context.saved(saved), context.gradient, axis, repeats);
    } else {
      add_unchecked(total, context.saved(saved), context.gradient, axis);
    }
    context.set_gradient(0, std::move(total));
  });
  return result;
}

}  // namespace hearth::detail
