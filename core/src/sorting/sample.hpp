#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// One line of keys, which several ranks may share.
struct Line {
  explicit Line(Tensor own) : keys(std::move(own)), cut(keys.shape()) {}
  /// Row `row` of a matrix that is split along its columns.
  Line(const DNDarray& matrix, Index row);

  Index length() const { return cut.shape()[0]; }
  /// The position of this rank's first key.
  Index offset() const { return comm ? cut.offset(comm->rank()) : 0; }

  Tensor keys;  ///< This rank's, contiguous.
  Partition cut;
  std::optional<Communicator> comm;  ///< None if this rank has all of it.
};

/// Whether the rows of a matrix that is split along its columns are best worked on where they are,
/// one after another. Otherwise each rank is given whole rows.
bool works_line_by_line(const DNDarray& matrix);

/// One position from each of `count` equal runs of `length`. They are scattered within the runs, so
/// that a period in the data cannot fool them, and the same on every rank.
std::vector<Index> sample_positions(Index length, Index count);

/// The keys at these ascending positions, on the host of every rank. Collective if shared.
Tensor keys_at(const Line& line, const std::vector<Index>& positions);

}  // namespace hearth::detail
