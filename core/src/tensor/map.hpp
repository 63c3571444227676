#pragma once

#include <hearth/core/elementwise.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth::detail {

/// Where a local tensor lies in a larger array: its element at `index` has the position
/// `origin + sum(index * strides)`.
struct Positions {
  Shape strides;
  Index origin = 0;
};

/// Fills `out` with a function of each element's int64 position, converted to the dtype of `out`.
/// Ranges and random numbers come from this, so they do not depend on how an array is cut.
void generate(const Tensor& out, const Positions& positions,
              const std::function<Expr(Expr)>& function);

/// 64 random bits, as uint64, for each uint64 counter.
inline Expr random_bits(std::uint64_t key, Expr counter) {
  return evaluate(Op::philox, key, counter);
}

/// The elementwise test behind `allclose`.
Expr is_close(Expr a, Expr b, const CloseOptions& options);

}  // namespace hearth::detail
