#include "cases.hpp"

#include <algorithm>
#include <cmath>

namespace bench {

using hearth::Index;

Index Options::rows(Index usual, int power) const {
  const double growth = scaling == Scaling::weak ? std::pow(comm.size(), 1.0 / power) : 1;
  return std::max<Index>(std::llround(static_cast<double>(usual) * scale * growth), 1);
}

Index Options::global_batch(Index usual) const {
  // Enough for eight ranks to have the usual batch.
  if (scaling == Scaling::strong) return batch_size.value_or(8 * usual);
  return batch_size.value_or(usual) * comm.size();
}

}  // namespace bench
