#pragma once

// For programs that call MPI themselves. hearth.hpp does not include it.

#include <mpi.h>

#include <hearth/core/communicator.hpp>

namespace hearth {

/// The MPI communicator behind `comm`, once this rank's pending collectives on it are done. It
/// lives as long as `comm` does, and returns its errors as codes. Use it for collectives, or
/// duplicate it; do not free it or send messages on it.
MPI_Comm to_mpi(const Communicator& comm);

/// The same ranks as `comm`, on a duplicate of it, so the caller may go on to use or free `comm`.
/// Collective.
Communicator from_mpi(MPI_Comm comm);

}  // namespace hearth
