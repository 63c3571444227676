#pragma once

#include <hearth/core/dndarray.hpp>

#include "base/function_ref.hpp"

namespace hearth::detail {

struct ArrayAccess {
  static Tensor& local(DNDarray& x) { return x.local_; }
  static const std::shared_ptr<const IndexOrigin>& origin(const DNDarray& x) { return x.origin_; }

  static DNDarray with_origin(DNDarray x, std::shared_ptr<const IndexOrigin> origin) {
    x.origin_ = std::move(origin);
    return x;
  }

  /// Turns `x` into a new array of the same layout, without copying that.
  static DNDarray refill(DNDarray&& x, Tensor local) {
    x.local_ = std::move(local);
    x.origin_ = nullptr;
    return std::move(x);
  }
};

/// An array whose shard aliases that of `x`, and whose writes go wherever those of `x` go.
inline DNDarray view_of(const DNDarray& x, Tensor local, Partition partition) {
  return ArrayAccess::with_origin({std::move(local), std::move(partition), x.comm()},
                                  ArrayAccess::origin(x));
}

/// What a write in place does with the elements that it finds.
enum class Write : std::uint8_t { updates, overwrites };

/// Runs `write`, which changes the shard of `target`. If that is a copy made by indexing, the
/// change is made to current values and passed on to the indexed array, collectively.
void write_in_place(const char* op, const DNDarray& target, Write kind, FunctionRef<void()> write);

}  // namespace hearth::detail
