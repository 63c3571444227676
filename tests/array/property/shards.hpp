#pragma once

// Between references and distributed arrays. Elements are written and read as bytes, so that no
// fault of a conversion or of a redistribution can hide itself.

#include <hearth/core/dndarray.hpp>
#include <stdexcept>

#include "array/property/draws.hpp"

namespace hearth::test::property {

/// A property that does not hold. All ranks throw it together.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Even, uneven with empty ranks, or all on one rank.
Counts some_counts(Draws& draws, Index extent, int ranks);
Partition some_partition(Draws& draws, const Shape& shape, int ranks);

/// This rank's shard on the default device: dense, or a transposed, stepped or reversed view. `x`
/// is constant along the axis `repeated`, which gets the stride 0.
DNDarray place(const Reference& x, const Partition& partition, Draws& draws,
               std::optional<int> repeated);

/// Whether this rank's shard is its part of `expected`. Not collective.
bool holds_part(const DNDarray& x, const Reference& expected);

/// The whole of `x`. It is a Violation if the ranks disagree on its layout or on a replica, or if a
/// shard does not fit the partition. Collective.
Reference observe(const DNDarray& x);

/// Every rank's text. Collective.
std::vector<std::string> from_all_ranks(const std::string& own);

/// The shape, the dtype and the cut.
std::string layout_of(const DNDarray& x);

}  // namespace hearth::test::property
