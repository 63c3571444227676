#include "distances/local.hpp"

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "array/capacity.hpp"
#include "samples.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

RowPairs pairs_of(const Tensor& x, const Tensor& y, Norm norm) {
  return {norm, x.dtype(), x.raw_data(), y.raw_data(), x.shape(0), y.shape(0), x.shape(1)};
}

}  // namespace

Norm norm_of(ml::Metric metric) {
  if (metric == ml::Metric::euclidean) return Norm::euclidean;
  return metric == ml::Metric::manhattan ? Norm::manhattan : Norm::squared;
}

DNDarray dense_rows(const DNDarray& x, DType dtype) {
  check_dense_capacity("distances", x);
  const DNDarray rows = as_rows(x).astype(dtype);
  return {rows.local().contiguous(), rows.partition(), rows.comm()};
}

DNDarray dense_rows(const DNDarray& x) { return dense_rows(x, working_dtype(x.dtype())); }

DType common_working_dtype(const DNDarray& x, const DNDarray& y) {
  return working_dtype(x.dtype()) == float64 ? float64 : working_dtype(y.dtype());
}

void pairwise_into(const Tensor& out, const Tensor& x, const Tensor& y, Norm norm) {
  if (out.size() == 0) return;
  // The kernels pack `y` and share out `x`, which a few rows would not repay. The bits are the
  // same.
  constexpr Index few_rows = 32;
  if (x.shape(0) <= few_rows && y.shape(0) > few_rows) {
    return pairwise_into(out.transpose(0, 1), y, x, norm);
  }
  const Tensor rows = x.contiguous();
  const Tensor columns = y.contiguous();
  backend_of(x).distances().pairwise(
      {pairs_of(rows, columns, norm), out.raw_data(), out.strides()[0], out.strides()[1]});
}

Tensor pairwise(const Tensor& x, const Tensor& y, Norm norm) {
  Tensor out = Tensor::empty({x.shape(0), y.shape(0)}, {x.dtype(), x.device()});
  pairwise_into(out, x, y, norm);
  return out;
}

Assignment assign_to_centers(const Tensor& x, const Tensor& centers, Norm norm,
                             const Tensor& previous_labels) {
  const Index count = x.shape(0);
  Assignment result{Tensor::empty({count}, {int32, x.device()}),
                    Tensor::empty({count}, {x.dtype(), x.device()}), Tensor()};
  const Tensor rows = x.contiguous();
  const Tensor columns = centers.contiguous();
  DistanceKernels& kernels = backend_of(x).distances();
  NearestCall call{pairs_of(rows, columns, norm), result.labels.data<std::int32_t>(),
                   result.distances.raw_data()};
  Tensor parts;
  if (previous_labels.defined()) {
    call.parts = count == 0 ? 1 : kernels.parts_for(call.pairs);
    parts = Tensor::zeros({call.parts, centers.shape(0), totals_width(x.shape(1))},
                          {float64, x.device()});
    call.totals = parts.data<double>();
    call.previous_labels = previous_labels.data<std::int32_t>();
  }
  if (count > 0) kernels.nearest(call);
  if (parts.defined()) result.totals = call.parts == 1 ? parts[0] : sum(parts, 0);
  return result;
}

void check_no_overflow(const char* op, double distance, DType dtype) {
  if (std::isfinite(distance)) return;
  fail<ValueError>("{}: the distances overflow {}; scale the samples down", op, dtype);
}

}  // namespace hearth::detail
