#include "array/gradients.hpp"
#include "linalg/panels.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

constexpr const char* cholesky_name = "cholesky";
constexpr const char* indefinite = "is not positive definite";

/// Factors in place, and says which matrices fail. An indefinite one can overflow to a pivot that
/// is NaN, which the libraries let pass.
Tensor try_to_factor(const Tensor& a) {
  const Tensor status = dense::cholesky(a);
  return (status != 0) | any(isnan(detail::diagonal_of(a)), -1);
}

DNDarray in_stack(const DNDarray& x) {
  const Stack stack(cholesky_name, x);
  const Tensor factor = dense::column_copy(stack.local());
  refuse_failed(cholesky_name, stack.joined(try_to_factor(factor)), indefinite);
  return stack.joined(dense::triangle_of(factor, false));
}

DNDarray in_panels(const DNDarray& x) {
  const Panels a(x);
  const Tensor failed = Tensor::zeros({}, {bool_, x.device()});
  a.sweep(
      [&](Index step) {
        const Tensor panel = rows_from(a.own(step), a.first(step));
        const Tensor block = panel.narrow(0, 0, a.extent(step));
        failed |= try_to_factor(block);
        dense::divide_by_adjoint(block, rows_from(panel, a.extent(step)));
      },
      [&](Index step, const Tensor& panel, Index begin, Index end) {
        for (Index later = begin; later < std::min(end, a.count()); ++later) {
          if (!a.owns(later)) continue;
          const Tensor below = rows_from(panel, a.first(later) - a.first(step));
          dense::subtract_product(rows_from(a.own(later), a.first(later)), below,
                                  below.narrow(0, 0, a.extent(later)), true);
        }
      });
  x.comm().allreduce(failed, Reduce::Or);
  refuse_failed(cholesky_name, {failed, Partition(Shape{}), x.comm()}, indefinite);
  return tril(a.to_array(x.shape(0)));
}

}  // namespace

DNDarray cholesky(const DNDarray& x, const CholeskyOptions& options) {
  check_square(cholesky_name, x);
  // The transpose of a Hermitian matrix is its conjugate, and so is its factor.
  const auto oriented = [&](const DNDarray& y) { return options.upper ? matrix_transpose(y) : y; };
  const auto compute = [&] {
    const DNDarray a = oriented(factorable(cholesky_name, x));
    return split_like(oriented(is_spread(a) ? in_panels(a) : in_stack(a)), x);
  };
  return not_differentiable(cholesky_name, plainly(compute), x);
}

}  // namespace hearth::linalg
