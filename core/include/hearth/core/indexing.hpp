#pragma once

#include <hearth/core/shape.hpp>
#include <optional>
#include <variant>
#include <vector>

namespace hearth {

/// Python's `start:stop:step`. `Slice{1}` is `1:`, `Slice{.stop = -1}` is `:-1`, `Slice{}` is `:`.
struct Slice {
  std::optional<Index> start = std::nullopt;
  std::optional<Index> stop = std::nullopt;
  Index step = 1;
};

struct Ellipsis {};
struct NewAxis {};
inline constexpr Ellipsis ellipsis;
inline constexpr NewAxis newaxis;

/// One entry of `x[{0, Slice{1}, ellipsis, newaxis}]`.
using Indexer = std::variant<Index, Slice, Ellipsis, NewAxis>;
using Indexers = std::vector<Indexer>;

}  // namespace hearth
