#pragma once

#include <variant>

#include "array/property/case.hpp"

namespace hearth::test::property {

/// A key for Hearth, and what NumPy's rules make of it.
class Key {
 public:
  /// Integers, slices, new axes and an ellipsis for an array of `shape`, and perhaps a mask and
  /// index arrays. A few hold an index that is out of range.
  Key(Case& c, const Shape& shape, bool with_arrays);

  DNDarray apply(const DNDarray& x) const;
  Reference apply(const Reference& x) const;
  std::string describe() const;

 private:
  using Entry = std::variant<Index, Slice, Ellipsis, NewAxis, const Operand*>;

  /// How many axes of the array it stands for, with none for an ellipsis.
  static int width_of(const Entry& entry);

  std::vector<Entry> entries_;
};

/// For each axis, the indices of the elements that are not 0.
References nonzero_of(const Reference& x);

/// The entry of an axis that `index` names. Refuses one that is out of range.
Index checked_entry(Number index, Index extent);

}  // namespace hearth::test::property
