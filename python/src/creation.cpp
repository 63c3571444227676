// New arrays, random ones too.

#include <hearth/core/random.hpp>

#include "options.hpp"

HEARTH_OPTIONS(ArrayOptions, split, is_split, dtype, device, comm, copy)
HEARTH_OPTIONS(random::State, seed, shared_position, local_position)

namespace hearth::python {
namespace {

HEARTH_BINDINGS(creation, "", m) {
  using X = const DNDarray&;
  using Number = const Scalar&;
  using Layout = const ArrayOptions&;
  m.def(
      "asarray", [](X x, Layout layout) { return asarray(x, layout); }, unlocked);
  m.def(
      "spread", [](const Tensor& x, Layout layout) { return asarray(x, layout); }, unlocked);
  m.def(
      "refuse_together",
      [](const Communicator& comm, const std::optional<std::string>& cause) {
        comm.fail_together([&] {
          if (cause) throw ValueError(*cause);
        });
      },
      unlocked);
  m.def("empty", &empty, unlocked);
  m.def("full", &full, unlocked);
  m.def("empty_like", &empty_like, unlocked);
  m.def("full_like", &full_like, unlocked);
  m.def("arange", nb::overload_cast<Number, Number, Number, Layout>(&arange), unlocked);
  m.def("linspace", nb::overload_cast<Number, Number, Index, bool, Layout>(&linspace), unlocked);
  m.def("eye", nb::overload_cast<Index, Index, Index, Layout>(&eye), unlocked);

  m.def("seed", &random::seed);
  m.def("get_random_state", &random::get_state);
  m.def("set_random_state", &random::set_state);
  m.def("uniform", &random::uniform, unlocked);
  m.def("normal", &random::normal, unlocked);
  m.def("randint", &random::randint, unlocked);
  m.def("randperm", nb::overload_cast<Index, Layout>(&random::permutation), unlocked);
  m.def("permuted", nb::overload_cast<X>(&random::permutation), unlocked);
  m.def("uniform_", &random::uniform_, unlocked);
  m.def("normal_", &random::normal_, unlocked);
}

}  // namespace
}  // namespace hearth::python
