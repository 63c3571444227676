// A narrow kernel is a sum of shifted windows, several to a pass. A wide one is a product with a
// band matrix, in which each row of the other operand gives a block of neighbouring results.

#include "tensor/convolve.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "base/shapes.hpp"
#include "tensor/matmul.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// More would not keep a pass in the first-level cache.
constexpr Index taps_per_pass = 9;
/// The rows of a band matrix, and the elements that are packed to meet it at once.
constexpr Index band_depth = 1024;
constexpr Index tile_elements = Index{1} << 18;

/// Narrower kernels leave the band matrix mostly zeros. Integers also pay for their conversion.
Index narrowest_band(DType dtype) { return is_integer(dtype) ? 18 : 6; }

Tensor part_of(const Tensor& x, Index row, Index column, Index rows, Index columns) {
  return x.narrow(-2, row, rows).narrow(-1, column, columns);
}

/// May also say no of finite values whose sum overflows.
bool is_finite(const Tensor& x) {
  return is_integer(x.dtype()) || x.dtype() == bool_ || isfinite(sum(x)).item<bool>();
}

void add_shifted(const Tensor& out, const Tensor& window, const Tensor& taps) {
  const auto add_products = [](std::span<Operand<Expr>> operands) {
    const auto at = [&](std::size_t k) { return std::get<Expr>(operands[k]); };
    Expr total = at(1) * at(2);
    for (std::size_t k = 3; k < operands.size(); k += 2) total = total + at(k) * at(k + 1);
    return at(0) + total;
  };
  const Index width = taps.shape(-1);
  const Index count = taps.shape(-2) * width;
  for (Index first = 0; first < count; first += taps_per_pass) {
    std::vector<Operand<Tensor>> operands{out};
    for (Index tap = first; tap < std::min(first + taps_per_pass, count); ++tap) {
      operands.emplace_back(
          part_of(window, tap / width, tap % width, out.shape(-2), out.shape(-1)));
      operands.emplace_back(part_of(taps, tap / width, tap % width, 1, 1));
    }
    map_into(Formula("convolve", add_products), operands);
  }
}

/// Adds each tap only to the results at which it meets the filled part.
void add_within(const Tensor& out, const Tensor& window, const Rectangle& filled,
                const Tensor& taps) {
  for (Index i = 0; i < taps.shape(-2); ++i) {
    for (Index j = 0; j < taps.shape(-1); ++j) {
      const Index top = std::max<Index>(filled.top - i, 0);
      const Index left = std::max<Index>(filled.left - j, 0);
      const Index rows = std::min(filled.bottom - i, out.shape(-2)) - top;
      const Index columns = std::min(filled.right - j, out.shape(-1)) - left;
      if (rows <= 0 || columns <= 0) continue;
      add_shifted(part_of(out, top, left, rows, columns),
                  part_of(window, top + i, left + j, rows, columns), part_of(taps, i, j, 1, 1));
    }
  }
}

/// For each row of the matrix `taps`, a band in which column c holds that row from place c on.
Tensor band_matrix(const Tensor& taps, Index block) {
  const Index reach = block + taps.shape(1) - 1;
  Tensor band = Tensor::zeros({taps.shape(0) * reach, block}, {taps.dtype(), taps.device()});
  strided_view(band, {taps.shape(0), taps.shape(1), block}, {reach * block, block, block + 1})
      .copy_(taps[{ellipsis, newaxis}]);
  return band;
}

/// Adds to `blocks` [..., block] the products of their `patches` [..., rows, reach] and the band.
void add_tiles(const Tensor& blocks, const Tensor& patches, const Tensor& band) {
  const Index count = blocks.size() / band.shape(1);
  if (count > 1 && patches.size() > tile_elements) {
    int axis = 0;
    while (blocks.shape(axis) == 1) ++axis;
    const Index extent = blocks.shape(axis);
    const Index step = std::max<Index>(tile_elements / (patches.size() / extent), 1);
    for (Index first = 0; first < extent; first += step) {
      const Index length = std::min(step, extent - first);
      add_tiles(blocks.narrow(axis, first, length), patches.narrow(axis, first, length), band);
    }
    return;
  }
  const Tensor products = Tensor::empty({count, band.shape(1)}, {band.dtype(), band.device()});
  matmul_into(products, patches.contiguous().reshape({count, band.shape(0)}), band);
  blocks += products.reshape(blocks.shape());
}

/// For results whose rows are a whole number of blocks.
void add_blocks(const Tensor& out, const Tensor& window, const Tensor& taps, Index block) {
  Shape shape = out.shape();
  shape.back() /= block;
  const auto view = [&](const Tensor& x, const Shape& inner_shape, const Shape& inner_strides) {
    Shape extents = shape;
    Shape strides = x.strides();
    strides.back() *= block;
    for (const Index extent : inner_shape) extents.push_back(extent);
    for (const Index stride : inner_strides) strides.push_back(stride);
    return strided_view(x, extents, strides);
  };
  const Shape& steps = window.strides();
  add_tiles(view(out, {block}, {out.strides().back()}),
            view(window, {taps.shape(0), block + taps.shape(1) - 1},
                 {steps[steps.size() - 2], steps.back()}),
            band_matrix(taps, block));
}

void add_banded(const Tensor& out, const Tensor& window, const Tensor& taps) {
  const Index block = taps.shape(1) > 128 ? 64 : 32;
  const Index width = std::min(taps.shape(1), band_depth - block + 1);
  const Index height = band_depth / (block + width - 1);
  const Index rest = out.shape(-1) % block;
  const Index whole = out.shape(-1) - rest;
  for (Index i = 0; i < taps.shape(0); i += height) {
    for (Index j = 0; j < taps.shape(1); j += width) {
      const Tensor piece = part_of(taps, i, j, std::min(height, taps.shape(0) - i),
                                   std::min(width, taps.shape(1) - j));
      const Tensor shifted = window[{ellipsis, Slice{i}, Slice{j}}];
      if (whole > 0) add_blocks(out.narrow(-1, 0, whole), shifted, piece, block);
      if (rest > 0)
        add_blocks(out.narrow(-1, whole, rest), shifted[{ellipsis, Slice{whole}}], piece, rest);
    }
  }
}

}  // namespace

void add_correlation(const Tensor& out, const Tensor& window, const Rectangle& filled,
                     const Tensor& taps) {
  if (!is_finite(taps)) return add_within(out, window, filled, taps);
  const Shape matrix{taps.shape(-2), taps.shape(-1)};
  // The zeros of a band matrix would carry a NaN or an infinity to results that it has no part in.
  if (matrix[1] >= narrowest_band(taps.dtype()) && taps.size() == product(matrix) &&
      is_finite(window)) {
    return add_banded(out, window, taps.reshape(matrix));
  }
  add_shifted(out, window, taps);
}

}  // namespace hearth::detail
