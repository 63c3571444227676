#include <hearth/core/mpi.hpp>
#include <mutex>

#include "abandon.hpp"
#include "options.hpp"

HEARTH_ENUM(Reduce, "sum", "prod", "min", "max", "and", "or")
HEARTH_OPTIONS(CommunicationStats, intranode_bytes, internode_bytes, nccl_bytes, wait_seconds,
               messages)

namespace hearth::python {
namespace {

using Comm = const Communicator&;

class HeldRequest {
 public:
  explicit HeldRequest(Pending<Tensor> pending) : pending_(std::move(pending)) {}
  explicit HeldRequest(Request request) : pending_(std::move(request), {}) {}
  ~HeldRequest() {
    if (!done_) abandon(pending_);
  }
  HeldRequest(const HeldRequest&) = delete;
  HeldRequest& operator=(const HeldRequest&) = delete;

  /// Whether it is done, which it is after waiting.
  bool advance(bool waits) {
    const std::lock_guard lock(mutex_);
    if (waits) pending_.wait();
    done_ = pending_.test();
    return done_;
  }

 private:
  std::mutex mutex_;
  Pending<Tensor> pending_;
  bool done_ = false;
};

/// A method as a function, which gives Python the Request if it starts one.
template <class Result, class... Arguments>
void define(nb::module_& m, const char* name, Result (Communicator::*method)(Arguments...) const) {
  const auto call = [method](Comm comm, Arguments... given) {
    if constexpr (std::is_constructible_v<HeldRequest, Result>) {
      return new HeldRequest((comm.*method)(std::forward<Arguments>(given)...));
    } else {
      return (comm.*method)(std::forward<Arguments>(given)...);
    }
  };
  m.def(name, call, unlocked);
}

void define_operations(nb::module_& m) {
  using C = Communicator;
#define HEARTH_BOTH_FORMS(name) \
  define(m, #name, &C::name);   \
  define(m, "i" #name, &C::i##name)
  HEARTH_BOTH_FORMS(send);
  HEARTH_BOTH_FORMS(recv);
  HEARTH_BOTH_FORMS(barrier);
  HEARTH_BOTH_FORMS(reduce);
  HEARTH_BOTH_FORMS(allreduce);
  HEARTH_BOTH_FORMS(scan);
  HEARTH_BOTH_FORMS(exscan);
#undef HEARTH_BOTH_FORMS
  define(m, "broadcast", nb::overload_cast<const Tensor&, int>(&C::broadcast, nb::const_));
  define(m, "ibroadcast", &C::ibroadcast);
  define(m, "allgather", &C::allgather);
  define(m, "allgatherv",
         nb::overload_cast<const Tensor&, const Counts&>(&C::allgatherv, nb::const_));
  define(m, "gatherv",
         nb::overload_cast<const Tensor&, const Counts&, int>(&C::gatherv, nb::const_));
  m.def(
      "exchange",
      [](Comm comm, const MaybeTensors& outgoing, const MaybeTensors& incoming) {
        comm.exchange(with_gaps(outgoing), with_gaps(incoming));
      },
      unlocked);
  m.def(
      "iexchange",
      [](Comm comm, const MaybeTensors& outgoing, const MaybeTensors& incoming) {
        return new HeldRequest(comm.iexchange(with_gaps(outgoing), with_gaps(incoming)));
      },
      unlocked);
  define(m, "split", &C::split);
  define(m, "duplicate", &C::duplicate);
  define(m, "with_ranks_per_node", &C::with_ranks_per_node);
  define(m, "node_of", &C::node_of);
  define(m, "node_count", &C::node_count);
  define(m, "local_rank", &C::local_rank);
  define(m, "local_size", &C::local_size);
  define(m, "same_ranks", &C::same_ranks);
}

std::string mpi_library() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find('\0'));
}

HEARTH_BINDINGS(communicator, "", m) {
  using Held = const HeldCommunicator&;
  nb::class_<HeldCommunicator>(m, "Communicator")
      .def("__init__", [](HeldCommunicator* self, Comm comm) { new (self) HeldCommunicator{comm}; })
      .def_prop_ro("rank", [](Held held) { return held.comm.rank(); })
      .def_prop_ro("size", [](Held held) { return held.comm.size(); });
  m.def("world", &Communicator::world);
  m.def("alone", &Communicator::self);
  m.def("local_comm", &local_comm);

  nb::module_ group = m.def_submodule("group");
  nb::class_<HeldRequest>(group, "Request").def("advance", &HeldRequest::advance, unlocked);
  define_operations(group);
  group.def("identity",
            [](Comm comm) { return reinterpret_cast<std::uintptr_t>(comm.group().get()); });
  group.def("even_counts", &even_counts);
  group.def("stats", &communication_stats);
  group.def("mpi_library", mpi_library);
  group.def(
      "to_fortran", [](Comm comm) { return MPI_Comm_c2f(to_mpi(comm)); }, unlocked);
  group.def(
      "from_fortran", [](MPI_Fint handle) { return from_mpi(MPI_Comm_f2c(handle)); }, unlocked);
}

}  // namespace
}  // namespace hearth::python
