#pragma once

#include "tensor/map.hpp"

namespace hearth::detail {

/// target = function(a, b), in one pass and without a temporary.
inline void assign(const Tensor& target, const Tensor& a, const Tensor& b,
                   FunctionRef<Expr(Expr, Expr)> function) {
  const auto trace = [&](std::span<Operand<Expr>> operands) {
    return function(std::get<Expr>(operands[0]), std::get<Expr>(operands[1]));
  };
  Operand<Tensor> operands[] = {a, b};
  store(Formula("DASO", trace), target, operands);
}

}  // namespace hearth::detail
