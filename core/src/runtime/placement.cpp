#include "runtime/placement.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/threads.hpp"
#include "base/check.hpp"
#include "base/settings.hpp"
#include "comm/messages.hpp"
#include "comm/watch.hpp"

namespace hearth::detail {
namespace {

/// Ranks in containers of their own may share a node, but not the numbers of processes. Collective.
std::vector<Neighbour> find_neighbours(MPI_Comm node, int world_rank) {
  struct Identity {
    Neighbour rank;
    ino_t numbering;
  };
  struct stat status {};
  const ino_t numbering = stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
  std::vector<Neighbour> found;
  for (const Identity& other : gather_from_all(node, Identity{{world_rank, getpid()}, numbering})) {
    if (numbering != 0 && other.numbering == numbering && other.rank.world_rank != world_rank) {
      found.push_back(other.rank);
    }
  }
  return found;
}

}  // namespace

void check_launcher(int world_size) {
  if (world_size > 1) return;
  // Not SLURM_NTASKS, which a batch script's own single process has too.
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const std::optional<Index> started = integer_setting(name);
    if (!started) continue;
    if (*started <= 1) return;
    fail<CommError>(
        "Environment: the launcher started {} ranks ({}), but MPI sees each one alone; use the "
        "mpiexec of the MPI that Hearth was built with, or `srun --mpi=pmi2` (MPICH) or `srun "
        "--mpi=pmix` (Open MPI)",
        *started, name);
  }
}

int core_share(const cpu_set_t& own, const std::vector<cpu_set_t>& node) {
  double share = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &own)) continue;
    const auto users = std::count_if(node.begin(), node.end(),
                                     [&](const cpu_set_t& mask) { return CPU_ISSET(core, &mask); });
    share += 1 / static_cast<double>(users);
  }
  constexpr double rounding_error = 1e-6;
  return std::max(1, static_cast<int>(share + rounding_error));
}

std::vector<int> place_ranks(MPI_Comm world) {
  int rank = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm node = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
            "MPI_Comm_split_type");
  MPI_Comm_rank(node, &node_placement().rank);
  MPI_Comm_size(node, &node_placement().size);
  node_placement().world_rank = rank;

  cpu_set_t mask;
  CPU_ZERO(&mask);
  sched_getaffinity(0, sizeof mask, &mask);
  set_default_num_threads(core_share(mask, gather_from_all(node, mask)));

  neighbours() = find_neighbours(node, rank);
  const int first_on_node = gather_from_all(node, rank).front();
  MPI_Comm_free(&node);
  return gather_from_all(world, first_on_node);
}

}  // namespace hearth::detail
