#include "tensor/tensor_impl.hpp"

#include <hearth/core/grad_mode.hpp>

#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

Tensor allocate(CachingAllocator& allocator, const Shape& shape, const Shape& strides, DType dtype,
                Device device) {
  auto storage = std::make_shared<Storage>();
  storage->buffer = Buffer(allocator, product(shape) * itemsize(dtype));
  void* data = storage->buffer.data();
  return make_tensor(std::move(storage), data, shape, strides, dtype, device);
}

/// The first byte that a tensor with elements touches, and the one after its last.
std::pair<const std::byte*, const std::byte*> byte_range(const TensorImpl& x) {
  std::byte* const data = elements_of(x);
  Index low = 0;
  Index high = 1;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    (x.strides[axis] < 0 ? low : high) += (x.shape[axis] - 1) * x.strides[axis];
  }
  return {data + low * itemsize(x.dtype), data + high * itemsize(x.dtype)};
}

}  // namespace

void fail_undefined() {
  fail<ValueError>("the tensor is undefined, like a gradient that no backward pass has reached");
}

Tensor make_tensor(std::shared_ptr<Storage> storage, void* data, const Shape& shape,
                   const Shape& strides, DType dtype, Device device) {
  auto made = std::make_shared<TensorImpl>();
  made->storage = std::move(storage);
  made->data = static_cast<std::byte*>(data);
  made->shape = shape;
  made->strides = strides;
  made->dtype = dtype;
  made->device = device;
  return TensorAccess::wrap(std::move(made));
}

Tensor empty_strided(const Shape& shape, const Shape& strides, DType dtype, Device device) {
  return allocate(backend_for(device).memory(), shape, strides, dtype, device);
}

Shape strides_like(const Tensor& x) {
  if (x.is_contiguous()) return row_major_strides(x.shape());
  return dense_strides(x.shape(), memory_order(x.shape(), x.strides()));
}

Tensor empty_like(const Tensor& x) {
  return empty_strided(x.shape(), strides_like(x), x.dtype(), x.device());
}

Tensor empty_along(const Tensor& x, int axis, Index extent, std::optional<DType> dtype) {
  Shape shape = x.shape();
  shape[axis] = extent;
  return Tensor::empty(shape, {dtype.value_or(x.dtype()), x.device()});
}

Tensor empty_staging(const Shape& shape, DType dtype, Device device) {
  return allocate(backend_for(device).staging_memory(), shape, row_major_strides(shape), dtype,
                  cpu);
}

Tensor strided_view(const Tensor& x, const Shape& shape, const Shape& strides, Index offset) {
  const TensorImpl& source = impl(x);
  const bool has_elements = source.data != nullptr && product(shape) > 0;
  std::byte* data = source.data + (has_elements ? offset * itemsize(source.dtype) : 0);
  return make_tensor(source.storage, data, shape, strides, source.dtype, source.device);
}

Tensor diagonal_of(const Tensor& x) {
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  Shape strides(x.strides().begin(), x.strides().end() - 1);
  shape.back() = std::min(x.shape(-2), x.shape(-1));
  strides.back() += x.strides().back();
  return strided_view(x, shape, strides);
}

bool has_strides(const Tensor& x, const Shape& strides) {
  const TensorImpl& own = impl(x);
  for (int axis = 0; axis < own.shape.size(); ++axis) {
    if (own.shape[axis] > 1 && own.strides[axis] != strides[axis]) return product(own.shape) == 0;
  }
  return true;
}

Tensor with_strides(const Tensor& x, const Shape& strides) {
  if (has_strides(x, strides)) return x;
  const NoGrad no_grad;
  return empty_strided(x.shape(), strides, x.dtype(), x.device()).copy_(x);
}

bool is_dense(const Tensor& x) { return has_strides(x, strides_like(x)); }

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.device() != b.device() || a.size() == 0 || b.size() == 0) return false;
  const auto [a_begin, a_end] = byte_range(impl(a));
  const auto [b_begin, b_end] = byte_range(impl(b));
  return std::less<>()(a_begin, b_end) && std::less<>()(b_begin, a_end);
}

bool is_sole_owner(const Tensor& x) {
  const auto& handle = TensorAccess::handle(x);
  return handle.use_count() == 1 && handle->storage.use_count() == 1 &&
         handle->storage->buffer.data() != nullptr;
}

bool is_broadcast(const Tensor& x) {
  const TensorImpl& own = impl(x);
  for (int axis = 0; axis < own.shape.size(); ++axis) {
    if (own.shape[axis] > 1 && own.strides[axis] == 0) return product(own.shape) > 0;
  }
  return false;
}

void check_same_device(const char* op, const Tensor& a, const Tensor& b) {
  if (a.defined() && b.defined() && a.device() != b.device()) {
    fail<DeviceError>("{}: operands are not on the same device: {} and {}; move one with to()", op,
                      a.device(), b.device());
  }
}

}  // namespace hearth::detail
