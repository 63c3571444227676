#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth {

struct HaloOptions {
  /// Whether the first entry follows the last. The width is then at most the length of the axis.
  bool periodic = false;
  /// By default the split axis, or the first of a replicated array.
  std::optional<int> axis = std::nullopt;
};

class Halo;

/// The `width` entries on either side of this rank's shard, whichever ranks hold them. Without
/// `periodic` there are fewer where the array ends. Collective along the split axis.
Halo halo(const DNDarray& x, Index width, const HaloOptions& options = {});

/// The same without waiting. It copies what it sends at the call, so `x` may be changed at once.
Pending<Halo> ihalo(const DNDarray& x, Index width, const HaloOptions& options = {});

/// The entries next to a shard, as they were at the exchange. Each member returns a new tensor.
class Halo {
 public:
  Tensor before() const;
  Tensor after() const;
  /// `before()`, `shard` and `after()`, joined.
  Tensor around(const Tensor& shard) const;

 private:
  friend Pending<Halo> ihalo(const DNDarray& x, Index width, const HaloOptions& options);

  int axis_ = 0;
  // In pieces, since a side may come from several ranks, and both sides in one message.
  std::vector<Tensor> before_;
  std::vector<Tensor> after_;
};

}  // namespace hearth
