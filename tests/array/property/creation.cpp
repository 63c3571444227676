#include <hearth/core/creation.hpp>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

/// Checks a factory on any split, which must give the default cut.
void check_factory(Case& c, const std::string& call, const Shape& shape, DType dtype,
                   const std::function<DNDarray(const ArrayOptions&)>& make,
                   const std::function<Value(const Shape&)>& element) {
  const ArrayOptions options{.split = c.axis_or_none(shape.size()), .dtype = dtype};
  const auto result = c.check(
      fmt::format("{} as {}, split {}", call, dtype, text(options.split)),
      [&] { return make(options); }, [&] { return tabulate(shape, dtype, element); });
  Case::check_cut(result, {shape, options.split, Communicator().size()});
}

void filled(Case& c) {
  const Shape shape = c.shape(0, 4);
  const DType dtype = c.dtype();
  const Index plain = c.below(4);
  const Constant value = constant_of(plain < 2 ? plain : c.values({}, dtype)[0], dtype);
  const auto make = [&](const ArrayOptions& options) {
    if (plain < 2) return plain == 0 ? zeros(shape, options) : ones(shape, options);
    return full(shape, value.scalar, options);
  };
  check_factory(c, fmt::format("full({}, {})", shape, value.scalar), shape, dtype, make,
                [&](const Shape&) { return value.value[0]; });
}

void filled_like(Case& c) {
  const Operand& x = c.subject();
  const DType dtype = c.dtype_beside(x.value.dtype);
  const Constant value = constant_of(c.values({}, dtype)[0], dtype);
  const auto result = c.check(
      fmt::format("full_like({}, {})", value.scalar, dtype),
      [&] { return full_like(x.array, value.scalar, {.dtype = dtype}); },
      [&] { return tabulate(x.value.shape, dtype, [&](const Shape&) { return value.value[0]; }); });
  Case::check_cut(result, x.array.partition());
}

void range(Case& c) {
  const DType dtype = c.dtype(Kind::integer, Kind::floating);
  // Eighths are exact, so the length is beyond doubt.
  const Real unit = is_inexact(dtype) && c.one_in(2) ? 0.125 : 1;
  const Real base = format_of(dtype).digits > 32 ? 0x1p40 : 0;
  const Real start = base + unit * c.between(0, 100);
  const Real stop = base + unit * c.between(0, 100);
  const Real step = unit * c.among({1, 1, 2, 7, 200}) * (start < stop || c.one_in(8) ? 1 : -1);
  const auto scalar = [&](Real x) { return constant_of(x, unit == 1 ? int64 : float64).scalar; };
  const auto count = static_cast<Index>(std::max<Real>(std::ceil((stop - start) / step), 0));
  check_factory(
      c, fmt::format("arange({}, {}, {})", scalar(start), scalar(stop), scalar(step)), {count},
      dtype,
      [&](const ArrayOptions& options) {
        return arange(scalar(start), scalar(stop), scalar(step), options);
      },
      [&](const Shape& index) { return start + index[0] * step; });
}

void spaced(Case& c) {
  const DType dtype = c.dtype(Kind::floating);
  const DType given = kind_of(dtype) == Kind::complex ? complex128 : float64;
  const auto end = [&] {
    const Number number{static_cast<Real>(c.between(-999, 999)),
                        static_cast<Real>(c.between(-999, 999))};
    return constant_of(converted(number / Real{7}, complex128, given), given);
  };
  const Constant start = end();
  const Constant stop = end();
  const Index count = c.one_in(4) ? 50 : c.extent();
  const bool endpoint = c.one_in(2);
  const Index steps = endpoint ? count - 1 : count;
  const Number span = stop.value[0] - start.value[0];
  const Real slack = 2 * (std::abs(start.value[0]) + std::abs(span)) * format_of(float64).epsilon();
  check_factory(
      c,
      fmt::format("linspace({}, {}, {}, endpoint {})", start.scalar, stop.scalar, count, endpoint),
      {count}, dtype,
      [&](const ArrayOptions& options) {
        return linspace(start.scalar, stop.scalar, count, endpoint, options);
      },
      [&](const Shape& index) {
        if (index[0] == 0 || index[0] == steps)
          return Value((index[0] == 0 ? start : stop).value[0], either_zero);
        return Value(start.value[0] + span * (static_cast<Real>(index[0]) / steps), slack);
      });
}

void identity(Case& c) {
  const Shape shape{c.extent(), c.extent()};
  check_factory(
      c, fmt::format("eye{}", shape), shape, c.dtype(),
      [&](const ArrayOptions& options) { return eye(shape[0], shape[1], options); },
      [](const Shape& index) { return index[0] == index[1]; });
}

void from_array(Case& c) {
  const Operand& x = c.subject();
  const bool copies = c.one_in(2);
  const ArrayOptions options{.split = c.axis_or_none(x.value.ndim()),
                             .dtype = c.dtype_beside(x.value.dtype)};
  c.check(
      fmt::format("{}(split {}, {})", copies ? "array" : "asarray", text(options.split),
                  *options.dtype),
      [&] { return copies ? array(x.array, options) : asarray(x.array, options); },
      [&] { return cast(x.value, *options.dtype); });
}

void from_pieces(Case& c) {
  const Operand& x = c.subject();
  const auto result = c.check(
      "array(shard, is_split)",
      [&] { return array(x.array.local(), {.is_split = x.array.split()}); },
      [&] { return x.value; });
  Case::check_cut(result, x.array.partition());
}

}  // namespace

Operations creation_operations() {
  return {filled, filled_like, range, spaced, identity, from_array, from_pieces};
}

}  // namespace hearth::test::property
