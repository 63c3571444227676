#pragma once

// What the functions that make arrays share.

#include <hearth/core/creation.hpp>

#include "tensor/map.hpp"

namespace hearth::detail {

/// An uninitialised array as the options ask, by default of `dtype`. Collective with `is_split`.
DNDarray allocate(const char* op, const Shape& shape, const ArrayOptions& options, DType dtype);

/// The partition of the array whose pieces, each rank's as described, join along `is_split`.
/// Collective.
Partition join_pieces(const char* op, const Shape& shape, int is_split, DType dtype, Device device,
                      const Communicator& comm);

/// `generate` for a distributed array: `positions` apply to global indices.
void generate(const DNDarray& out, Positions positions, const std::function<Expr(Expr)>& function);

/// Refuses an integer that the integer `dtype` would change.
void check_fits(const char* op, const Scalar& value, DType dtype);

}  // namespace hearth::detail
