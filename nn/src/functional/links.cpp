#include "functional/links.hpp"

#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

Tensor add_runs(const Tensor& x, int axis, Index length, const Links& links, const Shape& order) {
  Shape shape = x.shape();
  shape[axis] = length;
  checked_size("empty", shape);
  Tensor y = empty_strided(shape, dense_strides(shape, order), x.dtype(), x.device()).zero_();
  for (const Link& link : links) {
    if (link.from.count <= 0 || link.to.count <= 0) continue;
    Tensor terms = view_of(x, axis, link.from);
    if (link.from.count > link.to.count) terms = sum(terms, axis, {.keepdims = true});
    const Tensor target = view_of(y, axis, link.to);
    if (!is_floating(x.dtype())) {
      target.copy_(terms);
      continue;
    }
    fuse_into(
        target, [&](Expr old, Expr term) { return old + term * link.weight; }, target, terms);
  }
  return y;
}

}  // namespace

Tensor view_of(const Tensor& x, int axis, Run run) {
  Shape shape = x.shape();
  Shape strides = x.strides();
  shape[axis] = run.count;
  strides[axis] *= run.step;
  return strided_view(x, shape, strides, run.first * x.strides()[axis]);
}

Link tap_link(Index input, Index output, Index stride, Index offset) {
  const Index first = offset < 0 ? ceil_div(-offset, stride) : 0;
  const Index count =
      std::min(output, ceil_div(std::max<Index>(input - offset, 0), stride)) - first;
  return {{first * stride + offset, count, stride}, {first, count}};
}

Tensor resample(const char* op, const Tensor& x, int axis, Index length, Links links) {
  const Shape order = memory_order(x.shape(), x.strides());
  Tensor y = add_runs(x, axis, length, links, order);
  if (!needs_recording(x)) return y;
  for (Link& link : links) std::swap(link.from, link.to);
  record(op, y, {x},
         [links = std::move(links), axis, order, length = x.shape(axis)](BackwardContext& context) {
           context.set_gradient(0, add_runs(context.gradient, axis, length, links, order));
         });
  return y;
}

Run adaptive_window(Index input, Index output, Index place) {
  const Index first = place * input / output;
  return {first, ceil_div((place + 1) * input, output) - first};
}

Tensor average_adaptively(const char* op, const Tensor& x, int axis, Index output) {
  Links links;
  for (Index place = 0; place < output; ++place) {
    const Run window = adaptive_window(x.shape(axis), output, place);
    links.push_back({window, {place, 1}, 1 / static_cast<double>(window.count)});
  }
  return resample(op, x, axis, output, std::move(links));
}

}  // namespace hearth::detail
