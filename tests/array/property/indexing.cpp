// Reading and writing through keys, and the functions that select.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/selection.hpp>

#include "array/property/functions.hpp"
#include "array/property/keys.hpp"

namespace hearth::test::property {
namespace {

void read(Case& c, bool with_arrays) {
  const Operand& x = c.subject();
  const Key key(c, x.value.shape, with_arrays);
  c.check(
      "index " + key.describe(), [&] { return key.apply(x.array); },
      [&] { return key.apply(x.value); });
}

Reference positions_in(const Shape& shape) {
  return tabulate(shape, int64, [&](const Shape& index) { return position_of(index, shape); });
}

/// `x` with `values` at `positions`. Of equal positions the last wins.
Reference overwritten(Reference x, const Reference& positions, const Reference& values) {
  for_each_index(positions.shape, [&](const Shape& index) {
    x.values[static_cast<Index>(positions.at(index).real())] =
        values.values[position_of(index, values.shape)];
  });
  return x;
}

/// `x[view][key] = y` or `+= y`, where `y` is a number, another array, or the selection reversed.
void write(Case& c, bool with_arrays) {
  const Operand& x = c.target();
  const DType dtype = x.value.dtype;
  // A chain of more than three indexings that copy refuses writes.
  const bool nests = c.history().find("last result") == std::string::npos && c.one_in(3);
  std::vector<Key> keys;
  std::string description;
  Reference positions = positions_in(x.value.shape);
  const auto select = [&] {
    DNDarray selected = x.array;
    for (const Key& key : std::span(keys).first(keys.size() - 1)) selected = key.apply(selected);
    return selected;
  };
  try {
    for (int left = nests ? 2 : 1; left > 0; --left) {
      description += keys.emplace_back(c, positions.shape, with_arrays && left == 1).describe();
      positions = keys.back().apply(positions);
    }
  } catch (const Refusal& refusal) {
    return c.check_write(
        "index to assign " + description, x, [&] { keys.back().apply(select()) = 0; },
        [&]() -> Reference { throw refusal; });
  }
  const Reference selected = tabulate(positions.shape, dtype, [&](const Shape& index) {
    return x.value[static_cast<Index>(positions.at(index).real())];
  });

  const bool adds = c.one_in(2);
  std::optional<Constant> number;
  std::function<DNDarray()> source = [&] { return flip(keys.back().apply(select())); };
  Term term{{selected.shape, dtype, {selected.values.rbegin(), selected.values.rend()}}};
  if (c.one_in(4)) {
    number = constant_of(c.values({}, dtype)[0], dtype);
    term = {number->value, true};
  } else if (!c.one_in(4)) {
    const Operand& other =
        c.operand(c.narrower(positions.shape), adds ? dtype : c.dtype_beside(dtype));
    source = [&other] { return other.array; };
    term = {other.value};
  }
  c.check_write(
      fmt::format("assign {} {} {}", description, adds ? "+=" : "=",
                  number ? to_string(number->scalar) : "array"),
      x,
      [&] {
        const DNDarray view = select();
        if (number && adds) keys.back().apply(view) += number->scalar;
        if (number && !adds) keys.back().apply(view) = number->scalar;
        if (!number && adds) keys.back().apply(view) += source();
        if (!number && !adds) keys.back().apply(view) = source();
      },
      [&] {
        return overwritten(
            x.value, positions,
            adds ? evaluate(function_named("add"), {selected}, term) : cast(term.value, dtype));
      });
}

void take_entries(Case& c) {
  const Operand& x = c.subject(1);
  const int axis = c.axis(x.value.ndim());
  const int along = from_front(axis, x.value.ndim());
  const Index extent = x.value.shape[along];
  const Index count = c.one_in(10) ? 30 : c.extent();
  const Operand& indices = c.operand(c.indices({count}, c.one_in(20) ? extent + 1 : extent));
  c.check(
      fmt::format("take(axis {})", axis), [&] { return take(x.array, indices.array, axis); },
      [&] {
        for (const Value& index : indices.value.values) checked_entry(index.number, extent);
        return picked(x.value, along, count,
                      [&](Index i) { return checked_entry(indices.value[i], extent); });
      });
}

void take_from_lines(Case& c) {
  const Operand& x = c.subject(1);
  const int axis = c.axis(x.value.ndim());
  const int along = from_front(axis, x.value.ndim());
  const Index extent = x.value.shape[along];
  Shape shape = x.value.shape;
  for (Index& entries : shape) {
    if (c.one_in(4)) entries = entries == 1 ? c.extent() : 1;
  }
  shape[along] = c.extent();
  const Operand& indices = c.operand(c.indices(shape, extent));
  c.check(
      fmt::format("take_along_axis(axis {})", axis),
      [&] { return take_along_axis(x.array, indices.array, axis); },
      [&] {
        for (const Value& index : indices.value.values) checked_entry(index.number, extent);
        return tabulate(
            broadcast(with(x.value.shape, along, 1), shape), x.value.dtype,
            [&](const Shape& index) {
              return x.value.at(with(index, along, checked_entry(indices.value.at(index), extent)));
            });
      });
}

void list_nonzero(Case& c) {
  const Operand& x = c.subject(1);
  c.check_all(
      "nonzero()", [&] { return nonzero(x.array); }, [&] { return nonzero_of(x.value); });
}

}  // namespace

Operations indexing_operations() {
  const Operation slice = [](Case& c) { read(c, false); };
  const Operation select = [](Case& c) { read(c, true); };
  const Operation assign = [](Case& c) { write(c, false); };
  const Operation put = [](Case& c) { write(c, true); };
  return {slice,  slice, slice, select, select, select,       select,          assign,      assign,
          assign, put,   put,   put,    put,    take_entries, take_from_lines, list_nonzero};
}

}  // namespace hearth::test::property
