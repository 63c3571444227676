#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

enum class Wanted : std::uint8_t { keys, order, both };

/// What was not wanted is undefined.
struct Sorted {
  Tensor keys;
  Tensor order;  ///< Where in its line each key was. Equal keys keep their order.
};

/// Sorts the lines of a local tensor of keys, which it uses up.
Sorted sort_within(Tensor keys, Wanted wanted);

/// The sort driver: sorts the rows of a matrix of keys that is split along its columns, and returns
/// this rank's part in the default cut. It uses the keys up. Collective.
Sorted sort_across(DNDarray keys, Wanted wanted);

}  // namespace hearth::detail
