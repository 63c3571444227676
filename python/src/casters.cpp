#include "casters.hpp"

#include <complex>
#include <unordered_map>

#include "tensor/tensor_impl.hpp"

namespace hearth::python {
namespace {

/// Read and written with the GIL, and never destroyed.
struct Registry {
  nb::object package;
  nb::object array_type = package.attr("DNDarray");
  nb::object tensor_type = package.attr("Tensor");
  PyTypeObject* array_base = reinterpret_cast<PyTypeObject*>(nb::type<HeldArray>().ptr());
  nb::object device_type = package.attr("Device");
  nb::object cpu = package.attr("cpu");
  nb::tuple dtypes{package.attr("dtypes")};
  nb::object world = {};
  Communicator local = Communicator::self().duplicate();
  std::unordered_map<const void*, PyObject*> tensors = {};
};

Registry* registry = nullptr;

const void* identity_of(const Tensor& x) { return detail::TensorAccess::handle(x).get(); }

/// An instance of `type`, which derives in Python from the class that holds a `Held`.
template <class Held, class... Arguments>
nb::object instance_of(nb::handle type, const Arguments&... arguments) {
  nb::object self = nb::inst_alloc(type);
  if constexpr (std::is_constructible_v<Held, Arguments..., PyObject*>) {
    new (nb::inst_ptr<Held>(self)) Held(arguments..., self.ptr());
  } else {
    new (nb::inst_ptr<Held>(self)) Held{arguments...};
  }
  nb::inst_mark_ready(self);
  return self;
}

bool cleared() {
  PyErr_Clear();
  return false;
}

bool load_integer(nb::handle integer, Scalar& value) {
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  value = small;
  if (overflow == 0) return true;
  value = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return true;
  PyErr_Clear();
  value = PyLong_AsDouble(integer.ptr());
  return PyErr_Occurred() == nullptr || cleared();
}

bool load_entries(nb::handle object, const std::string& prefix, StateDict& state) {
  constexpr std::size_t longest_name = 4096;  // Ends a dict that holds itself.
  if (!nb::isinstance<nb::dict>(object) || prefix.size() > longest_name) return false;
  for (const auto [key, entry] : nb::borrow<nb::dict>(object)) {
    std::string name;
    if (!nb::try_cast(key, name)) return false;
    name.insert(0, prefix);
    Scalar number;
    if (const HeldArray* held = held_array(entry)) {
      held->is_tensor() ? state.set(name, held->local()) : state.set(name, held->array());
    } else if (load(entry, number)) {
      state.set(name, number);
    } else if (nb::isinstance(entry, package().attr("Replicas"))) {
      DNDarray stacked;
      if (!load(entry.attr("stacked"), stacked)) return false;
      state.set(name, Replicas{stacked});
    } else if (!load_entries(entry, name + ".", state)) {
      return false;
    }
  }
  return true;
}

}  // namespace

HeldArray::HeldArray(Tensor tensor, PyObject* self) : tensor_(std::move(tensor)), self_(self) {
  registry->tensors[identity_of(tensor_)] = self;
}

HeldArray::~HeldArray() { release(); }

Tensor HeldArray::release() {
  if (const PyObject* self = std::exchange(self_, nullptr)) {
    const auto entry = registry->tensors.find(identity_of(tensor_));
    if (entry != registry->tensors.end() && entry->second == self) registry->tensors.erase(entry);
  }
  return std::move(tensor_);
}

DNDarray HeldArray::array() const {
  return array_ ? *array_ : DNDarray(tensor_, Partition(tensor_.shape()), local_comm());
}

void open_casters(nb::handle registry_module) {
  registry = new Registry{nb::borrow(registry_module)};
  registry->world = instance_of<HeldCommunicator>(package().attr("Communicator"), Communicator());
}

nb::handle package() { return registry->package; }
const Communicator& local_comm() { return registry->local; }

HeldArray* held_array(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), registry->array_base)) return nullptr;
  return nb::inst_ready(object) ? nb::inst_ptr<HeldArray>(object) : nullptr;
}

bool load(nb::handle object, DNDarray& value) {
  const HeldArray* held = held_array(object);
  if (held != nullptr) value = held->array();
  return held != nullptr;
}

bool load(nb::handle object, Tensor& value) {
  const HeldArray* held = held_array(object);
  if (held == nullptr || !held->is_tensor()) return false;
  value = held->local();
  return true;
}

bool load(nb::handle object, Communicator& value) {
  if (!nb::isinstance<HeldCommunicator>(object) || !nb::inst_ready(object)) return false;
  value = nb::inst_ptr<HeldCommunicator>(object)->comm;
  return true;
}

bool load(nb::handle object, DType& value) {
  for (const DType dtype : all_dtypes) {
    value = dtype;
    if (object.ptr() == PyTuple_GET_ITEM(registry->dtypes.ptr(), static_cast<int>(dtype)))
      return true;
  }
  return false;
}

bool load(nb::handle object, Device& value) {
  if (!object.type().is(registry->device_type)) return false;
  value = cpu;
  if (object.is(registry->cpu)) return true;
  value = gpu;
  const nb::object index = object.attr("index");
  return index.is_none() || nb::try_cast(index, value.index);
}

bool load(nb::handle object, Scalar& value) {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) {
    value = number == Py_True;
  } else if (PyFloat_Check(number)) {
    value = PyFloat_AS_DOUBLE(number);
  } else if (PyLong_Check(number)) {
    return load_integer(object, value);
  } else if (PyComplex_Check(number)) {
    value = std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  } else {
    // Of NumPy's objects, only its numbers have an item and no length.
    if (!is_of_numpy(object) || nb::hasattr(object, "__len__")) return false;
    const nb::object plain = nb::steal(PyObject_CallMethod(number, "item", nullptr));
    return plain.is_valid() ? !plain.type().is(object.type()) && load(plain, value) : cleared();
  }
  return true;
}

bool load(nb::handle object, Shape& value) {
  const auto append = [&](nb::handle entry) {
    if (PyBool_Check(entry.ptr())) return false;
    value.push_back(PyNumber_AsSsize_t(entry.ptr(), PyExc_OverflowError));
    return PyErr_Occurred() == nullptr || cleared();
  };
  value = {};
  if (is_of_numpy(object) && nb::hasattr(object, "__len__")) {  // An array, and no number.
    const nb::object plain = nb::steal(PyObject_CallMethod(object.ptr(), "tolist", nullptr));
    return plain.is_valid() ? !is_of_numpy(plain) && load(plain, value) : cleared();
  }
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) return append(object);
  for (Index i = 0; i < PySequence_Fast_GET_SIZE(object.ptr()); ++i) {
    if (!append(nb::borrow(PySequence_Fast_GET_ITEM(object.ptr(), i)))) return false;
  }
  return true;
}

bool load(nb::handle object, StateDict& value) {
  value = {};
  return load_entries(object, "", value);
}

nb::object to_python(const DNDarray& value) {
  if (!value.local().defined() || value.comm() == local_comm()) return to_python(value.local());
  return instance_of<HeldArray>(registry->array_type, value);
}

nb::object to_python(const Tensor& value) {
  if (!value.defined()) return nb::none();
  const auto known = registry->tensors.find(identity_of(value));
  // One that is being destroyed has no references left.
  if (known != registry->tensors.end() && Py_REFCNT(known->second) > 0) {
    return nb::borrow(known->second);
  }
  return instance_of<HeldArray>(registry->tensor_type, value);
}

nb::object to_python(const Communicator& value) {
  if (value == nb::inst_ptr<HeldCommunicator>(registry->world)->comm) return registry->world;
  return instance_of<HeldCommunicator>(registry->world.type(), value);
}

nb::object to_python(DType value) { return registry->dtypes[static_cast<int>(value)]; }

nb::object to_python(Device value) {
  if (value.is_cpu()) return registry->cpu;
  return value == gpu ? package().attr("gpu") : package().attr("numbered_gpu")(value.index);
}

nb::object to_python(const Scalar& value) {
  switch (value.dtype()) {
    case bool_: return nb::bool_(value.to<bool>());
    case int64: return nb::int_(value.to<std::int64_t>());
    case uint64: return nb::int_(value.to<std::uint64_t>());
    case float64: return nb::float_(value.to<double>());
    default: {
      const auto number = value.to<std::complex<double>>();
      return nb::steal(PyComplex_FromDoubles(number.real(), number.imag()));
    }
  }
}

nb::object to_python(const Shape& value) {
  nb::object tuple = nb::steal(PyTuple_New(value.size()));
  for (int axis = 0; axis < value.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, PyLong_FromLongLong(value[axis]));
  }
  return tuple;
}

nb::object to_python(const StateDict& value) {
  nb::dict entries;
  for (const auto& [name, entry] : value) {
    entries[nb::str(name.data(), name.size())] = std::visit(
        []<class T>(const T& held) -> nb::object {
          if constexpr (std::is_same_v<T, Replicas>) {
            return package().attr("Replicas")(held.stacked);
          } else {
            return to_python(held);
          }
        },
        entry);
  }
  return entries;
}

}  // namespace hearth::python
