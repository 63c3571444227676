// Python's nested lists of numbers.

#include "array/factory.hpp"
#include "base/dispatch.hpp"
#include "casters.hpp"

namespace hearth::python {
namespace {

using detail::fail;

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

/// Calls `use` on each number in row order. False if there is anything else in their place.
template <class Use>
bool for_each_number(nb::handle entry, const Shape& shape, int depth, const Use& use) {
  Scalar number;
  const bool is_number = !is_list(entry) && load(entry, number);
  if (!is_number && !is_list(entry)) return false;
  if (is_number != (depth == shape.size()) ||
      (!is_number && PySequence_Fast_GET_SIZE(entry.ptr()) != shape[depth])) {
    throw ValueError("array: the nested lists differ in length or depth");
  }
  if (is_number) return use(number, entry), true;
  for (Index i = 0; i < shape[depth]; ++i) {
    if (!for_each_number(PySequence_Fast_GET_ITEM(entry.ptr(), i), shape, depth + 1, use)) {
      return false;
    }
  }
  return true;
}

/// A host tensor, or None unless `values` is a number or lists of them. NumPy's numbers need
/// `wanted`.
Tensor from_lists(nb::handle values, std::optional<DType> wanted) {
  Shape shape;
  for (nb::handle entry = values; is_list(entry);
       entry = PySequence_Fast_GET_ITEM(entry.ptr(), 0)) {
    if (shape.size() == max_ndim)
      fail<ValueError>("array: lists are nested over {} deep", max_ndim);
    shape.push_back(PySequence_Fast_GET_SIZE(entry.ptr()));
    if (shape.back() == 0) break;
  }
  std::optional<DType> highest;
  bool has_vast_integer = false;
  bool has_own_dtype = false;
  const bool are_numbers =
      for_each_number(values, shape, 0, [&](const Scalar& number, nb::handle entry) {
        const bool is_vast = number.dtype() == float64 && PyLong_Check(entry.ptr());
        has_own_dtype = has_own_dtype || is_of_numpy(entry);
        has_vast_integer = has_vast_integer || is_vast;
        highest = std::max(highest.value_or(bool_), is_vast ? int64 : number.default_dtype());
      });
  if (!are_numbers || (has_own_dtype && !wanted)) return {};
  const DType dtype = wanted.value_or(highest.value_or(float32));
  if (has_vast_integer && is_integer(dtype))
    throw std::overflow_error("array: an integer has over 64 bits");
  if (highest == complex64 && !is_complex(dtype) && dtype != bool_) {
    fail<TypeError>("array: a complex number cannot become {}", dtype);
  }
  Tensor result = Tensor::empty(shape, {dtype, cpu});
  auto* next = static_cast<char*>(result.raw_data());
  for_each_number(values, shape, 0, [&](const Scalar& number, nb::handle /*entry*/) {
    if (is_integer(dtype) && is_integer(number.dtype())) detail::check_fits("array", number, dtype);
    detail::store_scalar(number, dtype, next);
    next += itemsize(dtype);
  });
  return result;
}

nb::object nested(const Tensor& x, int axis, const char* first) {
  if (axis == x.ndim()) return to_python(detail::load_scalar(x.dtype(), first));
  nb::list entries;
  for (Index i = 0; i < x.shape(axis); ++i) {
    entries.append(nested(x, axis + 1, first + i * x.strides()[axis] * itemsize(x.dtype())));
  }
  return entries;
}

nb::object to_lists(const Tensor& x) {
  const Tensor host = [&] {
    const Unlocked scope;
    return x.detach().to(cpu);
  }();
  return nested(host, 0, static_cast<const char*>(host.raw_data()));
}

HEARTH_BINDINGS(lists, "", m) {
  m.def("from_lists", from_lists);
  m.def("to_lists", to_lists);
}

}  // namespace
}  // namespace hearth::python
