// Jobs that start or end in unusual ways, chosen by the first argument. tests/CMakeLists.txt holds
// the exit status and the message that each must give.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <hearth/core/creation.hpp>
#include <hearth/core/environment.hpp>
#include <hearth/core/mpi.hpp>
#include <hearth/core/stop_signal.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/hdf5.hpp>
#include <hearth/nn/streaming.hpp>
#include <map>
#include <thread>

namespace {

using namespace hearth;
using namespace std::chrono_literals;

bool is_rank(int rank) { return Communicator::world().rank() == rank; }

std::string make_folder() {
  std::string folder = std::filesystem::temp_directory_path() / "hearth-test-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw IOError("cannot make a folder");
  return folder;
}

/// The thread that reads the second window is inside HDF5.
void exit_while_streaming() {
  const std::string folder = make_folder();
  const Shape shape{100000};
  io::save_hdf5(DNDarray(Tensor::ones(shape), Partition(shape), {}), folder + "/x.h5", "x",
                {.chunks = {64}, .gzip = 1});
  nn::StreamingLoader loader(
      folder + "/x.h5", {"x"},
      {.batch_size = 8, .shuffle = true, .window_size = 50000, .block_size = 2});
  std::filesystem::remove_all(folder);
  loader.begin();
  std::this_thread::sleep_for(5ms);
  std::exit(0);
}

/// The error comes once the draft is there, and nobody catches it.
void fail_a_save() {
  static const std::string folder = make_folder();
  static const std::terminate_handler previous = std::set_terminate([] {
    std::fputs(std::filesystem::remove_all(folder) == 1 ? "nothing is left\n" : "a draft is left\n",
               stderr);
    previous();
  });
  io::save_hdf5(DNDarray(Tensor::ones({1}), Partition({1}), {}), folder + "/x.h5", "");
}

void sum() {
  const Communicator world;
  const Tensor x = Tensor::ones({5000});
  Pending<Tensor> pending = world.iallreduce(x);
  while (!pending.test()) std::this_thread::yield();
  if (x[4999].item<int>() != world.size()) throw ValueError("wrong sum");
}

void fail_on(bool failing) {
  if (failing) throw ValueError("the cause");
  sum();
}

void exit_on(bool exiting, int status) {
  if (exiting) std::exit(status);
}

const std::map<std::string, std::function<void()>> inside_environment = {
    {"plain", sum},
    {"one_throws", [] { fail_on(is_rank(1)); }},
    {"some_throw", [] { fail_on(!is_rank(0)); }},
    {"all_throw", [] { fail_on(true); }},
    {"thread_throws", [] { std::thread(fail_on, is_rank(1)).join(); }},
    {"all_exit", [] { exit_on(true, 0); }},
    {"one_exits",
     [] {
       exit_on(is_rank(1), 0);
       sum();
     }},
    {"one_exits_last", [] { exit_on(is_rank(1), 0); }},
    {"one_exits_unseen",
     [] {
       exit_on(is_rank(1), 3);
       std::this_thread::sleep_for(60s);
     }},
    {"one_killed",
     [] {
       Communicator::world().barrier();
       if (is_rank(1)) std::raise(SIGKILL);
       sum();
     }},
    {"one_killed_while_listening",
     [] {
       const StopSignal stop;
       Communicator::world().barrier();
       if (is_rank(1)) std::raise(SIGKILL);
       Communicator::world().barrier();
     }},
    {"one_slow_and_one_silent",
     [] {
       const StopSignal stop;
       std::raise(is_rank(2) ? SIGSTOP : SIGTERM);
       if (is_rank(1)) std::this_thread::sleep_for(60s);
       Communicator::world().barrier();
     }},
    {"one_cannot_save", [] { io::save_checkpoint({}, "no-such-folder/run.h5"); }},
    {"save_fails_uncaught", fail_a_save},
    {"exit_while_streaming", exit_while_streaming},
    {"one_is_stuck",
     [] {
       const Communicator world;
       if (is_rank(2)) std::this_thread::sleep_for(60s);
       is_rank(1) ? world.recv(Tensor::empty({1}), 2) : world.barrier();
     }},
    {"one_is_stuck_at_the_end",
     [] {
       if (is_rank(0)) std::this_thread::sleep_for(60s);
     }},
    {"one_is_late",
     [] {
       if (is_rank(1)) std::this_thread::sleep_for(4s);
       Communicator::world().barrier();
     }},
    {"receives_in_a_ring",
     [] {
       const Communicator world;
       world.recv(Tensor::empty({1}), (world.rank() + 1) % world.size());
     }},
    {"all_exit_during_transfer",
     [] {
       const Pending<Tensor> slow = Communicator::world().ibroadcast(Tensor::ones({300000}));
       exit_on(true, 0);
     }},
    {"one_returns",
     [] {
       const Communicator copy = Communicator::world().duplicate();
       if (!is_rank(1)) copy.barrier();
     }},
    {"one_skips_from_mpi",
     [] {
       if (!is_rank(1)) from_mpi(MPI_COMM_WORLD);
     }},
    {"sender_returns",
     [] {
       if (is_rank(0)) Communicator::world().recv(Tensor::empty({1}), 1);
     }},
    {"different_calls", [] { is_rank(1) ? Communicator::world().barrier() : sum(); }},
    {"different_communicators",
     [] {
       const Communicator copy = Communicator::world().duplicate();
       (is_rank(1) ? copy : Communicator::world()).barrier();
     }},
    {"receive_against_collective",
     [] {
       const Communicator world;
       is_rank(1) ? world.recv(Tensor::empty({1}), 0) : world.barrier();
     }},
    {"slow_rank",
     [] {
       const Communicator pair = Communicator::world().split(is_rank(2) ? 1 : 0);
       const Communicator copy = pair.duplicate();
       if (is_rank(2)) return;
       const Request earlier = copy.ibarrier();
       if (is_rank(1)) std::this_thread::sleep_for(3500ms);
       pair.barrier();
     }},
};

/// Goes on in a child, whose end the launcher then ignores, as Slurm's does by default.
void hide_from_launcher() {
  if (fork() == 0) return;
  wait(nullptr);
  std::this_thread::sleep_for(60s);
  _exit(0);
}

int catch_outside(bool everywhere) {
  try {
    const Environment environment;
    fail_on(everywhere || is_rank(1));
  } catch (const ValueError& error) {
    if (is_rank(1)) std::fprintf(stderr, "handled: %s\n", error.what());
  }
  return 0;
}

/// The program owns MPI, with no support for threads, and ends it before the Environment.
int adopt() {
  MPI_Init(nullptr, nullptr);
  {
    const Environment first;
    sum();
  }
  const Environment second;
  from_mpi(MPI_COMM_WORLD).barrier();
  sum();
  MPI_Finalize();
  return 0;
}

/// Rank 0 has room for its shard, and must learn that rank 1 has none.
int on_unequal_nodes() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  setenv("HEARTH_NODE_MEMORY_MB", rank == 0 ? "64" : "1", 1);
  const Environment environment;
  const Communicator nodes = Communicator().with_ranks_per_node(1);
  try {
    zeros({1 << 20}, {.split = 0, .comm = nodes});
  } catch (const DeviceError& error) {
    if (rank == 0) std::fprintf(stderr, "rank 0 caught: %s\n", error.what());
  }
  MPI_Finalize();
  return 0;
}

int use_outside_environment(bool after) {
  try {
    if (after) const Environment environment;
    Communicator::world().barrier();
  } catch (const CommError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that is under test.
  const std::string name = argc > 1 ? argv[1] : "";
  if (name == "adopted") return adopt();
  if (name == "unequal_nodes") return on_unequal_nodes();
  if (name.ends_with("caught_outside")) return catch_outside(name.starts_with("all"));
  if (name.ends_with("_environment")) return use_outside_environment(name.starts_with("after"));
  const bool hides = name == "one_killed_unseen";
  if (hides) hide_from_launcher();
  const Environment environment(argc, argv);
  inside_environment.at(hides ? "one_killed" : name)();
}
