#pragma once

// The elementwise functions, each with its reference.

#include <span>
#include <variant>

#include "array/property/case.hpp"

namespace hearth::test::property {

using Argument = std::variant<DNDarray, Scalar>;

struct Function {
  enum Trait : std::uint8_t {
    takes_bool = 1,
    gives_bool = 2,
    gives_real = 4,
    reads_bool = 8,
  };

  const char* name;
  int arity;
  DNDarray (*call)(Argument&&, Argument&&);
  Expr (*trace)(Expr, Expr);
  // Null for a kind that it does not take; but integers then become float32.
  Whole (*whole)(Whole, Whole);
  Value (*real)(Real, Real, DType);
  Value (*complex)(Number, Number, DType);
  /// Units in the last place that a real result may be off by, and a complex one in its modulus.
  int real_ulps = 0;
  int complex_ulps = 0;
  unsigned traits = 0;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const Function> all_functions();
const Function& function_named(std::string_view name);

/// An operand as promotion sees it.
struct Term {
  Reference value;
  bool is_number = false;
};

DType common_dtype(const Term& a, const Term& b);
/// Refuses an integer number that an integer dtype cannot hold.
Reference held_as(const Term& term, DType dtype);

/// For a unary function, both terms are the same. 16-bit results are not rounded yet.
Reference evaluate(const Function& function, const Term& a, const Term& b);

}  // namespace hearth::test::property
