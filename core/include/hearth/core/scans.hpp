#pragma once

// Running sums and products along an axis, which may be left out if there is only one. They are
// carried in 64 bits, and each result is rounded once.

#include <hearth/core/dndarray.hpp>

namespace hearth {

struct CumulativeOptions {
  /// The elements are converted to this first. By default it is that of `sum`.
  std::optional<DType> dtype = std::nullopt;
  /// Puts the empty sum or product first, so that the axis grows by one.
  bool include_initial = false;
};

Tensor cumulative_sum(const Tensor& x, std::optional<int> axis = {},
                      const CumulativeOptions& options = {});
Tensor cumulative_prod(const Tensor& x, std::optional<int> axis = {},
                       const CumulativeOptions& options = {});

// The result keeps the cut, with an initial entry of the split axis on the first rank. Collective
// along the split axis.
DNDarray cumulative_sum(const DNDarray& x, std::optional<int> axis = {},
                        const CumulativeOptions& options = {});
DNDarray cumulative_prod(const DNDarray& x, std::optional<int> axis = {},
                         const CumulativeOptions& options = {});

}  // namespace hearth
