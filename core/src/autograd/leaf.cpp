// Tensor's autograd members.

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "capture/recording.hpp"

namespace hearth {
namespace {

using detail::AutogradMeta;
using detail::fail;
using detail::impl;

AutogradMeta& leaf_meta(const char* op, const Tensor& x) {
  if (!x.is_leaf()) fail<ValueError>("{}: the tensor is not a leaf; detach() it first", op);
  return detail::autograd_meta(x);
}

void check_floating(const char* op, DType dtype) {
  if (!is_floating(dtype)) fail<TypeError>("{}: {} cannot have a gradient", op, dtype);
}

void check_gradient_shape(const char* op, const Tensor& gradient, const Tensor& x) {
  if (gradient.shape() != x.shape()) {
    fail<ValueError>("{}: a gradient of shape {} does not fit shape {}", op, gradient.shape(),
                     x.shape());
  }
}

}  // namespace

bool Tensor::requires_grad() const {
  const auto& meta = impl(*this).autograd;
  return meta && meta->requires_grad;
}

bool Tensor::is_leaf() const {
  const auto& meta = impl(*this).autograd;
  return !meta || !meta->node;
}

const Tensor& Tensor::requires_grad_(bool required) const {
  if (required == requires_grad()) return *this;
  if (required) check_floating("requires_grad_", dtype());
  leaf_meta("requires_grad_", *this).requires_grad = required;
  detail::outdate_recordings();
  return *this;
}

Tensor Tensor::grad() const {
  const auto& meta = impl(*this).autograd;
  if (meta && !meta->node) detail::note_gradient_read(*this);
  return meta ? meta->grad : Tensor();
}

void Tensor::set_grad(const Tensor& gradient) const {
  AutogradMeta& meta = leaf_meta("set_grad", *this);
  if (!gradient.defined()) {
    meta.grad = Tensor();
    return detail::note_gradient_written(*this);
  }
  check_gradient_shape("set_grad", gradient, *this);
  // Later passes add to it, so the caller's tensor is copied.
  const Tensor own = meta.grad_home.defined() ? meta.grad_home : detail::empty_like(*this);
  meta.grad = own.copy_(gradient.detach());
  detail::note_gradient_written(*this);
}

void Tensor::backward(const Tensor& gradient, bool retain_graph) const {
  if (!requires_grad()) {
    fail<ValueError>("backward: the tensor does not depend on any that requires a gradient");
  }
  if (gradient.defined()) {
    check_gradient_shape("backward", gradient, *this);
    return detail::run_backward(*this, gradient.detach().to(device()), retain_graph);
  }
  if (size() != 1) {
    fail<ValueError>("backward: shape {} is not one element; reduce it, or pass a gradient",
                     shape());
  }
  detail::run_backward(*this, ones(shape(), {dtype(), device()}), retain_graph);
}

HookHandle Tensor::register_post_accumulate_grad_hook(
    std::function<void(const Tensor&)> hook) const {
  return leaf_meta("register_post_accumulate_grad_hook", *this).hooks.add(std::move(hook));
}

void Tensor::set_data(const Tensor& source) const {
  AutogradMeta& meta = leaf_meta("set_data", *this);
  if (meta.requires_grad) check_floating("set_data", source.dtype());
  const Tensor gradient = source.shape() == shape() ? meta.grad : Tensor();
  detail::TensorImpl replacement = impl(source);
  replacement.autograd = impl(*this).autograd;
  impl(*this) = std::move(replacement);
  meta.grad_home = Tensor();
  set_grad(gradient);
  detail::outdate_recordings();
}

}  // namespace hearth
