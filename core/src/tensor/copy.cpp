// Copies, within a device and between devices.

#include "autograd/node.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/map.hpp"

namespace hearth {
namespace {

using detail::BackwardContext;
using detail::needs_recording;
using detail::Operand;

/// Both are dense, with the same shape, strides and dtype, and at least one is on a GPU.
void transfer(const Tensor& target, const Tensor& source) {
  if (target.size() == 0) return;
  if (source.device().is_gpu() && target.device().is_gpu()) synchronize(source.device());
  detail::Stream& stream = detail::backend_of(target.device().is_gpu() ? target : source).stream();
  stream.copy(target.raw_data(), source.raw_data(), target.nbytes());
  // The source could be staging memory, or another GPU's, which its owner may reuse at once.
  stream.synchronize();
  detail::mark_modified(target);
}

Tensor copy_to_device(const Tensor& source, Device device) {
  const Shape strides = detail::strides_like(source);
  Tensor result = detail::empty_strided(source.shape(), strides, source.dtype(), device);
  transfer(result, detail::with_strides(source, strides));
  return result;
}

void copy_untracked(const Tensor& target, const Tensor& source) {
  if (source.device() != target.device()) {
    if (source.dtype() == target.dtype() && source.shape() == target.shape() &&
        detail::is_dense(target)) {
      return transfer(target, detail::with_strides(source, detail::strides_like(target)));
    }
    return copy_untracked(target, copy_to_device(source, target.device()));
  }
  if (source.raw_data() == target.raw_data() && source.dtype() == target.dtype() &&
      source.shape() == target.shape() && source.strides() == target.strides()) {
    return detail::mark_modified(target);
  }
  const auto identity = [](std::span<Operand<Expr>> args) { return std::get<Expr>(args[0]); };
  Operand<Tensor> operands[] = {source};
  detail::store({"copy", identity}, target, operands);
}

}  // namespace

const Tensor& Tensor::copy_(const Tensor& source) const {
  detail::check_writable("copy", *this);
  if (!detail::broadcasts_to(source.shape(), shape())) {
    detail::fail<ValueError>("copy: shape {} does not broadcast to the target's {}", source.shape(),
                             shape());
  }
  if (needs_recording(*this, source) && (is_floating(dtype()) || is_complex(dtype()))) {
    detail::replace_tracked("copy", *this, [&] {
      return source.to(device()).astype(dtype()).broadcast_to(shape()).clone();
    });
  } else {
    copy_untracked(*this, source);
  }
  return *this;
}

const Tensor& Tensor::fill_(const Scalar& value) const {
  detail::check_writable("fill", *this);
  if (needs_recording(*this)) return copy_(full({}, value, {dtype(), device()}));
  detail::fill(*this, value);
  return *this;
}

Tensor Tensor::clone() const {
  Tensor result = empty(shape(), {dtype(), device()});
  copy_untracked(result, *this);
  if (needs_recording(*this)) detail::record("clone", result, {*this}, detail::pass_gradient_on);
  return result;
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

Tensor Tensor::astype(DType target) const {
  if (target == dtype()) return *this;
  return fuse([target](Expr x) { return x.astype(target); }, *this);
}

Tensor Tensor::to(Device target) const {
  target = sanitize_device(target);
  if (target == device()) return *this;
  Tensor result = copy_to_device(*this, target);
  if (needs_recording(*this)) {
    detail::record("to", result, {*this}, [origin = device()](BackwardContext& context) {
      context.set_gradient(0, context.gradient.to(origin));
    });
  }
  return result;
}

}  // namespace hearth
