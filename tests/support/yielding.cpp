// MPICH spins in calls that have no non-blocking form, such as those of HDF5, so with more ranks
// than cores each costs whole time slices. It spins on this function of UCX, which the test
// programs replace with one that gives the core away. With another MPI it is never called.

#include <dlfcn.h>
#include <sched.h>

extern "C" [[gnu::visibility("default")]] unsigned ucp_worker_progress(void* worker) {
  static const auto real =
      reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  const unsigned events = real != nullptr ? real(worker) : 0;
  if (events == 0) sched_yield();
  return events;
}
