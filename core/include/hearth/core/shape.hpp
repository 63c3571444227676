#pragma once

#include <concepts>
#include <cstdint>
#include <hearth/core/detail/small_vector.hpp>
#include <iosfwd>
#include <string>

namespace hearth {

using Index = std::int64_t;

/// The extents of an array. Also holds strides, in elements, and orders of axes. It is made from a
/// list or two iterators, and has these members of a `std::vector`: `size`, `empty`, `data`,
/// `begin`, `end`, `[]`, `back`, `push_back`, `pop_back`, `resize` and `==`.
using Shape = detail::SmallVector<Index, 6>;

inline constexpr int max_ndim = 32;

/// Python's spelling: "()", "(3,)", "(3, 4)".
std::string to_string(const Shape& shape);

/// The axes that a reduction removes: `0`, `{0, -1}`, or all of them by default.
class Axes {
 public:
  Axes() = default;
  // Not from an initializer_list, with which g++ would read options such as {.keepdims = true}.
  template <std::integral... Axis>
  Axes(Axis... axes) : list_{static_cast<Index>(axes)...}, all_(false) {}
  explicit Axes(const Shape& axes) : list_(axes), all_(false) {}

  bool is_all() const { return all_; }
  const Shape& list() const { return list_; }

 private:
  Shape list_;
  bool all_ = true;
};

inline const Axes all_axes;

namespace detail {
std::ostream& operator<<(std::ostream& out, const Shape& shape);
}

}  // namespace hearth
