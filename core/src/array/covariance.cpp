// Covariance and correlation: a product of the deviations with themselves, which `matmul` spreads.

#include <hearth/core/constants.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/core/products.hpp>
#include <hearth/core/statistics.hpp>

#include "array/layout.hpp"
#include "array/moments.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;

/// A view with a variable in each row.
DNDarray as_rows(const char* op, const DNDarray& x, bool rowvar) {
  if (x.ndim() == 1) return expand_dims(x);
  if (x.ndim() != 2)
    fail<ValueError>("{}: expected a vector or a matrix, got shape {}", op, x.shape());
  return rowvar ? x : x.transpose(0, 1);
}

DNDarray centred(const char* op, const DNDarray& rows) {
  return detail::Deviations(detail::Slices(op, rows, 1)).map([](Expr d) { return d; });
}

struct Sample {
  DNDarray deviations;  ///< Wide, with a variable in each row.
  DType dtype;          ///< Of the result.

  /// For each pair of variables, the sum of the products of their deviations.
  DNDarray scatter() const {
    return matmul(deviations, (is_complex(dtype) ? conj(deviations) : deviations).transpose(0, 1));
  }
};

Sample sample_of(const char* op, const DNDarray& x, bool rowvar) {
  return {centred(op, as_rows(op, x, rowvar)), detail::mean_dtype(x.dtype())};
}

Sample sample_of(const char* op, const DNDarray& x, const DNDarray& y, bool rowvar) {
  detail::check_same_ranks(op, x.comm(), y.comm());
  detail::check_same_device(op, x.local(), y.local());
  const DNDarray first = as_rows(op, x, rowvar);
  const DNDarray second = as_rows(op, y, rowvar);
  if (first.shape(1) != second.shape(1)) {
    fail<ValueError>("{}: shapes {} and {} hold {} and {} observations", op, x.shape(), y.shape(),
                     first.shape(1), second.shape(1));
  }
  return {concat({centred(op, first), centred(op, second)}),
          detail::joint_mean_dtype(x.dtype(), y.dtype())};
}

DNDarray squeezed(const DNDarray& matrix) {
  return matrix.size() == 1 ? matrix.reshape({}) : matrix;
}

DNDarray covariance(const Sample& sample, const CovarianceOptions& options) {
  const auto count = static_cast<double>(sample.deviations.shape(1));
  const double freedom = count - options.ddof.value_or(options.bias ? 0 : 1);
  return squeezed(
      (sample.scatter() / (freedom > 0 && count > 0 ? freedom : nan)).astype(sample.dtype));
}

DNDarray correlation(const Sample& sample) {
  const DNDarray scatter = sample.scatter();
  const DNDarray norms = sqrt(real(diagonal(scatter)));
  const auto normalised = [&](Expr product, Expr row, Expr column) {
    // Rounding could leave it just outside [-1, 1].
    const auto bounded = [&](Expr part) {
      return clip(part / row / column, -1, 1).astype(sample.dtype);
    };
    if (!is_complex(sample.dtype)) return bounded(product);
    return detail::evaluate(detail::Op::join_parts, bounded(real(product)), bounded(imag(product)));
  };
  return squeezed(fuse(normalised, scatter, expand_dims(norms, 1), norms));
}

}  // namespace

DNDarray cov(const DNDarray& x, const CovarianceOptions& options) {
  return covariance(sample_of("cov", x, options.rowvar), options);
}

DNDarray cov(const DNDarray& x, const DNDarray& y, const CovarianceOptions& options) {
  return covariance(sample_of("cov", x, y, options.rowvar), options);
}

DNDarray corrcoef(const DNDarray& x, const CorrelationOptions& options) {
  return correlation(sample_of("corrcoef", x, options.rowvar));
}

DNDarray corrcoef(const DNDarray& x, const DNDarray& y, const CorrelationOptions& options) {
  return correlation(sample_of("corrcoef", x, y, options.rowvar));
}

}  // namespace hearth
