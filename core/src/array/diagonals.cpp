// The diagonals of matrices, and the triangles beside them.

#include <algorithm>
#include <hearth/core/creation.hpp>
#include <hearth/core/manipulation.hpp>

#include "array/access.hpp"
#include "array/axes.hpp"
#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/map.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::BackwardContext;
using detail::fail;

/// `x` with zeros wherever `keeps` is false of the column less the row.
DNDarray triangle(const char* op, const DNDarray& x, const std::function<Expr(Expr)>& keeps) {
  detail::check_has_axes(op, x, 2);
  detail::check_dense_capacity(op, x);
  const Tensor& shard = x.local();
  if (shard.size() == 0) return x.copy();
  const Index rows = shard.shape(-2);
  const Index columns = shard.shape(-1);
  const Shape origin = detail::placement_of(x.partition())(x.comm().rank()).origin;
  // One flag for each diagonal, from the shard's lower left corner on, is viewed as the mask.
  const Tensor flags = Tensor::empty({rows + columns - 1}, {bool_, x.device()});
  detail::generate(flags, {{1}, origin.back() - (origin[x.ndim() - 2] + rows - 1)}, keeps);
  const Tensor mask = detail::strided_view(flags, {rows, columns}, {-1, 1}, rows - 1);
  return {where(mask, shard, false), x.partition(), x.comm()};
}

/// A view with the two axes last, narrowed to the square whose main diagonal is the one asked for.
DNDarray square_around(const DNDarray& x, const DiagonalOptions& options) {
  detail::check_has_axes("diagonal", x, 2);
  const Axes axes{options.axis1, options.axis2};
  detail::checked_axes("diagonal", axes, x.ndim());
  const DNDarray matrices = moveaxis(x, axes, {-2, -1});
  const Index rows = matrices.shape(-2);
  const Index columns = matrices.shape(-1);
  const Index offset = std::clamp(options.offset, -rows, columns);
  const Index row = std::max<Index>(-offset, 0);
  const Index column = std::max<Index>(offset, 0);
  const Index length = std::min(rows - row, columns - column);
  return matrices[{ellipsis, Slice{row, row + length}, Slice{column, column + length}}];
}

}  // namespace

DNDarray tril(const DNDarray& x, Index offset) {
  return triangle("tril", x, [offset](Expr distance) { return distance <= offset; });
}

DNDarray triu(const DNDarray& x, Index offset) {
  return triangle("triu", x, [offset](Expr distance) { return distance >= offset; });
}

DNDarray diagonal(const DNDarray& x, const DiagonalOptions& options) {
  DNDarray square = square_around(x, options);
  const int last = x.ndim() - 2;
  // A square's diagonal is also that of its transpose, so only the rows need ever be split.
  if (square.split() == last + 1) square = square.transpose(-2, -1);
  Tensor own = square.local();
  if (square.split() == last) {
    own = own.narrow(-1, square.partition().offset(x.comm().rank()), own.shape(-2));
  }
  const Tensor view = detail::diagonal_of(own);
  if (detail::needs_recording(own)) {
    detail::record("diagonal", view, {own}, [](BackwardContext& context) {
      Tensor whole = context.allocate_gradient(0).zero_();
      detail::diagonal_of(whole).copy_(context.gradient);
      context.set_gradient(0, std::move(whole));
    });
  }
  Shape shape = square.shape();
  shape.pop_back();
  return detail::view_of(x, view, detail::partition_along("diagonal", square, shape, std::nullopt));
}

DNDarray diag(const DNDarray& x, Index offset) {
  if (x.ndim() == 2) return diagonal(x, {.offset = offset});
  if (x.ndim() != 1) {
    fail<ValueError>("diag: expected a vector or a matrix, got shape {}; use diagonal", x.shape());
  }
  // Far enough for the size to be refused, without an overflow on the way.
  constexpr Index far = Index{1} << 61;
  const Index side = x.size() + std::abs(std::clamp(offset, -far, far));
  detail::checked_size("diag", {side, side});
  detail::check_capacity("diag", {{side, side}, x.split(), x.comm().size()}, x.dtype(), x);
  DNDarray matrix =
      zeros({side, side},
            {.split = x.split(), .dtype = x.dtype(), .device = x.device(), .comm = x.comm()});
  const DNDarray place = diagonal(matrix, {.offset = offset});
  detail::fetch_block(x, place.local(), detail::placement_of(place.partition()));
  if (!detail::needs_recording(x.local())) return matrix;
  return detail::with_gradient("diag", matrix, x, [offset](const DNDarray& gradient) {
    return diagonal(gradient, {.offset = offset});
  });
}

}  // namespace hearth
