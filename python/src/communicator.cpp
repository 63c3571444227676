#include "casters.hpp"

namespace hearth::python {
namespace {

HEARTH_BINDINGS("", m) {
  using Held = const HeldCommunicator&;
  nb::class_<HeldCommunicator>(m, "Communicator")
      .def_prop_ro("rank", [](Held held) { return held.comm.rank(); })
      .def_prop_ro("size", [](Held held) { return held.comm.size(); });
  m.def("world", &Communicator::world);
  m.def("alone", &Communicator::self);
  m.def("local_comm", &local_comm);
}

}  // namespace
}  // namespace hearth::python
