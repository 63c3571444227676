#include <cmath>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/linalg_iterative.hpp>

#include "array/gradients.hpp"
#include "base/dispatch.hpp"
#include "linalg/operands.hpp"
#include "random/seed_scope.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

double length(const DNDarray& v) { return vector_norm(v).item<double>(); }
double inner(const DNDarray& a, const DNDarray& b) { return real(vecdot(a, b)).item<double>(); }

void check_vector(const char* op, const char* what, const DNDarray& v, Index size) {
  if (v.shape() != Shape{size}) {
    fail<ValueError>("{}: {} has shape {}, not ({},)", op, what, v.shape(), size);
  }
}

/// `other` with the cut and dtype of the vector `like`.
DNDarray conformed(const char* op, const char* what, const DNDarray& other, const DNDarray& like) {
  check_vector(op, what, other, like.size());
  check_same_ranks(op, other.comm(), like.comm());
  if (is_complex(other.dtype()) && !is_complex(like.dtype())) {
    fail<TypeError>("{}: {} is complex, but the given vector is {}", op, what, like.dtype());
  }
  return redistribute(other.astype(like.dtype()), like.partition(), op);
}

LinearOperator product_with(const DNDarray& matrix) {
  // Every rank needs all of the vector, which is the small operand.
  return [matrix](const DNDarray& v) {
    return matmul(matrix, matrix.split() == 0 ? redistribute(v, Partition(v.shape())) : v);
  };
}

/// From `x`, until the residual that the recurrence carries is within `goal`. Returns the steps.
Index descend(const LinearOperator& a, const DNDarray& x, const DNDarray& residual, double goal,
              Index most_steps, const LinearOperator& preconditioner) {
  DNDarray direction;
  double previous = 0;
  Index step = 0;
  for (; step < most_steps; ++step) {
    const double squared = inner(residual, residual);
    if (step > 0 && std::sqrt(squared) <= goal) break;
    const DNDarray z =
        preconditioner ? conformed("cg", "the preconditioner's result", preconditioner(residual), x)
                       : residual;
    const double current = preconditioner ? inner(residual, z) : squared;
    if (current == 0) return step + 1;
    if (current < 0) fail<LinAlgError>("cg: the preconditioner is not positive definite");
    if (step == 0) {
      direction = z.copy();
    } else {
      fuse_into(
          direction, [](auto p, auto v, auto beta) { return v + beta * p; }, direction, z,
          current / previous);
    }
    const DNDarray image = conformed("cg", "the product", a(direction), x);
    const double curvature = inner(direction, image);
    if (!std::isfinite(curvature)) fail<ValueError>("cg: a product with the matrix is not finite");
    if (curvature <= 0) fail<LinAlgError>("cg: the matrix is not positive definite");
    const auto add_multiple = [](auto y, auto v, auto factor) { return y + factor * v; };
    fuse_into(x, add_multiple, x, direction, current / curvature);
    fuse_into(residual, add_multiple, residual, image, -current / curvature);
    previous = current;
  }
  return step;
}

CgResult conjugate_gradients(const LinearOperator& a, const DNDarray& b, const CgOptions& options) {
  const Index most = options.max_iterations.value_or(10 * b.size());
  if (!(options.rtol >= 0 && options.atol >= 0) || most < 0) {
    fail<ValueError>("cg: rtol, atol and max_iterations must be at least 0");
  }
  CgResult result{.x = zeros_like(b)};
  const double b_length = length(b);
  if (options.x0) {
    const DNDarray start = conformed("cg", "x0", factorable("cg", *options.x0, {}, "x0"), b);
    if (b_length > 0) result.x.copy_(start);
  }
  const double goal = std::max(options.atol, options.rtol * b_length);
  // The carried residual drifts from the true one, so each run starts from that, at unit length.
  for (double before = INFINITY;; before = result.residual) {
    const DNDarray residual = b - conformed("cg", "the product", a(result.x), b);
    result.residual = length(residual);
    if (!std::isfinite(result.residual)) fail<ValueError>("cg: the residual is not finite");
    result.converged = result.residual <= goal;
    if (result.converged || result.iterations >= most || result.residual >= before) break;
    const DNDarray correction = zeros_like(b);
    const double reachable = std::max(goal / result.residual, finfo(b.dtype()).eps);
    result.iterations += descend(a, correction, residual / result.residual, reachable,
                                 most - result.iterations, options.preconditioner);
    result.x += correction * result.residual;
  }
  if (!result.converged && b.comm().rank() == 0) {
    warn(fmt::format("cg: after {} iterations the residual is {:.3g}, above the goal of {:.3g}",
                     result.iterations, result.residual, goal));
  }
  return result;
}

DNDarray random_like(const DNDarray& v) {
  const DNDarray drawn = random::randn(
      v.shape(),
      {.split = v.split(), .dtype = real_dtype(v.dtype()), .device = v.device(), .comm = v.comm()});
  return redistribute(drawn.astype(v.dtype()), v.partition());
}

/// Takes the directions of the orthonormal rows of `basis` out of `v`. Rounding leaves a little of
/// them, so it does so twice.
void orthogonalize(const DNDarray& v, const DNDarray& basis) {
  for (int pass = 0; pass < 2; ++pass) {
    const DNDarray weights =
        is_complex(v.dtype()) ? conj(matmul(basis, conj(v))) : matmul(basis, v);
    v -= matmul(weights, basis);
  }
}

LanczosResult tridiagonalize(const LinearOperator& a, Index steps, const DNDarray& start) {
  const Index n = start.size();
  if (steps < 1 || steps > n) fail<ValueError>("lanczos: steps is {}, not from 1 to {}", steps, n);
  if (length(start) == 0) fail<ValueError>("lanczos: v0 is 0");
  const DNDarray basis = broadcast_to(start, {steps, n}).copy();
  std::vector<double> entries(steps * steps);
  DNDarray v = start / length(start);
  for (Index j = 0; j < steps; ++j) {
    basis[j] = v;
    DNDarray w = conformed("lanczos", "the product", a(v), v).copy();
    const double image_length = length(w);
    if (!std::isfinite(image_length)) fail<ValueError>("lanczos: a product is not finite");
    entries[j * steps + j] = inner(v, w);
    if (j + 1 == steps) break;
    const DNDarray so_far = basis[Slice{0, j + 1}];
    orthogonalize(w, so_far);
    double rest = length(w);
    if (rest > finfo(v.dtype()).eps * image_length) {
      entries[j * steps + j + 1] = entries[(j + 1) * steps + j] = rest;
    } else {
      w = random_like(v);
      orthogonalize(w, so_far);
      rest = length(w);
    }
    v = w / rest;
  }
  return {matrix_transpose(basis),
          array(std::move(entries), {steps, steps},
                {.dtype = real_dtype(v.dtype()), .device = v.device(), .comm = v.comm()})};
}

}  // namespace

CgResult cg(const DNDarray& a, const DNDarray& b, const CgOptions& options) {
  check_lone_matrix("cg", a);
  check_square("cg", a);
  check_vector("cg", "b", b, a.shape(0));
  CgResult result = plainly([&] {
    const DType dtype = common_dtype("cg", a, b);
    const LinearOperator product = product_with(factorable("cg", a, dtype));
    return conjugate_gradients(product, factorable("cg", b, dtype, "b"), options);
  });
  result.x = not_differentiable("cg", result.x, a, b);
  return result;
}

CgResult cg(const LinearOperator& a, const DNDarray& b, const CgOptions& options) {
  if (!a) fail<ValueError>("cg: the operator is empty");
  check_vector("cg", "b", b, b.size());
  CgResult result =
      plainly([&] { return conjugate_gradients(a, factorable("cg", b, {}, "b"), options); });
  result.x = not_differentiable("cg", result.x, b);
  return result;
}

LanczosResult lanczos(const DNDarray& a, Index steps, const LanczosOptions& options) {
  constexpr const char* op = "lanczos";
  check_lone_matrix(op, a);
  check_square(op, a);
  const Index n = a.shape(0);
  if (options.v0) check_vector(op, "v0", *options.v0, n);
  const LanczosResult result = plainly([&] {
    const SeedScope seeded(options.seed);
    const DType dtype = common_dtype(op, a, options.v0.value_or(a));
    const LinearOperator product = product_with(factorable(op, a, dtype));
    const DNDarray start = options.v0 ? factorable(op, *options.v0, dtype, "v0")
                                      : random_like(linalg::diagonal(a).astype(dtype));
    return tridiagonalize(product, steps, start);
  });
  return {not_differentiable(op, result.V, a), not_differentiable(op, result.T, a)};
}

LanczosResult lanczos(const LinearOperator& a, Index steps, const LanczosOptions& options) {
  if (!a || !options.v0) fail<ValueError>("lanczos: an operator and v0 are needed");
  check_vector("lanczos", "v0", *options.v0, options.v0->size());
  const PlainArithmetic scope;
  const SeedScope seeded(options.seed);
  return tridiagonalize(a, steps, factorable("lanczos", *options.v0, {}, "v0"));
}

}  // namespace hearth::linalg
