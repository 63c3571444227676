// The base of DNDarray and Tensor: layout, indexing and autograd.

#include <hearth/core/creation.hpp>
#include <hearth/core/halo.hpp>
#include <hearth/core/shards.hpp>

#include "base/check.hpp"
#include "exchange.hpp"

namespace hearth::python {
namespace {

using detail::fail;

/// `object` as an array to go with `x`.
DNDarray beside(nb::handle object, nb::handle x) {
  const HeldArray* held = held_array(object);
  if (held != nullptr && held->is_tensor() == held_array(x)->is_tensor()) return held->array();
  return nb::cast<DNDarray>(package().attr("array_beside")(object, x));
}

Index position_of(nb::handle object, PyObject* overflow) {
  const Index position = PyNumber_AsSsize_t(object.ptr(), overflow);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

Slice slice_of(nb::handle object) {
  const auto bound = [](PyObject* entry) {
    // Bounds past any extent are cut down, to where adding them up cannot overflow.
    constexpr Index far = Index{1} << 61;
    return entry == Py_None ? std::nullopt
                            : std::optional(std::clamp(position_of(entry, nullptr), -far, far));
  };
  const auto* parts = reinterpret_cast<PySliceObject*>(object.ptr());
  return {bound(parts->start), bound(parts->stop), bound(parts->step).value_or(1)};
}

ArrayIndexer indexer_of(nb::handle entry, nb::handle x) {
  if (entry.is_none()) return newaxis;
  if (entry.ptr() == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(entry.ptr())) return slice_of(entry);
  if (Scalar number; load(entry, number) && number.dtype() != bool_) {
    if (PyIndex_Check(entry.ptr()) == 0) {
      fail<IndexError>("index: {} is not an integer", nb::repr(entry).c_str());
    }
    return position_of(entry, PyExc_IndexError);
  }
  if (held_array(entry) != nullptr) return beside(entry, x);
  if (!nb::hasattr(entry, "__len__") && !PyBool_Check(entry.ptr()) && PyIndex_Check(entry.ptr())) {
    return position_of(entry, PyExc_IndexError);
  }
  DNDarray positions = beside(entry, x);
  // An empty list has no dtype of its own.
  return positions.size() == 0 && positions.dtype() == float32 ? positions.astype(int64)
                                                               : positions;
}

/// A key, which is plain if it holds no arrays.
class Key {
 public:
  Key(nb::handle key, nb::handle x) {
    const auto append = [&](nb::handle entry) {
      entries_.push_back(indexer_of(entry, x));
      if (const auto* plain = std::get_if<Indexer>(&entries_.back())) plain_.push_back(*plain);
    };
    if (!PyTuple_Check(key.ptr())) {
      append(key);
    } else {
      for (const nb::handle entry : key) append(entry);
    }
  }

  DNDarray select(const DNDarray& x) const {
    return plain_.size() == entries_.size() ? x.index(plain_) : x.index(entries_);
  }

 private:
  ArrayIndexers entries_;
  Indexers plain_;
};

using Self = nb::pointer_and_handle<HeldArray>;

DNDarray get_item(Self self, nb::handle key) {
  const Key parsed(key, self.h);
  const DNDarray x = self.p->array();
  const Unlocked scope;
  return parsed.select(x);
}

void set_item(Self self, nb::handle key, nb::handle value) {
  const Key parsed(key, self.h);
  const DNDarray x = self.p->array();
  if (Scalar number; load(value, number)) {
    const Unlocked scope;
    parsed.select(x) = number;
    return;
  }
  const DNDarray values =
      held_array(value) != nullptr
          ? beside(value, self.h)
          : beside(package().attr("array_beside")(value, self.h, x.dtype()), self.h);
  const Unlocked scope;
  parsed.select(x) = values;
}

HEARTH_BINDINGS(array_class, "", m) {
  using X = const DNDarray&;
  using T = const Tensor&;
  using Held = const HeldArray&;
  using Split = std::optional<int>;
  nb::class_<HeldArray>(m, "Array", nb::type_slots(buffer_slots))
      .def("_hold",
           [](nb::handle self, T tensor) {
             if (!nb::isinstance(self, package().attr("Tensor")) || nb::inst_ready(self)) {
               throw TypeError("only a new Tensor can be given a value");
             }
             new (nb::inst_ptr<HeldArray>(self)) HeldArray(tensor, self.ptr());
             nb::inst_mark_ready(self);
           })
      .def_prop_ro(
          "shape", [](Held x) { return x.shape(); }, "The extents of the whole array.")
      .def_prop_ro("ndim", [](Held x) { return x.shape().size(); })
      .def_prop_ro("dtype", [](Held x) { return x.local().dtype(); })
      .def_prop_ro("device", [](Held x) { return x.local().device(); })
      .def("__getitem__", get_item, nb::arg("key").none())
      .def("__setitem__", set_item, nb::arg("key").none(), nb::arg("value"));

  m.def("local", [](Held x) { return x.local(); });
  m.def("strides", [](Held x) { return x.local().strides(); });
  m.def("split", [](X x) { return x.split(); });
  m.def("comm", [](X x) { return x.comm(); });
  m.def("lshape_map", [](X x) { return x.lshape_map(); });
  m.def("is_balanced", [](X x) { return x.is_balanced(); });
  m.def("rebind", [](HeldArray& x, X other) { x.rebind(other); });
  m.def("with_shard", [](X x, T shard) { return DNDarray(shard, x.partition(), x.comm()); });
  m.def(
      "item", [](X x) { return x.item(); }, unlocked);
  m.def(
      "to_string",
      [](Held x) { return x.is_tensor() ? to_string(x.local()) : to_string(x.array()); }, unlocked);
  m.def(
      "gather", [](X x) { return gather(x); }, unlocked);
  m.def("beside_shards", &beside_shards, unlocked);
  m.def(
      "astype", [](X x, DType dtype) { return x.astype(dtype); }, unlocked);
  m.def(
      "to", [](X x, Device device) { return x.to(sanitize_device(device)); }, unlocked);
  m.def(
      "copy", [](X x) { return x.copy(); }, unlocked);
  m.def(
      "contiguous", [](T x) { return x.contiguous(); }, unlocked);
  m.def(
      "merge_axes", [](T x, int first, int last) { return x.flatten(first, last); }, unlocked);
  m.def(
      "overwrite", [](T x, T source) { x.copy_(source); }, unlocked);
  m.def("is_contiguous", [](T x) { return x.is_contiguous(); });
  m.def(
      "resplit", [](X x, Split axis) { return x.resplit(axis); }, unlocked);
  m.def(
      "resplit_if_needed", [](DNDarray x, Split axis) -> DNDarray { return x.resplit_(axis); },
      unlocked);
  m.def(
      "redistribute",
      [](X x, const Counts& counts, Split axis) { return redistribute(x, counts, axis); },
      unlocked);
  m.def("collect", &collect, unlocked);
  m.def(
      "halo",
      [](X x, Index width, bool periodic, Split axis) {
        const Halo sides = halo(x, width, {periodic, axis});
        return std::pair(sides.before(), sides.after());
      },
      unlocked);

  m.def("requires_grad", [](Held x) { return x.local().requires_grad(); });
  m.def("set_requires_grad", [](Held x, bool required) { x.local().requires_grad_(required); });
  m.def("is_leaf", [](Held x) { return x.local().is_leaf(); });
  m.def("detach", [](X x) { return x.detach(); });
  m.def(
      "grad", [](X x) { return x.grad(); }, unlocked);
  m.def(
      "set_grad",
      [](T x, const std::optional<Tensor>& gradient) { x.set_grad(gradient.value_or(Tensor())); },
      unlocked);
  m.def(
      "set_data", [](T x, T source) { x.set_data(source); }, unlocked);
  m.def(
      "backward",
      [](X x, const std::optional<DNDarray>& gradient, bool retain) {
        if (x.comm() != local_comm()) return x.backward(gradient.value_or(DNDarray()), retain);
        x.local().backward(gradient ? gradient->local() : Tensor(), retain);
      },
      unlocked);
}

}  // namespace
}  // namespace hearth::python
