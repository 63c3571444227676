#include <hearth/nn/augment.hpp>

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "functional/checks.hpp"
#include "random/streams.hpp"
#include "tensor/map.hpp"
#include "tensor/take.hpp"

namespace hearth::nn::functional {
namespace {

using namespace detail;

void check_batch(const char* op, const Tensor& images) {
  if (images.ndim() != 4) {
    fail<ValueError>("{}: expected images of shape (N, C, H, W), got {}", op, images.shape());
  }
}

/// A number in [0, 1) for each sample, as [N, 1, 1, 1].
Tensor draw_for_samples(const Tensor& images) {
  Tensor numbers = Tensor::empty({images.shape(0), 1, 1, 1}, {float64, images.device()});
  const Draw draw = reserve_local(numbers.size());
  generate(numbers, draw.positions(numbers.shape()),
           [&](Expr position) { return uniform(draw.key, position, float64); });
  return numbers;
}

/// From -most to most for each sample.
Tensor draw_shifts(const Tensor& images, Index most) {
  return fuse([most](Expr number) { return (number * (2 * most + 1)).astype(int64) - most; },
              draw_for_samples(images));
}

/// Pixel (h, w) is the sample's (h + down, w + right), or zero.
Tensor shifted(const Tensor& images, const Tensor& down, const Tensor& right) {
  const Shape& shape = images.shape();
  const Index height = shape[2];
  const Index width = shape[3];
  const auto count_to = [&](Index end) { return Tensor::arange(end, {.device = images.device()}); };
  const auto source = [&](Expr plane, Expr row, Expr column) {
    const Expr inside = (row >= 0) & (row < height) & (column >= 0) & (column < width);
    return where(inside, (plane * height + row) * width + column, -1);
  };
  const Tensor sources =
      fuse(source, count_to(shape[0] * shape[1]).reshape({shape[0], shape[1], 1, 1}),
           count_to(height).reshape({height, 1}) + down, count_to(width) + right);
  Tensor pixels =
      take_unchecked(images.detach().flatten(), maximum(sources, 0).flatten(), 0).reshape(shape);
  return fuse([](Expr pixel, Expr place) { return where(place < 0, false, pixel); },
              std::move(pixels), sources);
}

}  // namespace

Tensor random_crop(const Tensor& images, Size2 padding) {
  check_batch("random_crop", images);
  check_window_options("random_crop", 1, 1, padding, 1);
  const Tensor down = draw_shifts(images, padding.height);
  const Tensor right = draw_shifts(images, padding.width);
  Tensor cropped = shifted(images, down, right);
  if (!needs_recording(images)) return cropped;
  record("random_crop", cropped, {images}, [down, right](BackwardContext& context) {
    context.set_gradient(0, shifted(context.gradient, -down, -right));
  });
  return cropped;
}

Tensor random_horizontal_flip(const Tensor& images, double p) {
  check_batch("random_horizontal_flip", images);
  check_probability("random_horizontal_flip", p);
  return where(draw_for_samples(images) < p, images[{ellipsis, Slice{.step = -1}}], images);
}

}  // namespace hearth::nn::functional
