#include "array/capacity.hpp"
#include "array/gradients.hpp"
#include "linalg/panels.hpp"
#include "linalg/tall.hpp"

namespace hearth::linalg {
namespace {

using namespace detail;

constexpr const char* qr_name = "qr";

bool is_small_beside(Index elements, const DNDarray& x) {
  return elements <= std::max(x.size() / x.comm().size(), linalg_tuning().small_elements);
}

/// `inner` is the number of columns of Q.
QrResult in_stack(const DNDarray& x, Index inner, bool with_q) {
  const Stack stack(qr_name, x);
  const dense::Qr factors(stack.local());
  Tensor r = factors.r();
  if (inner > r.shape(1)) {
    r = concat(
        {r, Tensor::zeros({r.shape(0), inner - r.shape(1), r.shape(2)}, {r.dtype(), r.device()})},
        1);
  }
  return {with_q ? stack.joined(factors.q_times(dense::identity(inner, r))) : DNDarray(),
          stack.joined(r)};
}

QrResult of_tall(const DNDarray& x, bool with_q) {
  const DNDarray rows = by_rows(x);
  const TallQr factors(rows);
  const Tensor& r = factors.r();
  return {
      with_q ? with_rows_of(factors.q_times(dense::identity(x.shape(1), r)), rows, x) : DNDarray(),
      {r, Partition(r.shape()), x.comm()}};
}

QrResult in_panels(const DNDarray& x, Index inner, bool with_q) {
  const Panels a(x);
  const Tensor tau = Tensor::empty({a.diagonal_length()}, {x.dtype(), x.device()});
  a.sweep(
      [&](Index step) {
        dense::householder(rows_from(a.own(step), a.first(step)), a.part_of(tau, step));
      },
      [&](Index step, const Tensor& panel, Index begin, Index end) {
        dense::reflect(panel, a.part_of(tau, step), rows_from(a.own(begin, end), a.first(step)),
                       true);
      },
      tau);
  const Tensor own_signs = dense::signs_of(a.diagonal());
  const DNDarray signs = pad(DNDarray(own_signs, Partition(own_signs.shape()), x.comm()),
                             {PadWidth{0, inner - own_signs.size()}}, {.value = 1});
  const DNDarray r = triu(a.to_array(inner) * signs[{ellipsis, newaxis}]);
  if (!with_q) return {{}, r};
  const Panels q = Panels::identity(inner, a);
  // From the last reflection back, each leaves the columns before its own as they are.
  a.visit(true, false, [&](Index step, const Tensor& panel) {
    dense::reflect(panel, a.part_of(tau, step), rows_from(q.own(step, q.count()), a.first(step)));
  });
  return {q.to_array(x.shape(0)) * signs, r};
}

QrResult factor(const DNDarray& x, Index inner, bool with_q) {
  if (x.ndim() == 2 && inner == x.shape(1) && is_small_beside(inner * inner, x)) {
    if (is_skinny(x) || (is_spread(x) && x.split() == 0)) return of_tall(x, with_q);
  }
  return is_spread(x) ? in_panels(x, inner, with_q) : in_stack(x, inner, with_q);
}

}  // namespace

QrResult qr(const DNDarray& x, const QrOptions& options) {
  check_matrices(qr_name, x);
  const Index inner =
      options.mode == QrMode::complete ? x.shape(-2) : std::min(x.shape(-2), x.shape(-1));
  Shape q_shape = x.shape();
  q_shape.back() = inner;
  checked_size(qr_name, q_shape);
  check_capacity(qr_name, Partition(q_shape, x.split(), x.comm().size()), working_dtype(x.dtype()),
                 x);

  QrResult result;
  {
    const PlainArithmetic scope;
    const bool with_q = options.mode != QrMode::r;
    result = factor(factorable(qr_name, x), inner, with_q);
    if (with_q) result.Q = split_like(result.Q, x);
    const bool replicates = x.ndim() == 2 && x.split() == 0 && is_small_beside(result.R.size(), x);
    result.R =
        replicates ? redistribute(result.R, Partition(result.R.shape())) : split_like(result.R, x);
  }
  return {not_differentiable(qr_name, result.Q, x), not_differentiable(qr_name, result.R, x)};
}

}  // namespace hearth::linalg
