#pragma once

#include <hearth/core/shape.hpp>
#include <optional>

namespace hearth::test {

/// The test program's own flags, each given as `--name=NUMBER`.
struct Flags {
  /// Draws cases for this long, and not the usual few.
  std::optional<Index> property_seconds;
  std::optional<Index> property_seed;
  /// Runs this case alone, or with `property_seconds` those from it on.
  std::optional<Index> property_case;
};

const Flags& flags();

}  // namespace hearth::test
