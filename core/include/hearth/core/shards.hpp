#pragma once

// Deciding which rank holds what, and working on the shards directly.

#include <hearth/core/dndarray.hpp>

namespace hearth {

/// A copy of which rank r holds `counts[r]` entries of `axis`, by default the split axis.
/// Collective if `x` is split.
DNDarray redistribute(const DNDarray& x, const Counts& counts,
                      std::optional<int> axis = std::nullopt);

/// A copy with the same split, all of which lies on `rank`; a replicated array stays replicated.
/// Collective if `x` is split.
DNDarray collect(const DNDarray& x, int rank = 0);

/// The whole of `x`, for Tensor code that combines it with each rank's shard of another array. Its
/// gradient is therefore summed over the ranks, as that of `gather(x)` is not. Collective if split.
Tensor beside_shards(const DNDarray& x);

namespace detail {

using Blocks = std::span<const Tensor>;

DNDarray compute_blocks(const std::function<Tensor(Blocks)>& kernel,
                        const std::vector<DNDarray>& arrays);
void update_blocks(const std::function<void(Blocks)>& kernel, const std::vector<DNDarray>& arrays);

}  // namespace detail

/// Calls `kernel` once on every rank, with the shard of `x`, which may be empty, and the parts of
/// the `others` that meet it. Those must broadcast to the shape of `x`, and may be cut in any way.
///
/// If the kernel returns a Tensor, the result joins those along the split axis of `x`, without a
/// copy. If it returns nothing, it may write to its first argument, and so to `x`.
///
/// Collective. If the kernel throws on any rank, all ranks throw; so it must not communicate.
template <class Kernel, std::same_as<DNDarray>... Others>
auto map_blocks(const Kernel& kernel, const DNDarray& x, const Others&... others) {
  const auto call = [&](detail::Blocks blocks) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return kernel(blocks[I]...);
    }(std::index_sequence_for<DNDarray, Others...>());
  };
  if constexpr (std::is_void_v<decltype(call({}))>) {
    detail::update_blocks(call, {x, others...});
  } else {
    return detail::compute_blocks(call, {x, others...});
  }
}

}  // namespace hearth
