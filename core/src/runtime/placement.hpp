#pragma once

#include <mpi.h>
#include <sched.h>

#include <vector>

namespace hearth::detail {

/// Refuses a one-rank world when the launcher's variables show that it started several ranks.
void check_launcher(int world_size);

/// How many cores a rank may fill, when each core is shared evenly by the ranks whose masks hold
/// it. `node` has the masks of all the node's ranks. At least 1.
int core_share(const cpu_set_t& own, const std::vector<cpu_set_t>& node);

/// Sets this rank's place on its node, its neighbours and its threads. Returns a number for each
/// rank of `world` that is equal within a node. Collective.
std::vector<int> place_ranks(MPI_Comm world);

}  // namespace hearth::detail
