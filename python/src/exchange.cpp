// Memory that other libraries share with us, by the buffer protocol and DLPack.

#include "exchange.hpp"

#include <nanobind/ndarray.h>

#include "backend/backend.hpp"
#include "backend/native_stream.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::python {
namespace {

using detail::fail;
using Code = nb::dlpack::dtype_code;

/// Those of the struct module, in the order of the dtypes. bfloat16 has none.
constexpr const char* buffer_formats[] = {"?", "b", "h",     "i", "l", "B",  "H", "I",
                                          "L", "e", nullptr, "f", "d", "Zf", "Zd"};

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  Code code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (dtype == bool_) code = Code::Bool;
  if (is_floating(dtype)) code = dtype == bfloat16 ? Code::Bfloat : Code::Float;
  if (is_complex(dtype)) code = Code::Complex;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

/// An address for arrays without elements, as consumers refuse null.
void* address_of(const Tensor& x) {
  alignas(64) static char nothing[64];
  return x.size() > 0 ? x.raw_data() : nothing;
}

bool repeats_elements(const Tensor& x) {
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape(axis) > 1 && x.strides()[axis] == 0) return x.size() > 0;
  }
  return false;
}

/// Keeps the memory, even if the tensor is given other data.
struct LentBuffer {
  Tensor view;
  Shape shape, strides;
};

void lend(const HeldArray& held, Py_buffer& buffer, int flags) {
  const Tensor& x = held.local();
  const char* format = buffer_formats[static_cast<int>(x.dtype())];
  if (!x.device().is_cpu() || format == nullptr || held.array().split() || x.requires_grad()) {
    throw ValueError("only a host array that is neither split, bfloat16 nor tracked is a buffer");
  }
  auto lent = std::make_unique<LentBuffer>(LentBuffer{x.detach(), x.shape(), x.strides()});
  for (Index& stride : lent->strides) stride *= itemsize(x.dtype());
  buffer = {.buf = address_of(x),
            .obj = nullptr,
            .len = x.nbytes(),
            .itemsize = itemsize(x.dtype()),
            .readonly = repeats_elements(x) ? 1 : 0,
            .ndim = x.ndim(),
            .format = (flags & PyBUF_FORMAT) != 0 ? const_cast<char*>(format) : nullptr,
            .shape = lent->shape.begin(),
            .strides = lent->strides.begin(),
            .suboffsets = nullptr,
            .internal = nullptr};
  const auto asks = [flags](int flag) { return (flags & flag) == flag; };
  const auto lacks = [&](char order) { return PyBuffer_IsContiguous(&buffer, order) == 0; };
  if (((!asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS)) && lacks('C')) ||
      (asks(PyBUF_F_CONTIGUOUS) && lacks('F')) || (asks(PyBUF_ANY_CONTIGUOUS) && lacks('A')) ||
      (asks(PyBUF_WRITABLE) && buffer.readonly != 0)) {
    throw ValueError("the array is a view that cannot be such a buffer; copy it");
  }
  if (!asks(PyBUF_STRIDES)) buffer.strides = nullptr;
  if (!asks(PyBUF_ND)) {
    buffer.shape = nullptr;
    buffer.ndim = 1;
  }
  buffer.internal = lent.release();
}

int get_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  try {
    const HeldArray* held = held_array(self);
    if (held == nullptr) throw ValueError("the array has no value");
    lend(*held, *buffer, flags);
    buffer->obj = Py_NewRef(self);
    return 0;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
    buffer->obj = nullptr;
    return -1;
  }
}

void release_buffer(PyObject* /*self*/, Py_buffer* buffer) {
  delete static_cast<LentBuffer*>(buffer->internal);
}

/// An object with `__dlpack__`.
nb::ndarray<nb::array_api> exported(const Tensor& x) {
  auto* view = new Tensor(x.detach());
  const nb::capsule owner(view, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<std::size_t> shape(x.shape().begin(), x.shape().end());
  const int kind = x.device().is_cpu() ? nb::device::cpu::value : nb::device::cuda::value;
  return {address_of(x),           shape.size(), shape.data(),    owner, x.strides().begin(),
          dlpack_dtype(x.dtype()), kind,         x.device().index};
}

template <class Foreign>
Tensor alias_of(const Foreign& source) {
  const auto* dtype = std::find_if(std::begin(all_dtypes), std::end(all_dtypes),
                                   [&](DType own) { return dlpack_dtype(own) == source.dtype(); });
  if (dtype == std::end(all_dtypes)) {
    fail<TypeError>("asarray: DLPack's type {} of {} bits is not supported", source.dtype().code,
                    source.dtype().bits);
  }
  Device device = cpu;
  if (const int kind = source.device_type();
      kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value) {
    device = {Device::Type::gpu, source.device_id()};
  } else if (kind != nb::device::cpu::value && kind != nb::device::cuda_host::value) {
    fail<DeviceError>("asarray: DLPack's device type {} is not supported", kind);
  }
  void* data = const_cast<void*>(static_cast<const void*>(source.data()));
  const int alignment = itemsize(*dtype) / (is_complex(*dtype) && device.is_cpu() ? 2 : 1);
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) return {};
  const Shape shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const Shape strides(source.stride_ptr(), source.stride_ptr() + source.ndim());
  if (detail::product(shape) == 0) return Tensor::empty(shape, {*dtype, device});
  // Its owner may use the memory again as soon as we let go, so our kernels must be done by then.
  const auto let_go = [device, kept = share_across_threads(source)](void* /*data*/) mutable {
    try {
      if (nb::is_alive()) synchronize(device);
    } catch (const Error& error) {
      warn(error.what());
    }
    kept.reset();
  };
  return Tensor::from_memory(data, shape, *dtype, device, strides, {data, let_go});
}

/// The memory of a buffer or a DLPack capsule, and whether it may be written. None if the object is
/// neither, or has a layout that tensors lack.
std::pair<Tensor, bool> imported(nb::handle source) {
  if (nb::ndarray<> writable; nb::try_cast(source, writable, false)) {
    return {alias_of(writable), true};
  }
  if (nb::ndarray<nb::ro> readable; nb::try_cast(source, readable, false)) {
    return {alias_of(readable), false};
  }
  return {};
}

HEARTH_BINDINGS(exchange, "", m) {
  m.def("exported", exported, nb::rv_policy::reference);
  m.def("imported", imported);
  m.def("repeats_elements", repeats_elements);
  m.def(
      "stream_of",
      [](Device device) {
        return dynamic_cast<detail::NativeStream&>(
                   detail::backend_for(sanitize_device(device)).stream())
            .native_handle();
      },
      unlocked);
  m.def("device_index", [](const Tensor& x) { return x.device().index; });
}

}  // namespace

const PyType_Slot buffer_slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                                    {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                                    {0, nullptr}};

}  // namespace hearth::python
