#include "array/property/draws.hpp"

#include <algorithm>

namespace hearth::test::property {

Constant constant_of(Number number, DType dtype) {
  const Real real = number.real();
  Scalar scalar = std::complex<double>(number);
  if (kind_of(dtype) == Kind::floating) scalar = static_cast<double>(real);
  if (kind_of(dtype) == Kind::integer) {
    scalar = real < 0 ? Scalar(static_cast<Index>(real)) : static_cast<std::uint64_t>(real);
  }
  if (dtype == bool_) scalar = real != 0;
  return {scalar, {{}, scalar.dtype(), {number}}};
}

// SplitMix64.
std::uint64_t Draws::bits() {
  std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ mixed >> 30U) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ mixed >> 27U) * 0x94d049bb133111ebU;
  return mixed ^ mixed >> 31U;
}

Index Draws::extent() { return one_in(16) ? 0 : among({1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 9}); }

Shape Draws::shape(int least_axes, int most_axes) {
  const auto ndim =
      std::clamp<Index>(among({0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4}), least_axes, most_axes);
  Shape shape;
  while (shape.size() < ndim) shape.push_back(extent());
  if (ndim == 0 || !one_in(8)) return shape;
  for (Index& extent : shape) extent = std::min<Index>(extent, ndim > 2 ? 2 : 3);
  shape[below(ndim)] = ndim < 3 && one_in(12) ? between(1000, 1300) : between(15, 70);
  return shape;
}

Shape Draws::narrower(const Shape& shape) {
  Shape result(shape.begin() + (one_in(3) ? between(0, shape.size()) : 0), shape.end());
  for (Index& extent : result) extent = one_in(5) ? 1 : extent;
  return result;
}

Shape Draws::wider(const Shape& shape) {
  if (count_of(shape) > 200) return shape;
  Shape result = shape;
  for (Index& entries : result) entries = entries == 1 && one_in(2) ? extent() : entries;
  if (one_in(4)) result.insert_at(0, extent());
  return result;
}

Shape Draws::order(int ndim) {
  Shape axes;
  for (int axis = 0; axis < ndim; ++axis) axes.insert_at(static_cast<int>(below(axis + 1)), axis);
  return axes;
}

std::optional<int> Draws::axis_or_none(int ndim) {
  return ndim == 0 || one_in(4) ? std::nullopt : std::optional(axis(ndim));
}

Shape Draws::distinct_axes(int ndim, int count) {
  Shape axes = order(ndim);
  axes.resize(count);
  for (Index& axis : axes) axis -= one_in(2) ? ndim : 0;
  return axes;
}

Axes Draws::axes(int ndim) {
  if (one_in(4)) return {};
  return Axes(
      distinct_axes(ndim, ndim == 0 || one_in(12) ? 0 : static_cast<int>(between(1, ndim))));
}

DType Draws::dtype(Kind lowest, Kind highest) {
  // By kind first, since the integers are over half of the dtypes.
  const auto kind =
      static_cast<Kind>(std::clamp(among({0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3}),
                                   static_cast<Index>(lowest), static_cast<Index>(highest)));
  for (;;) {
    const DType dtype = all_dtypes[below(std::size(all_dtypes))];
    if (kind_of(dtype) == kind) return dtype;
  }
}

Real Draws::real(DType dtype, Style style) {
  const Format& format = format_of(dtype);
  if (dtype == bool_) return one_in(2) ? 1 : 0;
  if (style == Style::small || (style == Style::special && one_in(2))) {
    return between(format.lowest < 0 ? -3 : 0, 4);
  }
  if (format.kind == Kind::integer) {
    if (style == Style::ordinary) return wrapped(static_cast<Index>(bits()) >> below(64), dtype);
    const Real edges[] = {format.lowest,
                          format.lowest + 1,
                          format.highest,
                          format.highest - 1,
                          std::ceil(format.highest / 2),
                          static_cast<Real>(format.digits)};
    return edges[below(std::size(edges))];
  }
  const Real fraction = static_cast<Index>(bits()) * 0x1p-63L;
  if (style == Style::ordinary) return rounded(std::ldexp(fraction, between(-2, 4)), dtype);
  if (one_in(6)) return not_a_number;
  const Real edges[] = {0,
                        0,
                        infinity,
                        infinity,
                        0.5,
                        2.5,
                        format.highest,
                        format.smallest(),
                        1 / format.epsilon() + 1,
                        std::ldexp(fraction, between(-40, 70))};
  return std::copysign(rounded(edges[below(std::size(edges))], dtype), fraction);
}

Reference Draws::values(const Shape& shape, DType dtype) {
  const auto style = static_cast<Style>(below(3));
  // Constant and nearly constant arrays, such as masks that choose all or nothing.
  const Index changes = among({1, 1, 1, 1, 1, 1, 8, 1 << 30});
  std::optional<Number> last;
  return tabulate(shape, dtype, [&](const Shape&) {
    if (!last || one_in(changes)) {
      last = Number{real(dtype, style), kind_of(dtype) == Kind::complex ? real(dtype, style) : 0};
    }
    return *last;
  });
}

Constant Draws::constant(Kind highest) {
  const DType type = dtype(Kind::boolean, highest);
  return constant_of(values({}, type)[0], type);
}

Reference Draws::indices(const Shape& shape, Index extent) {
  const DType type = one_in(2) ? int64 : dtype(Kind::integer, Kind::integer);
  const Format& format = format_of(type);
  const auto low = static_cast<Index>(std::max<Real>(-extent, format.lowest));
  const auto high = static_cast<Index>(std::min<Real>(extent - 1, format.highest));
  return tabulate(shape, type, [&](const Shape&) { return extent == 0 ? 0 : between(low, high); });
}

}  // namespace hearth::test::property
