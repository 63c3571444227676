// A permutation is the order of random keys, so like them it does not depend on the cut.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/sorting.hpp>

#include "array/axes.hpp"
#include "array/factory.hpp"
#include "array/layout.hpp"
#include "random/streams.hpp"

namespace hearth::random {

DNDarray permutation(Index count, const ArrayOptions& options) {
  ArrayOptions of_keys = options;
  of_keys.dtype = uint64;
  const DNDarray keys = detail::allocate("permutation", {count}, of_keys, uint64);
  const DType dtype = options.dtype.value_or(int64);
  if (keys.size() > 0) detail::check_fits("permutation", keys.size() - 1, dtype);
  const detail::Draw draw = detail::reserve_shared(keys.size(), keys.comm());
  detail::generate(keys, draw.positions(keys.shape()), [&](Expr position) {
    return detail::random_bits(draw.key, position.astype(uint64));
  });
  return detail::redistribute(argsort(keys), keys.partition()).astype(dtype);
}

DNDarray permutation(const DNDarray& x) {
  detail::check_has_axes("permutation", x, 1);
  const auto split = x.split() == 0 ? x.split() : std::nullopt;
  return take(x, permutation(x.shape(0), {.split = split, .device = x.device(), .comm = x.comm()}));
}

}  // namespace hearth::random
