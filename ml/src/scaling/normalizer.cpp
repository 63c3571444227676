#include <hearth/core/tensor_functions.hpp>
#include <hearth/ml/scalers.hpp>

#include "row_blocks.hpp"
#include "scaling/feature_map.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// The norms of this rank's rows, in float64, where the squares of float32 cannot overflow.
Tensor row_norms(const DNDarray& x, SampleNorm norm) {
  const Tensor& shard = x.local();
  const Tensor totals = Tensor::zeros({shard.shape(0)}, {float64, x.device()});
  const Tensor ones = Tensor::ones({shard.shape(1)}, {float64, x.device()});
  const auto term = [&](Expr value) {
    return norm == SampleNorm::l2 ? square(value.astype(float64)) : abs(value.astype(float64));
  };
  const Index rows = shard.size() == 0 ? 0 : shard.shape(0);
  for_each_row_block(rows, rows_in_block(x.device(), shard.shape(1)), [&](Slice block) {
    const Tensor terms = fuse(term, shard[block]);
    totals[block] = norm == SampleNorm::max ? max(terms, 1) : matmul(terms, ones);
  });
  if (x.split() == 1) {
    x.comm().allreduce(totals, norm == SampleNorm::max ? Reduce::Max : Reduce::Sum);
  }
  return norm == SampleNorm::l2 ? sqrt(totals) : totals;
}

}  // namespace

Normalizer::Normalizer(const NormalizerOptions& options)
    : Estimator("Normalizer"), options_(options) {}

Normalizer& Normalizer::fit(const DNDarray& x) {
  check_samples(name(), x);
  check_finite(name(), "x", x);
  set_fitted(x.shape(1), {});
  return *this;
}

DNDarray Normalizer::transform(const DNDarray& x) const {
  is_fitted() ? check_samples_for(name(), *this, x) : check_samples(name(), x, 0);
  const PlainArithmetic scope;
  const DType dtype = working_dtype(x.dtype());
  check_capacity(name(), x.partition(), dtype, x);
  const Tensor norms = usable_divisors(row_norms(x, options_.norm), dtype).astype(dtype);
  // A norm that overflowed would turn its sample into zeros unnoticed.
  const Tensor divisors = where(isinf(norms), std::numeric_limits<double>::quiet_NaN(), norms);
  const auto divided = [&](Expr value, Expr norm) { return value.astype(dtype) / norm; };
  return {fuse(divided, x.local(), divisors[{ellipsis, newaxis}]), x.partition(), x.comm()};
}

void Normalizer::check_state(const StateDict& state, Index features) const {
  check_feature_state(name(), state, features, {});
}

}  // namespace hearth::ml
