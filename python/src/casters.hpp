#pragma once

// How values cross between C++ and the package's Python classes, which `package()` names.
//
// A Python Tensor passes for a DNDarray: one on `local_comm()`. Results on that come back as
// Tensors, so each array function is bound once for both. An undefined array or tensor is None.

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <hearth/core/state_dict.hpp>

#include "interpreter.hpp"

namespace hearth::python {

/// What a Python array is: a DNDarray, or else a Tensor.
class HeldArray {
 public:
  explicit HeldArray(DNDarray array) : array_(std::move(array)) {}
  /// While it lives, `self` is what this tensor comes back to Python as.
  HeldArray(Tensor tensor, PyObject* self);
  ~HeldArray();
  HeldArray(const HeldArray&) = delete;
  HeldArray& operator=(const HeldArray&) = delete;

  bool is_tensor() const { return !array_; }
  const Tensor& local() const { return array_ ? array_->local() : tensor_; }
  const Shape& shape() const { return array_ ? array_->shape() : tensor_.shape(); }
  DNDarray array() const;
  /// Gives up the tensor, for an object that nothing refers to any more.
  Tensor release();
  void rebind(DNDarray array) { array_.value() = std::move(array); }

 private:
  std::optional<DNDarray> array_;
  Tensor tensor_;
  PyObject* self_ = nullptr;
};

/// The base of the package's Communicator.
struct HeldCommunicator {
  Communicator comm;
};

void open_casters(nb::handle registry);
nb::handle package();
const Communicator& local_comm();

/// Null unless it is one of our arrays.
HeldArray* held_array(nb::handle object);

inline bool is_of_numpy(nb::handle object) {
  return std::string_view(Py_TYPE(object.ptr())->tp_name).starts_with("numpy.");
}

// Each `load` says whether the object is of that kind, and leaves no Python error set.
bool load(nb::handle object, DNDarray& value);
bool load(nb::handle object, Tensor& value);
bool load(nb::handle object, Communicator& value);
bool load(nb::handle object, DType& value);
bool load(nb::handle object, Device& value);
/// Python's numbers, and NumPy's. An integer beyond 64 bits is taken for a float.
bool load(nb::handle object, Scalar& value);
/// An integer, or a tuple or list of them.
bool load(nb::handle object, Shape& value);
/// A dict of names. A dict within it becomes names with dots.
bool load(nb::handle object, StateDict& value);

nb::object to_python(const DNDarray& value);
nb::object to_python(const Tensor& value);
nb::object to_python(const Communicator& value);
nb::object to_python(DType value);
nb::object to_python(Device value);
nb::object to_python(const Scalar& value);
nb::object to_python(const Shape& value);
nb::object to_python(const StateDict& value);

/// A list in which None stands for an undefined tensor.
using MaybeTensors = std::vector<std::optional<Tensor>>;
inline std::vector<Tensor> with_gaps(const MaybeTensors& given) {
  std::vector<Tensor> list;
  list.reserve(given.size());
  for (const auto& x : given) list.push_back(x.value_or(Tensor()));
  return list;
}

/// None stands for all axes.
using MaybeAxes = const std::optional<Shape>&;
inline Axes axes_of(MaybeAxes axes) { return axes ? Axes(*axes) : Axes(); }

}  // namespace hearth::python

#define HEARTH_CASTER(Type, name)                                                               \
  template <>                                                                                   \
  struct nanobind::detail::type_caster<hearth::Type> {                                          \
    NB_TYPE_CASTER(hearth::Type, const_name(name))                                              \
    bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*list*/) noexcept { \
      return hearth::python::load(source, value);                                               \
    }                                                                                           \
    static handle from_cpp(const hearth::Type& value, rv_policy /*policy*/,                     \
                           cleanup_list* /*list*/) noexcept {                                   \
      try {                                                                                     \
        return hearth::python::to_python(value).release();                                      \
      } catch (python_error & error) {                                                          \
        error.restore();                                                                        \
        return {};                                                                              \
      }                                                                                         \
    }                                                                                           \
  };
HEARTH_CASTER(DNDarray, "DNDarray")
HEARTH_CASTER(Tensor, "Tensor")
HEARTH_CASTER(Communicator, "Communicator")
HEARTH_CASTER(DType, "DType")
HEARTH_CASTER(Device, "Device")
HEARTH_CASTER(Scalar, "complex")
HEARTH_CASTER(Shape, "int | tuple[int, ...]")
HEARTH_CASTER(StateDict, "dict")
#undef HEARTH_CASTER
