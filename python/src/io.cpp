#include <deque>
#include <hearth/core/stop_signal.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/csv.hpp>
#include <hearth/io/files.hpp>
#include <hearth/io/idx.hpp>

#include "abandon.hpp"
#include "options.hpp"

namespace hearth::python {

struct Reading : io::LoadOptions {
  std::vector<std::tuple<std::optional<Index>, std::optional<Index>, Index>> ranges;

  io::LoadOptions options() const {
    io::LoadOptions all = *this;
    for (const auto& [start, stop, step] : ranges) all.slices.push_back({start, stop, step});
    return all;
  }
};

}  // namespace hearth::python

HEARTH_ENUM(io::SaveMode, "w", "a")
HEARTH_OPTIONS(python::Reading, split, dtype, device, comm, ranges)
HEARTH_OPTIONS(io::JoinOptions, name, axis, stack)
HEARTH_OPTIONS(io::SaveOptions, mode, chunks, gzip, shuffle, attributes)
HEARTH_OPTIONS(io::SaveStateOptions, mode, comm)
HEARTH_OPTIONS(io::LoadStateOptions, device, comm)
HEARTH_OPTIONS(io::CsvOptions, separator, decimal, thousands, header, columns, column_indices,
               skip_rows, skip_after_header, skip_footer, missing, fill_value, keep_blank_rows)

namespace hearth::python {
namespace {

using X = const DNDarray&;
using Path = const std::filesystem::path&;
using Name = const std::string&;
using Comm = const Communicator&;
using State = const StateDict&;

/// Runs a part's Python code. Its error travels to the other ranks, so it must be one of ours.
void call_part(const std::function<void()>& call) {
  const nb::gil_scoped_acquire locked;
  try {
    call();
  } catch (const nb::python_error& error) {
    const std::string text = nb::repr(error.value()).c_str();
    if (error.matches(PyExc_TypeError)) throw TypeError(text);
    if (error.matches(PyExc_ValueError) || error.matches(PyExc_KeyError)) throw ValueError(text);
    throw Error(text);
  }
}

/// Lives for one call, so that Python alone holds the parts. Each is an array, or a pair of
/// functions that get and set a state.
class PartsInUse {
 public:
  PartsInUse(Path path, Comm comm, const nb::dict& parts) : checkpoint(path, {comm}) {
    for (const auto [key, part] : parts) add(nb::cast<std::string>(key), part);
  }

  io::Checkpoint checkpoint;

 private:
  void add(Name name, nb::handle part) {
    if (const HeldArray* held = held_array(part)) {
      held->is_tensor() ? checkpoint.add(name, tensors_.emplace_back(held->local()))
                        : checkpoint.add(name, arrays_.emplace_back(held->array()));
      return;
    }
    const auto get = [part] {
      StateDict state;
      call_part([&] { state = nb::cast<StateDict>(part[0]()); });
      return state;
    };
    checkpoint.add(name, get, [part](State state) { call_part([&] { part[1](state); }); });
  }

  std::deque<Tensor> tensors_;
  std::deque<DNDarray> arrays_;
};

template <auto action>
auto with_parts(Path path, Comm comm, const nb::dict& parts) {
  const PartsInUse used(path, comm, parts);
  const Unlocked scope;
  return (used.checkpoint.*action)();
}

struct HeldStopSignal {
  explicit HeldStopSignal(Comm comm) : signal(std::make_unique<StopSignal>(comm)) {}
  ~HeldStopSignal() { abandon(signal); }
  HeldStopSignal(const HeldStopSignal&) = delete;
  HeldStopSignal& operator=(const HeldStopSignal&) = delete;

  std::unique_ptr<StopSignal> signal;
};

void define_loads(nb::module_& m) {
  const auto def = [&](const char* name, auto function) { m.def(name, function, unlocked); };
  using How = const Reading&;
  def("load", [](Path path, How how) { return io::load(path, how.options()); });
  def("load_named",
      [](Path path, Name name, How how) { return io::load(path, name, how.options()); });
  def("load_hdf5",
      [](Path path, Name name, How how) { return io::load_hdf5(path, name, how.options()); });
  def("load_idx", [](Path path, How how) { return io::load_idx(path, how.options()); });
  def("load_csv", [](Path path, How how, const io::CsvOptions& csv) {
    return io::load_csv(path, how.options(), csv);
  });
  def("load_csv_header", [](Path path, const io::CsvOptions& csv, Comm comm) {
    return io::load_csv_header(path, csv, comm);
  });
  def("load_joined",
      [](const std::vector<std::filesystem::path>& paths, How how, const io::JoinOptions& join) {
        return io::load_joined({paths.begin(), paths.end()}, how.options(), join);
      });
  def("load_state",
      [](Path path, const io::LoadStateOptions& how) { return io::load_state(path, how); });
  def("array_names", [](Path path, Comm comm) { return io::array_names(path, comm); });
  def("load_attributes",
      [](Path path, Name name, Comm comm) { return io::load_hdf5_attributes(path, name, comm); });
  def("load_checkpoint", [](Path path, Comm comm) { return io::load_checkpoint(path, {comm}); });
}

void define_saves(nb::module_& m) {
  const auto def = [&](const char* name, auto function) { m.def(name, function, unlocked); };
  using How = const io::SaveOptions&;
  using HowState = const io::SaveStateOptions&;
  def("save", [](X x, Path path) { io::save(x, path); });
  def("save_named", [](X x, Path path, Name name, How how) { io::save(x, path, name, how); });
  def("save_hdf5", [](X x, Path path, Name name, How how) { io::save_hdf5(x, path, name, how); });
  def("save_csv", [](X x, Path path, const io::CsvOptions& csv) { io::save_csv(x, path, csv); });
  def("save_state", [](State state, Path path, HowState how) { io::save(state, path, how); });
  def("save_hdf5_state",
      [](State state, Path path, HowState how) { io::save_hdf5(state, path, how); });
  def("save_attributes", [](const io::Attributes& attributes, Path path, Name name, Comm comm) {
    io::save_hdf5_attributes(attributes, path, name, comm);
  });
  def("save_checkpoint",
      [](State state, Path path, Comm comm) { io::save_checkpoint(state, path, {comm}); });
}

HEARTH_BINDINGS(io, "io", m) {
  define_loads(m);
  define_saves(m);
  m.def("check_parts", with_parts<&io::Checkpoint::path>);
  m.def("save_parts", with_parts<&io::Checkpoint::save>);
  m.def("load_parts", with_parts<&io::Checkpoint::load>);
  m.def("resume_parts", with_parts<&io::Checkpoint::resume>);

  nb::class_<HeldStopSignal>(m, "StopSignal")
      .def(nb::init<Comm>(), unlocked)
      .def("request", [](HeldStopSignal& held) { held.signal->request(); })
      .def("requested", [](HeldStopSignal& held) { return held.signal->requested(); })
      .def(
          "agreed", [](HeldStopSignal& held) { return held.signal->agreed(); }, unlocked);
}

}  // namespace
}  // namespace hearth::python
