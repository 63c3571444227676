// The gradients of a product that streamed or was summed. They are distributed products too.

#include <array>
#include <hearth/core/autocast.hpp>
#include <hearth/core/products.hpp>

#include "array/axes.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "array/matmul.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

/// The product of `left` and `right`, summed to the shape of `cut`.
DNDarray product_for(const Partition& cut, DNDarray left, DNDarray right) {
  const int stack = left.ndim() - 2;
  // Two replicated factors would have every rank compute the whole.
  if (!left.split() && !right.split() && cut.split() >= stack) {
    const auto share = [&](const DNDarray& x) {
      return redistribute(x, cut.same_cut(x.shape(), *cut.split()));
    };
    if (cut.split() == stack) {
      left = share(left);
    } else {
      right = share(right);
    }
  }
  const Shape& shape = cut.shape();
  if (stack == 0 || product(Shape(shape.begin(), shape.begin() + stack)) != 1) {
    return summed_to(matmul(left, right), shape);
  }
  // One matrix met the whole stack. Summing as it multiplies spares a matrix for each entry.
  Shape left_axes;
  for (int axis = 0; axis < stack; ++axis) left_axes.push_back(axis);
  Shape right_axes = left_axes;
  left_axes.push_back(stack + 1);
  right_axes.push_back(stack);
  return with_new_axes(tensordot(left, right, left_axes, right_axes), stack, 0);
}

}  // namespace

DNDarray with_product_gradients(const DNDarray& product, const DNDarray& a, const DNDarray& b) {
  const auto rule = [others = std::array{saved_for(a, b), saved_for(b, a)},
                     cuts = std::array{a.partition(), b.partition()}](const DNDarray& dy, int k) {
    const Autocast off(float16, false);
    const DNDarray other = others[k]->get("matmul").astype(dy.dtype()).transpose(-2, -1);
    return k == 0 ? product_for(cuts[k], dy, other) : product_for(cuts[k], other, dy);
  };
  const DNDarray operands[] = {a, b};
  return with_gradients("matmul", product, operands, rule);
}

}  // namespace hearth::detail
