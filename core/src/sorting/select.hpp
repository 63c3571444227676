#pragma once

// Selection: the keys that would be at given places if their lines were sorted.

#include "sorting/sample.hpp"

namespace hearth::detail {

/// Whether the rows of a local matrix are long enough to be narrowed down one after another.
bool has_long_lines(const Tensor& matrix);

/// The keys at these places, as uint64. It may reorder the line. Collective if that is shared.
std::vector<std::uint64_t> select_in_line(const Line& line, const std::vector<Index>& places);

// `places` has a row for each row of keys, and the result has its shape. Both may reorder the rows.
Tensor select_within(const Tensor& keys, const Tensor& places);
/// For keys that are split along their columns. Every rank passes all places. Collective.
Tensor select_across(DNDarray keys, const Tensor& places);

}  // namespace hearth::detail
