#pragma once

#include <hearth/core/elementwise.hpp>
#include <hearth/core/reduction_options.hpp>

#include "base/function_ref.hpp"

namespace hearth::detail {

/// Where a local tensor lies in a larger array: its element at `index` has the position
/// `origin + sum(index * strides)`.
struct Positions {
  Shape strides;
  Index origin = 0;
  Tensor drift = {};  ///< If defined, one int64 that is added to all.
};

/// Fills `out` with a function of each element's int64 position, converted to the dtype of `out`.
/// Ranges and random numbers come from this, so they do not depend on how an array is cut.
void generate(const Tensor& out, const Positions& positions,
              const std::function<Expr(Expr)>& function);

/// 64 random bits, as uint64, for each uint64 counter.
inline Expr random_bits(std::uint64_t key, Expr counter) {
  return evaluate(Op::philox, key, counter);
}

/// Refuses a target that cannot be written in place: a broadcast view, or a leaf being tracked.
void check_writable(const char* op, const Tensor& target);

/// A tracked write in place: `target` becomes the result of `compute`. That would be lost on any
/// view of its memory, so it is refused if there is one.
void replace_tracked(const char* op, const Tensor& target, FunctionRef<Tensor()> compute);

/// Stores a function of `operands` in `target`, converted to its dtype. Autograd does not follow
/// it.
void store(const Formula& formula, const Tensor& target, std::span<Operand<Tensor>> operands);

/// Sets every element, unseen by autograd. An integer that the dtype cannot hold is a ValueError.
void fill(const Tensor& target, const Scalar& value);

/// The elementwise test behind `allclose`.
Expr is_close(Expr a, Expr b, const CloseOptions& options);

}  // namespace hearth::detail
