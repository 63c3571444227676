#include "sorting/sample.hpp"

#include <algorithm>

#include "comm/bytes.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {

Line::Line(const DNDarray& matrix, Index row)
    : keys(matrix.local()[row]),
      cut(matrix.partition().same_cut({matrix.shape(1)}, 0)),
      comm(matrix.comm()) {}

bool works_line_by_line(const DNDarray& matrix) {
  // With this many keys on a rank, a line's own collectives cost little beside its work.
  constexpr Index long_shard = 32768;
  const int ranks = matrix.comm().size();
  return matrix.shape(0) < ranks || matrix.shape(1) / ranks >= long_shard;
}

std::vector<Index> sample_positions(Index length, Index count) {
  std::vector<Index> positions(count);
  const Index run = length / count;
  const Index longer = length % count;
  Index start = 0;
  Index excess = 0;
  for (Index i = 0; i < count; ++i) {
    // The longer runs are spread evenly, or the sample would favour one end.
    excess += longer;
    const Index width = run + (excess >= count ? 1 : 0);
    if (excess >= count) excess -= count;
    const double fraction = static_cast<double>(mix(mix(0, i), i) >> 40U) * 0x1p-24;
    positions[i] = start + static_cast<Index>(fraction * static_cast<double>(width));
    start += width;
  }
  return positions;
}

Tensor keys_at(const Line& line, const std::vector<Index>& positions) {
  const auto first_from = [&](Index position) {
    return std::ranges::lower_bound(positions, position);
  };
  const Index offset = line.offset();
  std::vector<Index> own(first_from(offset), first_from(offset + line.keys.size()));
  for (Index& position : own) position -= offset;
  const Tensor places = Tensor::from_vector(own, std::nullopt, {int64, line.keys.device()});
  Tensor keys = take_unchecked(line.keys, places, 0).to(cpu);
  if (!line.comm) return keys;
  Counts counts(line.comm->size());
  for (int rank = 0; rank < line.comm->size(); ++rank) {
    counts[rank] = first_from(line.cut.offset(rank + 1)) - first_from(line.cut.offset(rank));
  }
  return line.comm->allgatherv(keys, counts);
}

}  // namespace hearth::detail
