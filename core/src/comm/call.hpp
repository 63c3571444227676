#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// The arguments of a collective that all ranks must agree on.
struct Call {
  const char* name = "";
  std::optional<DType> dtype = std::nullopt;
  std::optional<Index> elements = std::nullopt;
  std::optional<Shape> shape = std::nullopt;
  std::optional<Shape> row_shape = std::nullopt;
  Counts counts = {};
  std::optional<Reduce> op = std::nullopt;
  std::optional<int> root = std::nullopt;
  std::optional<DType> wire = std::nullopt;
  std::string subject = {};  ///< What the data is, in the caller's words.

  std::uint64_t digest() const;
  /// "reduce(float32, 6 elements, sum, root 0)".
  std::string describe() const;
};

const char* name_of(Reduce op);

}  // namespace hearth::detail
