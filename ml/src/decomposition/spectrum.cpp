#include "decomposition/spectrum.hpp"

#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/selection.hpp>

#include "linalg/spectral.hpp"

namespace hearth::detail {

Spectrum full_spectrum(const char* op, const DNDarray& centred) {
  const bool is_tall = centred.shape(0) > centred.shape(1);
  const linalg::SvdResult factors =
      thin_svd(op, is_tall ? linalg::qr(centred, {linalg::QrMode::r}).R : centred);
  const Communicator comm = holders_of(centred);
  if (!factors.Vh.split()) agreed(comm, factors.Vh.local());
  return {agreed(comm, factors.S.local()).astype(float64), factors.Vh};
}

StateDict leading_components(const Spectrum& spectrum, Index count, Index samples, double squares) {
  const DNDarray vectors = spectrum.vectors[Slice{0, count}].resplit();
  const DNDarray largest = argmax(abs(vectors), 1, {.keepdims = true});
  const Tensor values = spectrum.values.narrow(0, 0, count);
  const auto stored = [&](const Tensor& x) {
    return replicated(x.astype(vectors.dtype()), vectors);
  };
  StateDict learnt;
  learnt.set("components_",
             stored((vectors * sign(take_along_axis(vectors, largest, 1))).local().contiguous()));
  learnt.set("singular_values_", stored(values.clone()));
  learnt.set("explained_variance_", stored(square(values) / std::max<Index>(samples - 1, 1)));
  learnt.set("explained_variance_ratio_", stored(square(values) / (squares > 0 ? squares : 1)));
  return learnt;
}

void check_variance_fits(const char* op, double variance, const DNDarray& samples) {
  const FloatInfo limits = finfo(samples.dtype());
  const bool underflows =
      variance < limits.smallest_normal && any(max(samples, 0) != min(samples, 0)).item<bool>();
  if (underflows || !(variance <= limits.max)) {
    fail<ValueError>("{}: the variance is outside the range of {}; scale the samples", op,
                     samples.dtype());
  }
}

void check_component_count(const char* op, Index count, const Shape& shape) {
  if (count > std::min(shape[0], shape[1])) {
    fail<ValueError>("{}: {} components are more than the samples or the features of shape {}", op,
                     count, shape);
  }
}

}  // namespace hearth::detail
