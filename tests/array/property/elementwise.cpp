// Elementwise functions and casts: into a new array, in place and into `out`.

#include <algorithm>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/math_functions.hpp>

#include "array/property/functions.hpp"

namespace hearth::test::property {
namespace {

/// An array or a number.
struct Input {
  Argument argument;
  Term term;
  std::string text = "array";

  const DNDarray& array() const { return std::get<DNDarray>(argument); }
  const Scalar& scalar() const { return std::get<Scalar>(argument); }
};

Input input_of(const Operand& x) { return {x.array, {x.value}}; }

Input input_of(const Constant& x) { return {x.scalar, {x.value, true}, to_string(x.scalar)}; }

Input input_beside(Case& c, const Shape& shape, DType dtype) {
  if (c.one_in(3)) return input_of(c.constant(c.one_in(2) ? kind_of(dtype) : Kind::complex));
  return input_of(c.operand(shape, c.dtype_beside(dtype)));
}

/// Sometimes as a temporary, whose buffer the result may take over.
Argument passed(const Input& input, bool as_temporary) {
  return as_temporary && !input.term.is_number ? input.array().copy() : input.argument;
}

const Function& some_function(Case& c) {
  return all_functions()[c.below(std::ssize(all_functions()))];
}

/// Mostly of a kind that `function` takes.
const Operand& subject_for(Case& c, const Function& function) {
  if (c.one_in(8) || function.complex != nullptr || function.has(Function::reads_bool))
    return c.subject();
  return c.subject(0, 5, function.real != nullptr ? Kind::floating : Kind::integer);
}

/// The target's values once `result` is stored in it.
Reference stored(const Reference& result, const Reference& target) {
  refuse_if(kind_of(result.dtype) > kind_of(target.dtype), "TypeError");
  return tabulate(target.shape, target.dtype, [&](const Shape& index) {
    const Value& value = result.values[position_of(index, result.shape)];
    if (is_inexact(result.dtype) || value.slack > 0) return value;
    return Value(converted(value.number, result.dtype, target.dtype));
  });
}

void function_call(Case& c) {
  const Function& function = some_function(c);
  const Operand& x = subject_for(c, function);
  Input a = input_of(x);
  Input b = a;
  if (function.arity == 2 && !c.one_in(12)) {
    b = input_beside(c, c.one_in(30) ? c.shape(1, 2) : c.matching(x.value.shape), x.value.dtype);
    if (c.one_in(2)) std::swap(a, b);
  }
  const Index temporaries = c.among({0, 0, 0, 1, 2, 3});
  c.check(
      fmt::format("{}({}, {}), temporaries {}", function.name, a.text,
                  function.arity == 2 ? b.text : "", temporaries),
      [&] {
        Argument first = passed(a, temporaries % 2 == 1);
        return function.call(std::move(first), passed(b, temporaries >= 2));
      },
      [&] { return evaluate(function, a.term, b.term); });
}

#define HEARTH_UPDATE(name, op)                                      \
  {                                                                  \
    name, [](const DNDarray& target, const Input& b) {               \
      b.term.is_number ? target op b.scalar() : target op b.array(); \
    }                                                                \
  }
constexpr std::pair<const char*, void (*)(const DNDarray&, const Input&)> updates[] = {
    HEARTH_UPDATE("add", +=),
    HEARTH_UPDATE("subtract", -=),
    HEARTH_UPDATE("multiply", *=),
    HEARTH_UPDATE("divide", /=),
    HEARTH_UPDATE("remainder", %=),
    HEARTH_UPDATE("bitwise_and", &=),
    HEARTH_UPDATE("bitwise_or", |=),
    HEARTH_UPDATE("bitwise_xor", ^=),
    HEARTH_UPDATE("bitwise_left_shift", <<=),
    HEARTH_UPDATE("bitwise_right_shift", >>=)};
#undef HEARTH_UPDATE

void in_place(Case& c) {
  const Operand& x = c.target();
  const auto& update = updates[c.below(is_inexact(x.value.dtype) ? 5 : std::size(updates))];
  const Input b = input_beside(c, c.narrower(x.value.shape), x.value.dtype);
  c.check_write(
      fmt::format("{} in place, by {}", update.first, b.text), x,
      [&] { update.second(x.array, b); },
      [&] { return stored(evaluate(function_named(update.first), {x.value}, b.term), x.value); });
}

void into_out(Case& c) {
  const Function& function = some_function(c);
  const Operand& out = c.target();
  const auto draw = [&]() -> const Operand& {
    if (c.one_in(4)) return out;
    return c.operand(c.narrower(out.value.shape), c.dtype_beside(out.value.dtype));
  };
  const Operand& a = draw();
  const Operand& b = function.arity == 2 ? draw() : a;
  // The function refuses its operands, and `fuse_into` its result.
  const char* name = "fuse_into";
  try {
    evaluate(function, {a.value}, {b.value});
  } catch (const Refusal&) {
    name = function.name;
  }
  c.check_write(
      fmt::format("{} with {}, out is operand {} {}", name, function.name, &a == &out, &b == &out),
      out, [&] { fuse_into(out.array, function.trace, a.array, b.array); },
      [&] { return stored(evaluate(function, {a.value}, {b.value}), out.value); });
}

void choose(Case& c) {
  const Operand& a = c.subject();
  const Shape shape = c.wider(a.value.shape);
  const Operand& condition = c.operand(c.narrower(shape), bool_);
  const Input b = input_beside(c, c.narrower(shape), a.value.dtype);
  c.check(
      fmt::format("where(second, first, {})", b.text),
      [&] {
        return b.term.is_number ? where(condition.array, a.array, b.scalar())
                                : where(condition.array, a.array, b.array());
      },
      [&] {
        const DType dtype = common_dtype({a.value}, b.term);
        const Reference first = cast(a.value, dtype);
        const Reference second = held_as(b.term, dtype);
        return tabulate(
            broadcast(broadcast(first.shape, second.shape), condition.value.shape), dtype,
            [&](const Shape& index) {
              return (condition.value.at(index) != Number(0) ? first : second).at(index);
            });
      });
}

void clip_between(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  const Shape shape = c.wider(x.value.shape);
  const Operand& low = c.operand(c.narrower(shape), x.value.dtype);
  const Operand& high = c.operand(c.narrower(shape), x.value.dtype);
  c.check(
      "clip(first, second, third)", [&] { return clip(x.array, low.array, high.array); },
      [&] {
        const Reference raised = evaluate(function_named("maximum"), {x.value}, {low.value});
        return evaluate(function_named("minimum"), {raised}, {high.value});
      });
}

void replace_special_values(Case& c) {
  const Operand& x = c.subject();
  const Real highest = format_of(x.value.dtype).highest;
  const auto finite = [&](Real part) {
    return std::isnan(part) ? 3 : std::clamp(part, -highest, highest);
  };
  c.check(
      "nan_to_num(nan 3)", [&] { return nan_to_num(x.array, {.nan = 3}); },
      [&] {
        Reference result = x.value;
        if (!is_inexact(result.dtype)) return result;
        for (Value& value : result.values) {
          value = Number(finite(value.number.real()), finite(value.number.imag()));
        }
        return result;
      });
}

void split_fractions(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  c.check_all(
      "modf()",
      [&] {
        const auto parts = modf(x.array);
        return Arrays{parts.first, parts.second};
      },
      [&] {
        References parts(2, cast(x.value, inexact_for(x.value.dtype)));
        for (Index i = 0; i < x.value.size(); ++i) {
          Real integral = 0;
          parts[0].values[i] = std::modf(parts[0][i].real(), &integral);
          parts[1].values[i] = integral;
        }
        return parts;
      });
}

void closeness(Case& c) {
  const Operand& a = c.subject();
  const Operand& b = c.operand(c.matching(a.value.shape), a.value.dtype);
  const CloseOptions options{.rtol = 0.3, .atol = 0.77, .equal_nan = c.one_in(2)};
  const Format& format =
      format_of(is_inexact(a.value.dtype) ? computed_in(a.value.dtype) : float64);
  const auto element = [&](const Shape& index) -> Value {
    const Number x = a.value.at(index);
    const Number y = b.value.at(index);
    if (x == y || !is_finite(x) || !is_finite(y)) {
      return x == y || (options.equal_nan && is_nan(x) && is_nan(y));
    }
    const Real size = std::abs(x) + std::abs(y);
    const Real margin = options.atol + options.rtol * std::abs(y) - std::abs(x - y);
    if (size > format.highest || std::abs(margin) < 8 * (1 + size) * format.epsilon())
      return unspecified;
    return margin > 0;
  };
  c.check(
      fmt::format("isclose(equal_nan {})", options.equal_nan),
      [&] { return isclose(a.array, b.array, options); },
      [&] { return tabulate(broadcast(a.value.shape, b.value.shape), bool_, element); });
}

void convert(Case& c) {
  const Operand& x = c.subject();
  const DType dtype = c.dtype();
  const bool copy = c.one_in(2);
  const auto result = c.check(
      fmt::format("astype({}, copy {})", dtype, copy),
      [&] { return astype(x.array, dtype, {.copy = copy}); }, [&] { return cast(x.value, dtype); });
  Case::check_cut(result, x.array.partition());
}

}  // namespace

Operations elementwise_operations() {
  Operations operations(14, function_call);
  operations.insert(operations.end(),
                    {in_place, in_place, in_place, into_out, into_out, choose, clip_between,
                     replace_special_values, split_fractions, closeness, convert, convert});
  return operations;
}

}  // namespace hearth::test::property
