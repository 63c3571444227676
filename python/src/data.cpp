// The loaders, and the exchange of samples behind a dataset's own shuffles.

#include <hearth/nn/streaming.hpp>

#include "data/deal.hpp"
#include "data/settings.hpp"
#include "options.hpp"

HEARTH_OPTIONS(nn::DataLoaderOptions, batch_size, global_batch_size, shuffle, ishuffle, seed,
               drop_last, shuffle_within_nodes)
HEARTH_OPTIONS(nn::StreamingLoaderOptions, batch_size, global_batch_size, shuffle, seed, drop_last,
               window_size, block_size, prefetch, with_indices, device, comm)

namespace hearth::python {
namespace {

using Arrays = std::vector<DNDarray>;

/// Holds what may wait for other ranks, or for a thread, when it is dropped.
template <class T>
class Waiting {
 public:
  explicit Waiting(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Waiting(Waiting&&) noexcept = default;
  Waiting& operator=(Waiting&&) = delete;
  ~Waiting() {
    if (!value_ || PyGILState_Check() == 0) return;
    const nb::gil_scoped_release scope;
    value_.reset();
  }
  T* operator->() const { return value_.get(); }

 private:
  std::unique_ptr<T> value_;
};

struct Pass {
  /// It moves on only when asked for more, so the last batch still counts as part of the pass.
  std::optional<nn::Batch> next() {
    if (std::exchange(is_handed_out, false)) ++position;
    if (position == end) return std::nullopt;
    nn::Batch batch = *position;
    is_handed_out = true;
    return batch;
  }

  detail::BatchIterator position, end;
  bool is_handed_out = false;
};

template <class Loader>
nb::class_<Waiting<Loader>> define_loader(nb::module_& m, const char* name) {
  using Held = const Waiting<Loader>&;
  return nb::class_<Waiting<Loader>>(m, name)
      .def("steps", [](Held self) { return self->size(); })
      .def("epoch", [](Held self) { return self->epoch(); })
      .def(
          "set_epoch", [](Held self, Index epoch) { self->set_epoch(epoch); }, unlocked)
      .def(
          "state_dict", [](Held self) { return self->state_dict(); }, unlocked)
      .def(
          "load_state_dict",
          [](Held self, const StateDict& state) { self->load_state_dict(state); }, unlocked)
      .def("begin", [](Held self) {
        const Unlocked scope;
        return Waiting(Pass{self->begin(), self->end()});
      });
}

/// Samples on their way to a new order, in which each rank has as many as before.
struct Shuffle {
  std::vector<Tensor> finish() {
    if (!deal) throw ValueError("these samples have been received already");
    return std::exchange(deal, std::nullopt).value().finish().fields;
  }

  std::optional<detail::Deal> deal;
};

/// The arrays are split along axis 0, and cut alike.
Waiting<Shuffle> start_shuffle(const Arrays& arrays, std::uint64_t seed, Index epoch) {
  const Communicator& comm = arrays.at(0).comm();
  const Counts counts = arrays[0].partition().counts();
  for (const DNDarray& array : arrays) {
    if (array.partition().counts() != counts) {
      throw ValueError("dataset_shuffle: on each rank, the attributes must be equally long");
    }
  }
  detail::check_same_epoch("dataset_shuffle", epoch, comm);
  comm.broadcast(Tensor::from_memory(&seed, {}, uint64));
  // One batch, of all samples.
  const Index total = arrays[0].shape(0);
  const detail::Schedule schedule(
      Partition({total}, 0, counts),
      {total > 0 ? counts : Counts(comm.size(), 1), std::vector<int>(comm.size()), seed},
      comm.rank());
  return Waiting(Shuffle{detail::Deal(arrays, schedule.route(epoch), epoch, comm)});
}

HEARTH_BINDINGS(data, "data", m) {
  nb::class_<Waiting<Pass>>(m, "Pass").def(
      "next", [](const Waiting<Pass>& pass) { return pass->next(); }, unlocked);
  define_loader<nn::DataLoader>(m, "Loader");
  m.def(
      "loader",
      [](const Arrays& arrays, const nn::DataLoaderOptions& options) {
        return Waiting(nn::DataLoader(arrays, options));
      },
      unlocked);
  define_loader<nn::StreamingLoader>(m, "Stream")
      .def("sample_count",
           [](const Waiting<nn::StreamingLoader>& self) { return self->sample_count(); });
  m.def(
      "stream",
      [](const std::string& path, const std::vector<std::string>& datasets,
         const nn::StreamingLoaderOptions& options) {
        return Waiting(nn::StreamingLoader(path, datasets, options));
      },
      unlocked);
  nb::class_<Waiting<Shuffle>>(m, "Shuffle")
      .def(
          "finish", [](const Waiting<Shuffle>& self) { return self->finish(); }, unlocked);
  m.def("start_shuffle", start_shuffle, unlocked);
}

}  // namespace
}  // namespace hearth::python
