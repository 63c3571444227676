#include <hearth/core/products.hpp>

#include "array/matmul.hpp"
#include "array/property/functions.hpp"

namespace hearth::test::property {
namespace {

Shape head(const Shape& shape, int dropped) { return {shape.begin(), shape.end() - dropped}; }

Shape followed(Shape shape, const Shape& more) {
  for (const Index entry : more) shape.push_back(entry);
  return shape;
}

/// Of two stacks of matrices that have one dtype.
Reference multiplied(const Reference& a, const Reference& b) {
  const Index inner = a.shape.back();
  const Shape shape = followed(broadcast(head(a.shape, 2), head(b.shape, 2)),
                               {a.shape[a.ndim() - 2], b.shape.back()});
  const int last = shape.size() - 1;
  return tabulate(shape, a.dtype, [&](const Shape& index) {
    Sum sum(a.dtype);
    for (Index k = 0; k < inner; ++k)
      sum.add_product(a.at(with(index, last, k)), b.at(with(index, last - 1, k)));
    return sum.value();
  });
}

/// The reference takes time for each product, so a large subject gets a narrow partner.
Index free_extent(Case& c, const Operand& beside) {
  if (beside.value.size() > 150) return 1;
  return c.one_in(10) ? c.between(15, 35) : c.extent();
}

void matrix_product(Case& c) {
  const Operand& first = c.subject(1, 4);
  const Shape& shape = first.value.shape;
  const bool is_left = c.one_in(2);
  const Index inner = is_left || shape.size() == 1 ? shape.back() : shape[shape.size() - 2];
  Shape other{c.one_in(40) ? inner + 1 : inner};
  if (!c.one_in(5)) {
    other.insert_at(is_left ? 1 : 0, free_extent(c, first));
    if (first.value.size() < 150)
      other = followed(c.matching(head(shape, std::min(shape.size(), 2))), other);
  }
  const Operand& second = c.operand(other, c.dtype_beside(first.value.dtype));
  const Operand& a = is_left ? first : second;
  const Operand& b = is_left ? second : first;
  // Small panels take the paths that large operands do.
  const Index panel = c.among({0, 0, 1, 4, 20});
  c.check(
      fmt::format("matmul(the first operand on the left: {}, panels of {})", is_left, panel),
      [&] {
        return panel == 0 ? matmul(a.array, b.array)
                          : detail::matmul_in_panels(a.array, b.array, panel);
      },
      [&] {
        const DType dtype = promoted(a.value.dtype, b.value.dtype);
        Reference left = cast(a.value, dtype);
        Reference right = cast(b.value, dtype);
        if (left.ndim() == 1) left.shape.insert_at(0, 1);
        if (right.ndim() == 1) right.shape.push_back(1);
        refuse_if(left.shape.back() != right.shape[right.ndim() - 2], "ValueError");
        Reference result = multiplied(left, right);
        if (a.value.ndim() == 1) result.shape.erase_at(result.ndim() - 2);
        if (b.value.ndim() == 1) result.shape.pop_back();
        return result;
      });
}

/// `x` with the axes that are not summed first, in their order.
Reference summed_last(const Reference& x, const Shape& summed) {
  Shape order;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!names(Axes(summed), axis, x.ndim())) order.push_back(axis);
  }
  return permuted(x, followed(order, summed));
}

void tensor_product(Case& c) {
  const Operand& a = c.subject(0, 4);
  const auto count = static_cast<int>(c.between(0, a.value.ndim()));
  const Shape a_axes = c.distinct_axes(a.value.ndim(), count);
  Shape shape = Shape::filled(count + static_cast<int>(c.below(3)), 1);
  for (Index& extent : shape) extent = std::min<Index>(free_extent(c, a), 4);
  const Shape b_axes = c.distinct_axes(shape.size(), count);
  Index inner = 1;
  for (int k = 0; k < count; ++k) {
    inner *= shape[from_front(b_axes[k], shape.size())] =
        a.value.shape[from_front(a_axes[k], a.value.ndim())];
  }
  const Operand& b = c.operand(shape, c.dtype_beside(a.value.dtype));
  c.check(
      fmt::format("tensordot({}, {})", a_axes, b_axes),
      [&] { return tensordot(a.array, b.array, a_axes, b_axes); },
      [&] {
        const DType dtype = promoted(a.value.dtype, b.value.dtype);
        const Reference left = summed_last(cast(a.value, dtype), a_axes);
        const Reference right = summed_last(cast(b.value, dtype), b_axes);
        const Shape rows = head(left.shape, count);
        const Shape columns = head(right.shape, count);
        return reshaped(multiplied(reshaped(left, {count_of(rows), inner}),
                                   permuted(reshaped(right, {count_of(columns), inner}), {1, 0})),
                        followed(rows, columns));
      });
}

void vector_product(Case& c) {
  const Operand& a = c.subject(1);
  Shape shape = c.matching(a.value.shape);
  if (shape.empty()) shape = {1};
  const auto back = static_cast<int>(c.between(1, std::min(shape.size(), a.value.ndim())));
  const Index length = shape[shape.size() - back] = a.value.shape[a.value.ndim() - back];
  const Operand& b = c.operand(shape, c.dtype_beside(a.value.dtype));
  c.check(
      fmt::format("vecdot(axis {})", -back), [&] { return vecdot(a.array, b.array, -back); },
      [&] {
        const DType dtype = promoted(a.value.dtype, b.value.dtype);
        const Reference left = cast(a.value, computed_in(dtype));
        const Reference right = cast(b.value, computed_in(dtype));
        const Shape both = broadcast(left.shape, right.shape);
        const int axis = both.size() - back;
        const Reference kept = tabulate(with(both, axis, 1), dtype, [&](Shape index) {
          Sum sum(dtype);
          for (; index[axis] < length; ++index[axis])
            sum.add_product(std::conj(left.at(index)), right.at(index));
          return sum.value();
        });
        return reshaped(kept, without(both, axis));
      });
}

void outer_product(Case& c) {
  const Operand& a = c.subject(1, 1);
  const Index length = free_extent(c, a);
  const Operand& b = c.operand({length}, c.dtype_beside(a.value.dtype));
  c.check(
      "outer()", [&] { return outer(a.array, b.array); },
      [&] {
        return evaluate(function_named("multiply"), {reshaped(a.value, {a.value.size(), 1})},
                        {b.value});
      });
}

}  // namespace

Operations product_operations() {
  return {matrix_product, matrix_product, matrix_product, matrix_product,
          tensor_product, tensor_product, vector_product, outer_product};
}

}  // namespace hearth::test::property
