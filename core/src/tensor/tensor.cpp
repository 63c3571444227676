#include "base/check.hpp"
#include "base/interrupts.hpp"
#include "base/shapes.hpp"
#include "tensor/map.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {

using detail::fail;
using detail::impl;

Tensor Tensor::empty(const Shape& shape, const TensorOptions& options) {
  detail::checked_size("empty", shape);
  return detail::empty_strided(shape, detail::row_major_strides(shape),
                               options.dtype.value_or(float32), sanitize_device(options.device));
}

Tensor Tensor::zeros(const Shape& shape, const TensorOptions& options) {
  return full(shape, 0.0, options);
}

Tensor Tensor::ones(const Shape& shape, const TensorOptions& options) {
  return full(shape, 1.0, options);
}

Tensor Tensor::full(const Shape& shape, const Scalar& value, const TensorOptions& options) {
  return empty(shape, {options.dtype.value_or(value.default_dtype()), options.device}).fill_(value);
}

Tensor Tensor::arange(Index count, const TensorOptions& options) {
  Tensor result = empty({count}, {options.dtype.value_or(int64), options.device});
  detail::generate(result, {.strides = {1}}, [](Expr position) { return position; });
  return result;
}

Tensor Tensor::from_memory(void* data, const Shape& shape, DType dtype, Device device,
                           const Shape& strides, std::shared_ptr<void> owner) {
  if (detail::checked_size("from_memory", shape) > 0 && data == nullptr) {
    fail<ValueError>("from_memory: the data of shape {} is null", shape);
  }
  if (!strides.empty() && strides.size() != shape.size()) {
    fail<ValueError>("from_memory: strides {} do not fit shape {}", strides, shape);
  }
  auto storage = std::make_shared<detail::Storage>();
  storage->owner = std::move(owner);
  return detail::make_tensor(std::move(storage), data, shape,
                             strides.empty() ? detail::row_major_strides(shape) : strides, dtype,
                             sanitize_device(device));
}

const Shape& Tensor::shape() const { return impl(*this).shape; }
Index Tensor::shape(int axis) const { return shape()[detail::checked_axis("shape", axis, ndim())]; }
const Shape& Tensor::strides() const { return impl(*this).strides; }
Index Tensor::size() const { return detail::product(shape()); }
DType Tensor::dtype() const { return impl(*this).dtype; }
Device Tensor::device() const { return impl(*this).device; }
void* Tensor::raw_data() const { return detail::elements_of(impl(*this)); }

bool Tensor::is_contiguous() const {
  return detail::has_strides(*this, detail::row_major_strides(shape()));
}

void* Tensor::checked_data(DType expected) const {
  if (dtype() != expected) fail<TypeError>("data: the tensor holds {}, not {}", dtype(), expected);
  return raw_data();
}

Scalar Tensor::item() const {
  if (size() != 1) {
    fail<ValueError>("item: expected one element, got shape {}; reduce or index it first", shape());
  }
  detail::allow_interrupt();
  detail::Constant value{};
  detail::Stream& stream = detail::backend_of(*this).stream();
  stream.copy(value.bytes, raw_data(), itemsize(dtype()));
  stream.synchronize();
  return detail::load_scalar(dtype(), value.bytes);
}

}  // namespace hearth
