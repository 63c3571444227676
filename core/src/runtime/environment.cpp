// Starts and ends the job. Every rank's last message to the others says how it leaves, so that no
// way of leaving can keep them waiting or pass for success.

#include <unistd.h>

#include <cstdlib>
#include <hearth/core/environment.hpp>
#include <thread>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "comm/errors.hpp"
#include "comm/gpu_queue.hpp"
#include "comm/limits.hpp"
#include "comm/long_waits.hpp"
#include "comm/messages.hpp"
#include "comm/node_memory.hpp"
#include "comm/notices.hpp"
#include "comm/progress.hpp"
#include "runtime/job_trace.hpp"
#include "runtime/placement.hpp"

namespace hearth {
namespace {

using namespace detail;
using namespace std::chrono_literals;
using Kind = Notice::Kind;

struct Runtime {
  enum class State : std::uint8_t { closed, starting, open, doomed };
  State state = State::closed;
  int environments = 0;
  bool owns_mpi = false;
  int exceptions_at_start = 0;
  pid_t process = 0;
  pthread_t main_thread = {};
  std::terminate_handler previous_handler = nullptr;
};
using State = Runtime::State;

constinit Runtime runtime;

bool all_ranks(Kind kind) { return notices::count(kind) == Group::world()->size; }

/// For when every rank's farewell is in.
void shut_down(bool finalizes) {
  if (!progress::stop()) fail_job("CommError: the Environment ended during a collective");
  gpu_queue::close();
  job_trace::finish();
  const bool spans_nodes = Group::world()->layout.node_count() > 1;
  if (spans_nodes) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(Group::world()->comm, &request);
    wait_mpi(request);
  }
  notices::close();
  Group::close_all();
  runtime.state = State::closed;
  std::set_terminate(runtime.previous_handler);
  if (!finalizes) return;
  // Over TCP, MPICH 4.0 often hangs in MPI_Finalize unless all traffic has settled.
  if (spans_nodes) std::this_thread::sleep_for(100ms);
  MPI_Finalize();
}

/// Leaves it to the rank that knows the cause to print it and end the job.
[[noreturn]] void await_abort() {
  std::fflush(stdout);
  std::this_thread::sleep_for(8s);
  abort_job();
}

std::vector<int> ranks_at_work() {
  std::vector<int> ranks;
  for (int rank = 0; rank < Group::world()->size; ++rank) {
    if (!notices::from(rank)->is_farewell()) ranks.push_back(rank);
  }
  return ranks;
}

void finish(bool finalizes) {
  notices::say_farewell(Kind::finished, "has left the program");
  LongWait wait;
  for (const auto start = Clock::now(); !notices::all_left();) {
    wait.check(Clock::now() - start, ranks_at_work);
    progress::poll();
    notices::await_farewells(1ms);
  }
  if (!all_ranks(Kind::finished)) await_abort();
  shut_down(finalizes);
}

/// An exception that all ranks share is the program's to handle.
void unwind() {
  notices::say_farewell(Kind::unwound, {});
  notices::await_farewells(2s);
  if (all_ranks(Kind::unwound)) {
    shut_down(runtime.owns_mpi);
    return;
  }
  print_failure("an exception left the scope of the Environment, but not on all ranks");
  // Only the program's handler can see the exception, so it gets a moment to report it.
  runtime.state = State::doomed;
  std::thread([] {
    std::this_thread::sleep_for(1s);
    abort_job();
  }).detach();
}

[[noreturn]] void on_terminate() {
  const std::exception_ptr error = std::current_exception();
  const std::string text = error ? describe_error(error) : "std::terminate was called";
  alarm(10);  // Whatever state MPI is in, this rank ends.
  if (getpid() != runtime.process || runtime.state != State::open) {
    print_failure(text);
    if (getpid() != runtime.process) _exit(1);
    abort_job();
  }
  // When all ranks fail, an orderly end spares the user the launcher's report.
  if (report_failure(text, text) && pthread_equal(pthread_self(), runtime.main_thread) != 0 &&
      progress::stop()) {
    job_trace::abandon();
    shut_down(true);
    _exit(1);
  }
  abort_job();
}

void on_exit_call(int status, void* /*unused*/) {
  if (runtime.state == State::closed || getpid() != runtime.process) return;
  const int failure = status % 256 != 0 ? status : 1;
  if (runtime.state != State::open) abort_job(failure);
  const std::string text = fmt::format("exited with status {} inside the Environment", status);
  notices::say_farewell(Kind::exited, text);
  // The others may be about to exit too, after some last work.
  notices::await_farewells(status == 0 ? 5s : 1s);
  if (all_ranks(Kind::exited)) {
    shut_down(true);
    return;
  }
  if (notices::count(Kind::failed) > 0) await_abort();
  print_failure(text + ", while other ranks went on");
  abort_job(failure);
}

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while MPI still works.
int on_finalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*unused*/) {
  if (runtime.state == State::doomed) abort_job();
  if (runtime.state != State::open) return MPI_SUCCESS;
  // By now MPICH has turned its locks off.
  progress::end_thread();
  finish(false);
  return MPI_SUCCESS;
}

void install_handlers() {
  runtime.previous_handler = std::set_terminate(on_terminate);
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  on_exit(on_exit_call, nullptr);
  std::at_quick_exit([] { on_exit_call(0, nullptr); });
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
}

/// Returns whether other threads may call MPI.
bool start_mpi(int* argc, char*** argv) {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0) {
    fail<CommError>(
        "Environment: MPI has been finalised and cannot start again; keep one Environment alive "
        "for the whole program");
  }
  int started = 0;
  MPI_Initialized(&started);
  runtime.owns_mpi = started == 0;
  int level = MPI_THREAD_SINGLE;
  if (runtime.owns_mpi) {
    check_mpi(MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &level), "MPI_Init_thread");
  } else {
    MPI_Query_thread(&level);
  }
  return level == MPI_THREAD_MULTIPLE;
}

MPI_Comm duplicate_world() {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request), "MPI_Comm_idup");
  wait_mpi(request);
  return copy;
}

/// Ranks must cut messages alike, so the lowest setting holds for all. Returns the error of a bad
/// one, which can be reported only once all ranks have started.
std::exception_ptr agree_on_limits(MPI_Comm world) {
  CommLimits& limits = comm_limits() = {};
  double memory = std::numeric_limits<double>::infinity();
  std::exception_ptr error;
  try {
    memory = node_bytes();
    if (const auto bytes = integer_setting("HEARTH_MESSAGE_LIMIT", 1)) {
      limits.message_bytes = std::min(limits.message_bytes, *bytes);
    }
    if (integer_setting("HEARTH_SHARED_MEMORY") == 0) limits.segment_bytes = 0;
    limits.uses_nccl = integer_setting("HEARTH_NCCL") != 0;
    for (const auto& [name, limit] : {std::pair("HEARTH_WAIT_WARNING", &limits.warning_seconds),
                                      std::pair("HEARTH_WAIT_TIMEOUT", &limits.timeout_seconds)}) {
      if (const auto seconds = integer_setting(name)) {
        *limit = *seconds == 0 ? CommLimits::never : *seconds;
      }
    }
  } catch (const ValueError&) {
    error = std::current_exception();
  }
  for (const CommLimits& other : gather_from_all(world, limits)) {
    limits.message_bytes = std::min(limits.message_bytes, other.message_bytes);
    limits.segment_bytes = std::min(limits.segment_bytes, other.segment_bytes);
    limits.warning_seconds = std::min(limits.warning_seconds, other.warning_seconds);
    limits.timeout_seconds = std::min(limits.timeout_seconds, other.timeout_seconds);
    limits.uses_nccl &= other.uses_nccl;
  }
  node_bytes_by_rank() = gather_from_all(world, memory);
  return error;
}

void open_runtime(int* argc, char*** argv) {
  // Lets several NCCL communicators work at once. Here, since no thread may read it meanwhile.
  setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 0);
  const bool threaded = start_mpi(argc, argv);
  runtime.state = State::starting;
  runtime.exceptions_at_start = std::uncaught_exceptions();
  runtime.process = getpid();
  runtime.main_thread = pthread_self();
  install_handlers();

  notices::open(duplicate_world());
  MPI_Comm world = duplicate_world();
  const std::vector<int> node_keys = place_ranks(world);
  const std::exception_ptr bad_setting = agree_on_limits(world);
  progress::start(threaded);
  Group::open_world(world, node_keys);
  runtime.state = State::open;
  if (bad_setting) std::rethrow_exception(bad_setting);
  job_trace::start();
}

/// If this throws once MPI runs, the handlers end it.
void enter(int* argc, char*** argv) {
  if (runtime.state == State::closed) open_runtime(argc, argv);
  check_launcher(Group::world()->size);
  ++runtime.environments;
}

}  // namespace

Environment::Environment() { enter(nullptr, nullptr); }

Environment::Environment(int& argc, char**& argv) { enter(&argc, &argv); }

Environment::~Environment() {
  if (--runtime.environments > 0 || runtime.state != State::open) return;
  if (getpid() != runtime.process) return;
  if (std::uncaught_exceptions() > runtime.exceptions_at_start) {
    unwind();
  } else {
    finish(runtime.owns_mpi);
  }
}

}  // namespace hearth
