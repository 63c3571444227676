#include <hearth/nn/layers.hpp>

#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "random/streams.hpp"
#include "tensor/map.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::nn::functional {

Tensor dropout(const Tensor& x, double p, bool training) {
  detail::check_probability("dropout", p);
  detail::check_floating("dropout", x);
  if (!training || p == 0) return x;
  const detail::Draw draw = detail::reserve_local(x.size());
  // Laid out like x, but counted in row order, so that the mask does not depend on the layout.
  const Tensor kept = detail::empty_strided(x.shape(), detail::strides_like(x), bool_, x.device());
  detail::generate(kept, draw.positions(x.shape()), [&](Expr position) {
    return detail::uniform(draw.key, position, float32) >= p;
  });
  const double scale = p < 1 ? 1 / (1 - p) : 0;
  return fuse([scale](Expr value, Expr keep) { return where(keep, value * scale, 0); }, x, kept);
}

}  // namespace hearth::nn::functional
