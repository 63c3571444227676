#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

struct SelectionTie;

/// Ties a copy that indexing made to the array that it stands for a part of, and so says where
/// writes to it and to its views go.
struct IndexOrigin {
  /// Copies of copies keep each other alive, so `x = x[key]` in a loop must not chain for ever.
  static constexpr int max_depth = 3;

  struct Link {
    DNDarray source;
    Indexers key;
    DNDarray copy;
  };

  int depth = 1;
  std::optional<Link> link;  ///< None past `max_depth`.
  /// For a key that holds arrays, in place of a link and at depth 0. Such a copy stands for no
  /// view, so only `store_selection` follows this.
  std::shared_ptr<const SelectionTie> selection;
  /// For a view that repeats elements, which some shards may not show. It has nothing else.
  bool is_broadcast = false;
};

}  // namespace hearth::detail
