// LU, and what is computed from it.

#include <hearth/core/dtype_functions.hpp>

#include "array/gradients.hpp"
#include "base/dispatch.hpp"
#include "linalg/systems.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

ArrayOptions replicated_like(const DNDarray& x, DType dtype) {
  return {.dtype = dtype, .device = x.device(), .comm = x.comm()};
}

void refuse_zero_diagonal(const char* op, const Systems& systems) {
  refuse_failed(op, any(systems.diagonal() == 0, -1), "is singular");
}

/// Rounding seldom leaves an exact zero pivot. So this estimates Skeel's condition number, the norm
/// of |inv(a)| |a|, with the columns equilibrated. Each right-hand side takes its own rows, so that
/// few terms can cancel.
DNDarray is_well_conditioned(const DNDarray& a, const Systems& systems) {
  constexpr Index most_probes = 8;
  const Index n = a.shape(-1);
  const Index probes = std::min(n, most_probes);
  const auto irregular = [&](auto row, auto probe) {
    const auto wave = sin(square(row) + 1);
    return where(row % probes == probe, (wave + sign(wave)) / 2, 0).astype(real_dtype(a.dtype()));
  };
  const ArrayOptions layout = replicated_like(a, float64);
  const DNDarray pattern =
      fuse(irregular, arange(n, layout)[{ellipsis, newaxis}], arange(probes, layout));
  const DNDarray column_sizes = max(abs(a), -2, {.keepdims = true});
  const DNDarray row_sizes =
      sum(fuse([](auto entry, auto size) { return abs(entry) / size; }, a, column_sizes), -1,
          {.keepdims = true});
  const DNDarray grown = systems.solve((row_sizes * pattern).astype(a.dtype()));
  const DNDarray condition = max(sum(abs(grown) * matrix_transpose(column_sizes), -1), -1);
  return condition * finfo(a.dtype()).eps < 1;
}

/// Powers of two, by which dividing is exact.
DNDarray row_scales(const DNDarray& a) {
  return fuse([](auto largest) { return exp2(ceil(log2(largest)) - 1); },
              max(abs(a), -1, {.keepdims = true}));
}

DNDarray solve_regular(const char* op, const DNDarray& a, const DNDarray& b,
                       const SolveOptions& options) {
  std::optional<Systems> systems(std::in_place, op, a);
  systems->factor();
  refuse_zero_diagonal(op, *systems);
  if (!options.check_condition || a.size() == 0) return systems->solve(b);
  const DNDarray is_regular = is_well_conditioned(a, *systems);
  if (all(is_regular).item<bool>()) return systems->solve(b);

  // Rows of very different sizes mislead both the pivoting and the estimate. Scaling them first
  // would do the same harm where it is the columns that differ.
  const DNDarray scales = where(is_regular[{ellipsis, newaxis, newaxis}], 1, row_scales(a));
  const DNDarray scaled = a / scales;
  systems.emplace(op, scaled).factor();
  refuse_failed(op, logical_not(is_well_conditioned(scaled, *systems)),
                "is singular to working precision; use lstsq, a wider dtype, or no "
                "check_condition");
  return systems->solve(b / scales);
}

Shape with_matrix(Shape stack, Index rows, Index columns) {
  stack.push_back(rows);
  stack.push_back(columns);
  return stack;
}

Shape stack_of(const DNDarray& x) { return {x.shape().begin(), x.shape().end() - 2}; }

/// Takes matrices, and right-hand sides with the same stack.
using Method = FunctionRef<DNDarray(const DNDarray& a, const DNDarray& b)>;

DNDarray solve_broadcast(const char* op, const DNDarray& a, const DNDarray& b, Method method) {
  const Index n = a.shape(-1);
  if (a.ndim() == 2 && b.ndim() > 2) {
    // One factorization serves the whole stack, whose columns are put side by side.
    const DNDarray side_by_side = moveaxis(b, -2, 0);
    const Index columns = product(stack_of(b)) * b.shape(-1);
    const DNDarray solved = method(a, side_by_side.reshape({n, columns}));
    return moveaxis(solved.reshape(side_by_side.shape()), 0, -2);
  }
  if (a.ndim() == 2) return method(a, b);
  const Shape stack = broadcast_shapes(op, stack_of(a), stack_of(b));
  DNDarray matrices = broadcast_to(a, with_matrix(stack, n, n));
  const DNDarray sides = broadcast_to(b, with_matrix(stack, n, b.shape(-1)));
  if (!matrices.split() && sides.split()) {
    const int axis = std::min(*sides.split(), stack.size());
    matrices = redistribute(matrices, cut_along(matrices.shape(), axis, sides, axis));
  }
  return method(matrices, sides);
}

DNDarray solve_with(const char* op, const DNDarray& a, const DNDarray& b, Method method) {
  check_square(op, a);
  if (b.ndim() == 0 || b.shape(std::max(b.ndim() - 2, 0)) != a.shape(-1)) {
    fail<ValueError>("{}: shapes {} and {} differ in their rows", op, a.shape(), b.shape());
  }
  const auto compute = [&] {
    const DType dtype = common_dtype(op, a, b);
    const DNDarray matrices = factorable(op, a, dtype);
    const DNDarray sides = factorable(op, b, dtype, "b");
    DNDarray x =
        solve_broadcast(op, matrices, b.ndim() == 1 ? sides[{ellipsis, newaxis}] : sides, method);
    if (b.ndim() == 1) x = x[{ellipsis, 0}];
    return a.ndim() == 2 ? redistribute(x, b.partition()) : x;
  };
  return not_differentiable(op, plainly(compute), a, b);
}

struct Pivots {
  DNDarray values;  ///< In 64-bit floats.
  DNDarray sign;    ///< Of the permutation.
};

Pivots pivots_of(const char* op, const DNDarray& x) {
  check_square(op, x);
  Systems systems(op, factorable(op, x));
  systems.factor();
  return {systems.diagonal().astype(is_complex(x.dtype()) ? complex128 : float64),
          1 - 2 * systems.flips_sign().astype(float64)};
}

SlogdetResult logarithm_of(const Pivots& pivots) {
  // Adding 0 turns a singular matrix's -0 into 0.
  return {prod(sign(pivots.values), -1) * pivots.sign + 0, sum(log(abs(pivots.values)), -1)};
}

}  // namespace

LuResult lu(const DNDarray& x) {
  constexpr const char* op = "lu";
  check_matrices(op, x);
  LuResult result;
  {
    const PlainArithmetic scope;
    Systems systems(op, factorable(op, x));
    systems.factor();
    const DNDarray both = systems.matrices();
    const Slice inner{0, std::min(x.shape(-2), x.shape(-1))};
    const DNDarray lower = tril(both[{ellipsis, inner}], -1);
    linalg::diagonal(lower).fill_(1);
    result = {systems.permutation(), split_like(lower, x),
              split_like(triu(both[{ellipsis, inner, Slice{}}]), x)};
  }
  return {result.permutation, not_differentiable(op, result.L, x),
          not_differentiable(op, result.U, x)};
}

DNDarray solve(const DNDarray& a, const DNDarray& b, const SolveOptions& options) {
  return solve_with("solve", a, b, [&](const DNDarray& matrices, const DNDarray& sides) {
    return solve_regular("solve", matrices, sides, options);
  });
}

DNDarray solve_triangular(const DNDarray& a, const DNDarray& b, const TriangularOptions& options) {
  constexpr const char* op = "solve_triangular";
  return solve_with(op, a, b, [&](const DNDarray& matrices, const DNDarray& sides) {
    const Systems systems(op, matrices);
    if (!options.unit_diagonal) refuse_zero_diagonal(op, systems);
    return systems.solve(sides, {options.upper, options.unit_diagonal});
  });
}

DNDarray inv(const DNDarray& x, const SolveOptions& options) {
  check_square("inv", x);
  const auto compute = [&] {
    const DNDarray a = factorable("inv", x);
    ArrayOptions layout = replicated_like(a, a.dtype());
    if (is_spread(a)) layout.split = 1;
    const DNDarray identity = broadcast_to(eye(a.shape(-1), layout), a.shape());
    return split_like(solve_regular("inv", a, identity, options), x);
  };
  return not_differentiable("inv", plainly(compute), x);
}

DNDarray det(const DNDarray& x) {
  const auto compute = [&] {
    const Pivots pivots = pivots_of("det", x);
    const DNDarray direct = prod(pivots.values, -1) * pivots.sign;
    // A part of the product can leave the range although the whole does not.
    const auto [unit, logarithm] = logarithm_of(pivots);
    const DNDarray is_safe = isfinite(direct) & (abs(direct) >= finfo(float64).smallest_normal);
    return where(is_safe, direct, unit * exp(logarithm)).astype(working_dtype(x.dtype()));
  };
  return not_differentiable("det", plainly(compute), x);
}

SlogdetResult slogdet(const DNDarray& x) {
  const DType dtype = working_dtype(x.dtype());
  const auto [unit, logarithm] = plainly([&] { return logarithm_of(pivots_of("slogdet", x)); });
  return {not_differentiable("slogdet", unit.astype(dtype), x),
          not_differentiable("slogdet", logarithm.astype(real_dtype(dtype)), x)};
}

}  // namespace hearth::linalg
